#include "spec/openapi.h"

#include "base/escape.h"
#include "spec/schema.h"
#include "json/read.h"
#include "json/yaml.h"

enum { MOST_PARAMETERS = 256 };

struct reader {
    struct spec *spec;
    struct arena *arena;
    struct library library;
    struct node root;
};

/* What the parameters of one operation add up to. */
struct parameters {
    struct buffer query;
    struct node body; /* Swagger's `in: body` */
    struct json *form;
    struct json *seen;
    bool has_file;
};

static struct json *new_object(struct reader *reader)
{
    return json_make(reader->arena, JSON_OBJECT, SLICE(""));
}

static struct node follow(struct reader *reader, struct node node)
{
    return library_follow(&reader->library, node);
}

/* The path of the first server's URL, with its variables at their defaults. */
static const char *base_of(struct reader *reader, const struct json *server, const char *otherwise)
{
    if (!server)
        return otherwise;
    struct slice rest = slice_first(json_text(json_get(server, "url")), SPEC_MOST_PATH);
    struct buffer url = {0};
    while (rest.size && url.size < SPEC_MOST_PATH) {
        buffer_append(&url, slice_cut(&rest, '{'));
        const struct json *variable =
            json_member(json_get(server, "variables"), slice_cut(&rest, '}'));
        buffer_append(&url, slice_first(json_text(json_get(variable, "default")), SPEC_MOST_PATH));
    }
    struct slice path = buffer_slice(&url);
    size_t slashes = slice_search(path, SLICE("//"));
    if (slashes < path.size)
        path = slice_from(path, slashes + 2);
    const char *base = arena_text(reader->arena, slice_from(path, slice_find(path, '/')));
    buffer_free(&url);
    return base;
}

static struct json *parameter_value(struct reader *reader, struct node parameter)
{
    const struct json *named = json_first(json_get(parameter.value, "examples"));
    const struct json *given = json_get(parameter.value, "example");
    if (!given)
        given = json_get(follow(reader, node_beside(parameter, named)).value, "value");
    struct json *value = schema_copy_example(&reader->library, given);
    /* Swagger puts the schema's keywords in the parameter itself. */
    struct node schema = node_get(parameter, "schema");
    if (!value)
        value = schema_example(&reader->library, schema.value ? schema : parameter,
                               (struct schema_choices){0});
    if (json_is(value, JSON_ARRAY))
        value = json_copy(reader->arena, value->first);
    return value && value->text.size ? value
                                     : json_make(reader->arena, JSON_STRING, SLICE(SPEC_MARK));
}

static void add_to_query(struct buffer *query, struct slice name, struct slice value)
{
    if (query->size)
        buffer_append_byte(query, '&');
    escape_url(query, name);
    buffer_append_byte(query, '=');
    escape_url(query, slice_first(value, SPEC_MOST_PATH));
}

static void read_header(struct reader *reader, struct node parameter, struct slice name,
                        struct operation *operation)
{
    if (!http_is_token(name))
        return;
    if (spec_is_key_header(name)) {
        operation->key_header = arena_text(reader->arena, name);
    } else if (json_is_true(json_get(parameter.value, "required")) &&
               !slice_is_fold(name, "Authorization") && !slice_is_fold(name, "Host")) {
        struct slice value = parameter_value(reader, parameter)->text;
        if (http_is_header_value(value))
            http_header_add(&operation->extra, reader->arena, name, value);
    }
}

static void read_parameter(struct reader *reader, struct node parameter,
                           struct operation *operation, struct parameters *all)
{
    struct slice name = slice_first(json_text(json_get(parameter.value, "name")), 256);
    struct slice place = slice_first(json_text(json_get(parameter.value, "in")), 16);
    struct slice identity =
        slice_of(arena_format(reader->arena, "%.*s %.*s", SLICE_ARGS(place), SLICE_ARGS(name)));
    if (json_member(all->seen, identity) || all->seen->count == MOST_PARAMETERS)
        return;
    json_set(all->seen, identity, new_object(reader));

    if (slice_is(place, "path")) {
        json_set(operation->path_values, name, parameter_value(reader, parameter));
    } else if (slice_is(place, "query")) {
        json_set(operation->query_names, name, new_object(reader));
        if (json_is_true(json_get(parameter.value, "required")))
            add_to_query(&all->query, name, parameter_value(reader, parameter)->text);
    } else if (slice_is(place, "header")) {
        read_header(reader, parameter, name, operation);
    } else if (slice_is(place, "body")) {
        all->body = parameter;
    } else if (slice_is(place, "formData")) {
        all->has_file |= slice_is(json_text(json_get(parameter.value, "type")), "file");
        json_set(all->form, name, parameter_value(reader, parameter));
    }
}

static void read_parameters(struct reader *reader, struct node owner, struct operation *operation,
                            struct parameters *all)
{
    size_t count = 0;
    for (const struct json *item = json_first(json_get(owner.value, "parameters"));
         item && count++ < MOST_PARAMETERS; item = item->next)
        read_parameter(reader, follow(reader, node_beside(owner, item)), operation, all);
}

