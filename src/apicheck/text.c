#include "apicheck/text.h"

#include "base/escape.h"
#include "http/message.h"

const char *text_replace(struct slice text, struct slice old, struct slice new, struct arena *arena)
{
    struct buffer out = {0};
    for (size_t at; (at = slice_search(text, old)) < text.size;
         text = slice_from(text, at + old.size)) {
        buffer_append(&out, slice_first(text, at));
        buffer_append(&out, new);
    }
    buffer_append(&out, text);
    return arena_take(arena, &out).data;
}

const char *text_for_url(struct slice text, struct arena *arena)
{
    struct buffer out = {0};
    escape_url(&out, text);
    return arena_take(arena, &out).data;
}

const char *text_with_parameter(struct slice target, struct slice name, struct slice value,
                                struct arena *arena)
{
    struct slice encoded = slice_of(text_for_url(name, arena));
    struct buffer out = {0};
    buffer_append(&out, slice_cut(&target, '?'));
    buffer_append_byte(&out, '?');
    for (struct http_header pair; http_query_next(&target, &pair);)
        if (!slice_equal(pair.name, encoded))
            buffer_format(&out, "%.*s=%.*s&", SLICE_ARGS(pair.name), SLICE_ARGS(pair.value));
    buffer_format(&out, "%s=", encoded.data);
    escape_url(&out, value);
    return arena_take(arena, &out).data;
}

const char *text_shortened(struct slice text, size_t most, struct arena *arena)
{
    while (most < text.size && (text.data[most] & 0xc0) == 0x80)
        most++;
    return arena_format(arena, "%.*s%s", SLICE_ARGS(slice_first(text, most)),
                        most < text.size ? "..." : "");
}
