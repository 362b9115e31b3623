#include "json/yaml.h"

#include "json/read.h"

#include <search.h>
#include <stdlib.h>
#include <yaml.h>

/* What a value amounts to once its aliases are written out. */
struct extent {
    size_t values;
    size_t bytes;
    int depth;
};

struct anchor {
    const char *name;
    const struct json *value;
    struct extent extent;
};

struct loader {
    yaml_parser_t parser;
    yaml_event_t event;
    void *anchors; /* a tsearch tree */
    struct extent aliased;
    struct slice text;
    const char *source;
    struct arena *arena;
    struct error *error;
};

enum { MOST_ALIASED_BYTES = 256 * 1024 * 1024 };

static bool fail_at(const struct loader *loader, size_t line, const char *problem)
{
    return error_set(loader->error, "%s:%zu: %s", loader->source, line, problem);
}

static bool fail(const struct loader *loader, const char *problem)
{
    return fail_at(loader, loader->event.start_mark.line + 1, problem);
}

/* Names two causes that cannot be seen in an editor. libyaml may stumble only on the next line. */
static bool check_spacing(const struct loader *loader, size_t problem_line)
{
    struct slice rest = loader->text;
    for (size_t line = 1; line <= problem_line; line++) {
        struct slice text = slice_cut(&rest, '\n');
        if (line + 1 >= problem_line && slice_search(text, SLICE("\xc2\xa0")) < text.size)
            return fail_at(loader, line, "this line has a no-break space; type an ordinary one");
        while (slice_starts_with(text, " "))
            text = slice_from(text, 1);
        if (line == problem_line && slice_starts_with(text, "\t"))
            return fail_at(loader, line, "YAML does not allow a tab here; indent with spaces");
    }
    return true;
}

static bool fail_to_parse(const struct loader *loader)
{
    const yaml_parser_t *parser = &loader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        check_out_of_memory();
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MINIMUM(parser->problem_offset, loader->text.size); i++)
            line += loader->text.data[i] == '\n';
        return error_set(loader->error, "%s:%zu: %s; save the file as UTF-8 text", loader->source,
                         line, parser->problem);
    }
    if (!check_spacing(loader, line))
        return false;
    if (!parser->context)
        return fail_at(loader, line, parser->problem);
    return error_set(loader->error, "%s:%zu: %s %s that starts on line %zu", loader->source, line,
                     parser->problem, parser->context, parser->context_mark.line + 1);
}

static bool advance(struct loader *loader)
{
    yaml_event_delete(&loader->event);
    return yaml_parser_parse(&loader->parser, &loader->event) || fail_to_parse(loader);
}

static int compare_anchors(const void *a, const void *b)
{
    return strcmp(((const struct anchor *)a)->name, ((const struct anchor *)b)->name);
}

static void keep_anchor(void *anchor)
{
    (void)anchor;
}

static bool is_any_of(struct slice text, const char *words)
{
    for (struct slice rest = slice_of(words); rest.size;)
        if (slice_equal(slice_cut(&rest, ' '), text))
            return true;
    return false;
}

static struct slice scalar_text(const yaml_event_t *event)
{
    return slice_make(event->data.scalar.value, event->data.scalar.length);
}

static void load_scalar(const struct loader *loader, struct json *value, bool as_name)
{
    struct slice text = scalar_text(&loader->event);
    const char *tag = (const char *)loader->event.data.scalar.tag;
    bool typed = tag ? strcmp(tag, YAML_STR_TAG) != 0 && strcmp(tag, "!") != 0
                     : loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    typed = typed && !as_name;
    if (typed && (!text.size || is_any_of(text, "~ null Null NULL"))) {
        value->type = JSON_NULL;
    } else if (typed && is_any_of(text, "true True TRUE false False FALSE")) {
        value->type = JSON_BOOLEAN;
        value->text = slice_of(ascii_lower(text.data[0]) == 't' ? "true" : "false");
    } else {
        value->type = typed && json_is_number(text) ? JSON_NUMBER : JSON_STRING;
        value->text = arena_copy(loader->arena, text);
    }
}

