#include "spec/recording.h"

#include "base/escape.h"
#include "json/read.h"

struct slice recording_origin(struct slice url)
{
    size_t start = slice_search(url, SLICE("://"));
    size_t end = start < slice_find(url, '/') ? start + 3 : 0;
    while (end < url.size && !strchr("/?#", url.data[end]))
        end++;
    return slice_first(url, end);
}

static bool is_dropped(struct slice name)
{
    static const char *const names[] = {"Host",
                                        "Content-Length",
                                        "Content-Type",
                                        "Connection",
                                        "Keep-Alive",
                                        "Transfer-Encoding",
                                        "Accept-Encoding",
                                        "TE",
                                        "Upgrade",
                                        "Expect",
                                        "If-None-Match",
                                        "If-Modified-Since",
                                        "Priority",
                                        "Proxy-Connection",
                                        "Proxy-Authorization"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_is_fold(name, names[i]))
            return true;
    return slice_starts_with(name, ":") || slice_starts_with_fold(name, "Sec-");
}

static struct slice decoded(struct slice text, struct arena *arena)
{
    struct buffer out = {0};
    unescape_url(&out, text, true);
    return arena_take(arena, &out);
}

static struct json *read_form(struct slice body, struct arena *arena)
{
    struct json *form = json_make(arena, JSON_OBJECT, SLICE(""));
    for (struct http_header pair; http_query_next(&body, &pair);) {
        if (form->count == 1000)
            return NULL;
        spec_add_member(form, decoded(pair.name, arena),
                        json_make(arena, JSON_STRING, decoded(pair.value, arena)));
    }
    return form;
}

static struct example read_body(const struct http_message *request, struct arena *arena)
{
    struct example example = {.name = "recorded",
                              .content_type = http_header(request, "Content-Type"),
                              .raw = request->body};
    if (!request->body.size)
        return example;
    /* JSON is often sent under curl's default type, or as text/plain. */
    example.fields = json_read(request->body, NULL, arena, NULL);
    example.kind = json_first(example.fields) ? BODY_JSON : spec_body_kind(example.content_type);
    if (example.kind == BODY_FORM)
        example.fields = read_form(request->body, arena);
    if (!example.fields || example.kind >= BODY_MULTIPART) {
        example.kind = BODY_RAW;
        example.fields = NULL;
    }
    return example;
}

static bool read_headers(const struct http_message *request, struct operation *operation,
                         struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < request->header_count; i++) {
        struct http_header header = request->headers[i];
        if (!http_is_header_value(header.value) ||
            (!is_dropped(header.name) && !http_is_token(header.name)))
            return error_set(error, "header %zu is not a valid \"Name: value\"", i + 1);
        if (spec_is_key_header(header.name))
            operation->key_header = arena_text(arena, header.name);
        else if (!is_dropped(header.name))
            http_header_add(&operation->extra, arena, header.name, header.value);
    }
    return true;
}

static bool is_repeat(const struct spec *spec, const struct operation *new)
{
    for (size_t i = 0; i < spec->count; i++) {
        const struct operation *old = &spec->operations[i];
        if (old->recorded && strcmp(old->path, new->path) == 0 &&
            strcmp(old->method, new->method) == 0 && slice_equal(old->query, new->query) &&
            slice_equal(old->examples->raw, new->examples->raw))
            return true;
    }
    return false;
}

bool recording_add(struct spec *spec, const struct http_message *request, struct error *error)
{
    struct arena *arena = spec->arena;
    struct slice rest = slice_from(request->target, recording_origin(request->target).size);
    struct slice query = slice_of(spec_encode_target(slice_cut(&rest, '#'), "{}", arena));
    struct slice path = slice_cut(&query, '?');
    if (!http_is_token(request->method) || slice_is(request->method, "CONNECT"))
        return error_set(error, "the method is not one that can be sent");
    if (path.size > SPEC_MOST_PATH)
        return error_set(error, "the path is longer than %d bytes", SPEC_MOST_PATH);
    struct operation operation = {.method = arena_text(arena, request->method),
                                  .path = arena_text(arena, path),
                                  .base = "",
                                  .recorded = true,
                                  .query = query};
    *ARENA_PUSH(arena, operation.examples, operation.example_count) = read_body(request, arena);
    if (!read_headers(request, &operation, arena, error))
        return false;
    if (is_repeat(spec, &operation))
        return true;
    if (spec->count == SPEC_MOST_OPERATIONS)
        return error_set(error, "there are more than %d requests; split the file",
                         SPEC_MOST_OPERATIONS);
    *ARENA_PUSH(arena, spec->operations, spec->count) = operation;
    return true;
}