static void add_example(struct reader *reader, struct operation *operation, struct example example)
{
    if (!example.fields)
        return;
    example.kind = spec_body_kind(example.content_type);
    if (example.kind == BODY_JSON && example.fields->type == JSON_STRING) {
        /* Authors often write a JSON example as a string. */
        struct json *parsed = json_read(example.fields->text, NULL, reader->arena, NULL);
        example.fields = json_first(parsed) ? parsed : example.fields;
    } else if (example.kind != BODY_JSON && example.fields->type == JSON_STRING) {
        example.raw = example.fields->text;
        example.kind = BODY_RAW;
        example.fields = NULL;
    } else if (example.kind == BODY_RAW) {
        return;
    }
    for (size_t i = 0; i < operation->example_count && example.fields; i++)
        if (json_equal(operation->examples[i].fields, example.fields))
            return;
    if (operation->example_count == SPEC_MOST_EXAMPLES)
        operation->has_more_examples = true;
    else
        *ARENA_PUSH(reader->arena, operation->examples, operation->example_count) = example;
}

/* Among all of a PATCH's fields, one that sets ("balance") hides one that adds ("credit"), so each
 * optional number or list also goes alone. */
static void add_single_fields(struct reader *reader, struct operation *operation,
                              struct example required, const struct json *all)
{
    if (strcmp(operation->method, "PATCH") != 0 || !json_is(required.fields, JSON_OBJECT) ||
        !json_is(all, JSON_OBJECT))
        return;
    JSON_EACH(field, all)
    {
        if ((field->type != JSON_NUMBER && field->type != JSON_ARRAY) ||
            operation->has_more_examples)
            continue;
        struct example single = {.name = arena_format(reader->arena, "only %.*s",
                                                      SLICE_ARGS(slice_first(field->name, 80))),
                                 .content_type = required.content_type,
                                 .fields = schema_copy_example(&reader->library, required.fields)};
        if (single.fields)
            json_set(single.fields, field->name, json_copy(reader->arena, field));
        add_example(reader, operation, single);
    }
}

/* `media` has `schema`, and perhaps `example` or `examples`. */
static void read_media(struct reader *reader, struct node media, struct slice type,
                       struct operation *operation)
{
    struct example example = {.name = "example", .content_type = type};
    example.fields = schema_copy_example(&reader->library, json_get(media.value, "example"));
    add_example(reader, operation, example);
    size_t count = 0;
    for (const struct json *named = json_first(json_get(media.value, "examples"));
         named && count++ <= SPEC_MOST_EXAMPLES; named = named->next) {
        struct node followed = follow(reader, node_beside(media, named));
        example.name = arena_text(reader->arena, slice_first(named->name, 80));
        example.fields = schema_copy_example(&reader->library, json_get(followed.value, "value"));
        add_example(reader, operation, example);
    }
    if (operation->example_count)
        return;

    struct node schema = node_get(media, "schema");
    size_t branches =
        MINIMUM(schema_branch_count(&reader->library, schema), SPEC_MOST_EXAMPLES + 1);
    for (size_t i = 0; i < branches * 2 && !operation->has_more_examples; i++) {
        const struct json *previous = example.fields;
        example.is_minimal = i % 2;
        example.name = arena_format(reader->arena, "schema %zu%s", i / 2 + 1,
                                    example.is_minimal ? ", required fields" : "");
        example.fields = schema_example(&reader->library, schema,
                                        (struct schema_choices){!example.is_minimal, i / 2});
        add_example(reader, operation, example);
        if (example.is_minimal)
            add_single_fields(reader, operation, example, previous);
    }
}

static struct slice sendable_type(struct slice type)
{
    bool vague = slice_find(type, '*') < type.size || !type.size || !http_is_header_value(type);
    return vague ? SLICE("application/json") : type;
}

static void read_request_body(struct reader *reader, struct node body, struct operation *operation)
{
    const struct json *best = NULL;
    JSON_EACH(media, json_get(body.value, "content"))
    {
        if (!best ||
            spec_body_kind(sendable_type(media->name)) < spec_body_kind(sendable_type(best->name)))
            best = media;
    }
    if (!best)
        return;
    struct slice type = sendable_type(best->name);
    read_media(reader, node_beside(body, best), type, operation);
    if (!operation->example_count && spec_body_kind(type) != BODY_RAW)
        add_example(reader, operation,
                    (struct example){"empty", .content_type = type, .fields = new_object(reader)});
    if (!operation->example_count && json_is_true(json_get(body.value, "required")))
        operation->problem = arena_format(
            reader->arena, "cannot make a body of type %.*s without an example", SLICE_ARGS(type));
}