/* An alias shares the children of its anchor, so it costs nothing here. The limits are for
 * whoever walks the tree. */
static bool load_alias(struct loader *loader, struct json *value, int depth, struct extent *extent)
{
    struct anchor wanted = {.name = (const char *)loader->event.data.alias.anchor};
    struct anchor **found = tfind(&wanted, &loader->anchors, compare_anchors);
    if (!found)
        return fail(loader, "this alias names no finished anchor; quote text that starts with *");
    *extent = (*found)->extent;
    loader->aliased.values += extent->values;
    loader->aliased.bytes += extent->bytes;
    if (loader->aliased.values > YAML_MOST_ALIASED || loader->aliased.bytes > MOST_ALIASED_BYTES)
        return fail(loader, "aliases expand to more than 2,000,000 values or 256 MiB");
    if (depth + extent->depth > JSON_MOST_DEPTH)
        return fail(loader, "the YAML is nested more than 256 deep");
    const struct json *shared = (*found)->value;
    value->type = shared->type;
    value->text = shared->text;
    value->first = shared->first;
    value->count = shared->count;
    return true;
}

/* Adds to `object` those members of `from` whose names are not in the tree `names`. */
static void merge_members(struct arena *arena, struct json *object, struct json ***end,
                          const struct json *from, void **names)
{
    for (const struct json *member = from->first; member; member = member->next) {
        struct anchor *name = ARENA_NEW(arena, struct anchor);
        name->name = arena_text(arena, member->name);
        if (*(struct anchor **)must(tsearch(name, names, compare_anchors)) != name)
            continue;
        struct json *copy = ARENA_NEW(arena, struct json);
        *copy = *member;
        copy->next = NULL;
        **end = copy;
        *end = &copy->next;
        object->count++;
    }
}

/* The object's own members win, and then those of the earlier source. */
static bool merge(struct loader *loader, struct json *object, const struct json *sources)
{
    struct json own = *object;
    object->first = NULL;
    object->count = 0;
    struct json **end = &object->first;
    void *names = NULL;
    merge_members(loader->arena, object, &end, &own, &names);
    const struct json *from = sources->type == JSON_ARRAY ? sources->first : sources;
    for (; json_is(from, JSON_OBJECT); from = from->next)
        merge_members(loader->arena, object, &end, from, &names);
    tdestroy(names, keep_anchor);
    return !from || fail_at(loader, sources->line, "<< needs a mapping, or a list of mappings");
}

static bool check_names(struct loader *loader, const struct json *object)
{
    struct arena scratch = {0};
    const struct json **members = json_sorted_members(object, &scratch);
    bool distinct = true;
    for (size_t i = 1; distinct && i < object->count; i++) {
        const struct json *a = members[i - 1], *b = members[i];
        if (slice_equal(a->name, b->name))
            distinct = error_set(loader->error, "%s:%u: \"%.*s\" is already set on line %u",
                                 loader->source, MAXIMUM(a->line, b->line), SLICE_ARGS(a->name),
                                 MINIMUM(a->line, b->line));
    }
    arena_free(&scratch);
    return distinct;
}

static bool load(struct loader *loader, struct json *value, bool as_name, int depth,
                 struct extent *extent);

static bool load_name(struct loader *loader, struct json *member, int depth)
{
    struct json *name = ARENA_NEW(loader->arena, struct json);
    struct extent extent;
    if (!load(loader, name, true, depth, &extent))
        return false;
    if (name->type == JSON_ARRAY || name->type == JSON_OBJECT)
        return fail(loader, "a name must be plain text; quote a value that starts with { or [");
    member->name = name->text;
    member->line = name->line;
    return advance(loader);
}

