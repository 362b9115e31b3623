#include "spec/har.h"

#include "base/escape.h"
#include "spec/recording.h"
#include "json/read.h"

enum { MOST_ORIGINS = 256 };

static struct slice text_of(const struct json *object, const char *name)
{
    return json_text(json_get(object, name));
}

static struct slice origin_of(const struct json *entry)
{
    return recording_origin(text_of(json_get(entry, "request"), "url"));
}

static bool is_api_call(const struct json *entry)
{
    static const char *const assets[] = {"image/", "font",       "video/",    "audio/",
                                         "/css",   "javascript", "text/html", "event-stream"};
    struct slice method = text_of(json_get(entry, "request"), "method");
    if (!slice_starts_with_fold(origin_of(entry), "http") || slice_is(method, "OPTIONS") ||
        slice_is(method, "CONNECT"))
        return false;
    struct slice type = text_of(json_get(json_get(entry, "response"), "content"), "mimeType");
    for (size_t i = 0; i < COUNT_OF(assets) && http_method_is_safe(method); i++)
        if (slice_contains_fold(type, assets[i]))
            return false;
    return true;
}

static struct slice choose_origin(const struct json *entries, struct slice preferred)
{
    struct slice origins[MOST_ORIGINS] = {0};
    size_t calls[MOST_ORIGINS] = {0};
    size_t best = 0;
    JSON_EACH(entry, entries)
    {
        if (!is_api_call(entry))
            continue;
        struct slice origin = origin_of(entry);
        if (slice_equal(origin, preferred))
            return origin;
        size_t at = 0;
        while (at < MOST_ORIGINS && calls[at] && !slice_equal(origins[at], origin))
            at++;
        if (at == MOST_ORIGINS)
            continue;
        origins[at] = origin;
        if (++calls[at] > calls[best])
            best = at;
    }
    return origins[best];
}

static struct slice body_of(const struct json *posted, struct arena *arena)
{
    if (text_of(posted, "text").size)
        return text_of(posted, "text");
    struct buffer form = {0};
    JSON_EACH(field, json_get(posted, "params"))
    {
        if (form.size)
            buffer_append_byte(&form, '&');
        escape_url(&form, text_of(field, "name"));
        buffer_append_byte(&form, '=');
        escape_url(&form, text_of(field, "value"));
    }
    return arena_take(arena, &form);
}

static bool read_entry(struct spec *spec, const struct json *recorded, struct error *error)
{
    const struct json *posted = json_get(recorded, "postData");
    struct http_message request = {.method = text_of(recorded, "method"),
                                   .target = text_of(recorded, "url"),
                                   .body = body_of(posted, spec->arena)};
    JSON_EACH(header, json_get(recorded, "headers"))
    {
        http_header_add(&request, spec->arena, text_of(header, "name"), text_of(header, "value"));
    }
    if (!http_header_find(&request, "Content-Type") && text_of(posted, "mimeType").size)
        http_header_set(&request, spec->arena, "Content-Type", text_of(posted, "mimeType"));
    return recording_add(spec, &request, error);
}

bool har_read(struct spec *spec, struct slice text, const char *source, struct slice preferred,
              struct slice *chosen, struct error *error)
{
    const struct json *root = json_read(text, source, spec->arena, error);
    if (!root)
        return false;
    const struct json *entries = json_get(json_get(root, "log"), "entries");
    if (!json_is(entries, JSON_ARRAY))
        return error_set(error,
                         "%s: it is not a HAR file: there is no log.entries; export one from the "
                         "browser's Network tab",
                         source);
    *chosen = choose_origin(entries, preferred);
    if (!chosen->size)
        return error_set(error, "%s: it has no API requests; record while the page saves something",
                         source);
    JSON_EACH(entry, entries)
    {
        if (is_api_call(entry) && slice_equal(origin_of(entry), *chosen) &&
            !read_entry(spec, json_get(entry, "request"), error))
            return error_prefix(error, "%s:%u", source, entry->line);
    }
    return true;
}