static void read_swagger_body(struct reader *reader, struct node described,
                              const struct parameters *all, struct operation *operation)
{
    const struct json *consumes = json_get(described.value, "consumes");
    struct slice type =
        json_text(json_first(consumes ? consumes : json_get(reader->root.value, "consumes")));
    if (all->body.value) {
        read_media(reader, all->body,
                   sendable_type(spec_body_kind(type) == BODY_JSON ? type : SLICE("")), operation);
    } else if (all->form->count) {
        bool multipart = all->has_file || spec_body_kind(type) == BODY_MULTIPART;
        type = slice_of(multipart ? "multipart/form-data" : "application/x-www-form-urlencoded");
        add_example(reader, operation,
                    (struct example){"form", .content_type = type, .fields = all->form});
    }
}

static void read_operation(struct reader *reader, struct node item, struct node described,
                           struct operation *operation)
{
    struct parameters all = {.form = new_object(reader), .seen = new_object(reader)};
    reader->library.problem = NULL;
    operation->path_values = new_object(reader);
    operation->query_names = new_object(reader);
    operation->base =
        base_of(reader, json_first(json_get(described.value, "servers")), operation->base);
    /* The operation's own parameters come first, since they override the path's. */
    read_parameters(reader, described, operation, &all);
    read_parameters(reader, item, operation, &all);
    operation->query = arena_take(reader->arena, &all.query);

    read_request_body(reader, follow(reader, node_get(described, "requestBody")), operation);
    read_swagger_body(reader, described, &all, operation);
    if (!operation->example_count)
        ARENA_PUSH(reader->arena, operation->examples, operation->example_count)->name = "no body";
    if (reader->library.problem)
        operation->problem = reader->library.problem;
}

static bool read_path(struct reader *reader, const struct json *written, const char *base,
                      struct error *error)
{
    static const char *const methods[][2] = {
        {"get", "GET"},     {"head", "HEAD"},     {"post", "POST"},      {"put", "PUT"},
        {"patch", "PATCH"}, {"delete", "DELETE"}, {"options", "OPTIONS"}};
    if (!slice_starts_with(written->name, "/") || written->name.size > SPEC_MOST_PATH)
        return error_set(error, "line %u: a path must start with \"/\" and have at most %d bytes",
                         written->line, SPEC_MOST_PATH);
    struct node item = follow(reader, node_beside(reader->root, written));
    if (!item.value)
        return error_set(error, "%s", reader->library.problem);
    base = base_of(reader, json_first(json_get(item.value, "servers")), base);
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        /* Files written by hand have "POST:", or "delete:" with nothing after it. */
        const struct json *member = json_get(item.value, methods[i][0]);
        member = member ? member : json_get(item.value, methods[i][1]);
        if (!member)
            continue;
        struct node described = follow(reader, node_beside(item, member));
        if (!described.value)
            return error_set(error, "%s", reader->library.problem);
        if (reader->spec->count == SPEC_MOST_OPERATIONS)
            return error_set(error, "there are more than %d operations; split the description",
                             SPEC_MOST_OPERATIONS);
        struct operation *operation =
            ARENA_PUSH(reader->arena, reader->spec->operations, reader->spec->count);
        operation->method = methods[i][1];
        operation->path = arena_text(reader->arena, written->name);
        operation->base = base;
        read_operation(reader, item, described, operation);
        if (reader->library.steps >= SCHEMA_MOST_STEPS_IN_ALL)
            return error_set(error, "its bodies add up to more than %s values; split it",
                             count_words(SCHEMA_MOST_STEPS_IN_ALL).text);
    }
    return true;
}

static bool read_paths(struct reader *reader, struct error *error)
{
    const struct json *root = reader->root.value;
    if (!slice_starts_with(json_text(json_get(root, "openapi")), "3.") &&
        !slice_starts_with(json_text(json_get(root, "swagger")), "2"))
        return error_set(error,
                         "it is not Swagger 2.0 or OpenAPI 3: expected a member such as "
                         "\"openapi\": \"3.1.0\" at the top; other requests go in --har or --curl");
    struct slice base_path = slice_first(json_text(json_get(root, "basePath")), SPEC_MOST_PATH);
    const char *base = base_of(reader, json_first(json_get(root, "servers")),
                               arena_text(reader->arena, base_path));
    size_t before = reader->spec->count;
    JSON_EACH(path, json_get(root, "paths"))
    {
        if (!slice_starts_with(path->name, "x-") && !read_path(reader, path, base, error))
            return false;
    }
    return reader->spec->count > before || error_set(error, "\"paths\" has no operations");
}

bool openapi_read(struct spec *spec, struct slice text, const char *source, bool is_file,
                  struct error *error)
{
    const struct json *root = json_read_either(text, source, spec->arena, error);
    if (!root)
        return false;
    struct reader reader = {.spec = spec, .arena = spec->arena};
    reader.root = library_open(&reader.library, root, is_file ? source : NULL, spec->arena);
    bool read = read_paths(&reader, error);
    library_close(&reader.library);
    return read || error_prefix(error, "%s", source);
}