static bool load_children(struct loader *loader, struct json *parent, int depth,
                          struct extent *extent)
{
    if (depth == JSON_MOST_DEPTH)
        return fail(loader, "the YAML is nested more than 256 deep");
    bool object = parent->type == JSON_OBJECT;
    const struct json *sources = NULL;
    const yaml_event_t *event = &loader->event;
    extent->depth = 1;
    for (struct json **end = &parent->first; advance(loader);) {
        if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT)
            return !object ||
                   (check_names(loader, parent) && (!sources || merge(loader, parent, sources)));
        bool merges = object && event->type == YAML_SCALAR_EVENT &&
                      event->data.scalar.plain_implicit && slice_is(scalar_text(event), "<<");
        if (merges && sources)
            return fail(loader, "<< is given twice; write <<: [*first, *second]");
        struct json *child = ARENA_NEW(loader->arena, struct json);
        struct extent inner;
        if ((object && !load_name(loader, child, depth + 1)) ||
            !load(loader, child, false, depth + 1, &inner))
            return false;
        extent->values += inner.values;
        extent->bytes += inner.bytes + child->name.size;
        extent->depth = MAXIMUM(extent->depth, inner.depth + 1);
        if (merges) {
            sources = child;
        } else {
            *end = child;
            end = &child->next;
            parent->count++;
        }
    }
    return false;
}

/* Loads the value that starts with the current event, and stops on its last event. */
static bool load(struct loader *loader, struct json *value, bool as_name, int depth,
                 struct extent *extent)
{
    const yaml_event_t *event = &loader->event;
    if (!value->line)
        value->line = (uint32_t)event->start_mark.line + 1;
    *extent = (struct extent){.values = 1};
    if (event->type == YAML_ALIAS_EVENT)
        return load_alias(loader, value, depth, extent);

    bool scalar = event->type == YAML_SCALAR_EVENT;
    bool mapping = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *label = scalar    ? event->data.scalar.anchor
                               : mapping ? event->data.mapping_start.anchor
                                         : event->data.sequence_start.anchor;
    const char *name = label ? arena_text(loader->arena, slice_of((const char *)label)) : NULL;
    if (scalar) {
        load_scalar(loader, value, as_name);
        extent->bytes = value->text.size;
    } else {
        value->type = mapping ? JSON_OBJECT : JSON_ARRAY;
        if (!load_children(loader, value, depth, extent))
            return false;
    }
    if (name) {
        struct anchor *anchor = ARENA_NEW(loader->arena, struct anchor);
        *anchor = (struct anchor){name, value, *extent};
        **(struct anchor **)must(tsearch(anchor, &loader->anchors, compare_anchors)) = *anchor;
    }
    return true;
}

static bool load_stream(struct loader *loader, struct json *root)
{
    bool loaded = false;
    while (advance(loader)) {
        yaml_event_type_t type = loader->event.type;
        if (type == YAML_STREAM_END_EVENT)
            return true;
        if (type != YAML_DOCUMENT_START_EVENT)
            continue;
        size_t line = loader->event.start_mark.line + 1;
        struct json *document = loaded ? ARENA_NEW(loader->arena, struct json) : root;
        struct extent extent;
        if (!advance(loader) || !load(loader, document, false, 0, &extent))
            return false;
        if (loaded && document->type != JSON_NULL)
            return fail_at(loader, line, "a second YAML document starts here; keep one in a file");
        loaded = true;
    }
    return false;
}

struct json *json_read_yaml(struct slice text, const char *source, struct arena *arena,
                            struct error *error)
{
    struct loader loader = {.text = text, .source = source, .arena = arena, .error = error};
    if (!yaml_parser_initialize(&loader.parser))
        check_out_of_memory();
    yaml_parser_set_input_string(&loader.parser, (const yaml_char_t *)(text.size ? text.data : ""),
                                 text.size);
    struct json *root = ARENA_NEW(arena, struct json);
    bool loaded = load_stream(&loader, root);
    tdestroy(loader.anchors, keep_anchor);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return loaded ? root : NULL;
}

/* JSON goes first because libyaml refuses some of it: tabs, surrogate pairs and long names. */
struct json *json_read_either(struct slice text, const char *source, struct arena *arena,
                              struct error *error)
{
    struct error json_error;
    struct json *value = json_read(text, source, arena, &json_error);
    if (!value)
        value = json_read_yaml(text, source, arena, error);
    if (!value && slice_starts_with(slice_trim(slice_without_bom(text)), "{"))
        *error = json_error;
    return value;
}
