#include "spec/operation.h"

#include "base/buffer.h"

bool spec_is_key_header(struct slice name)
{
    return slice_contains_fold(name, "idempoten") || slice_is_fold(name, "PayPal-Request-Id");
}

enum body_kind spec_body_kind(struct slice content_type)
{
    struct slice type = slice_trim(slice_cut(&content_type, ';'));
    if (slice_is_fold(type, "application/x-www-form-urlencoded"))
        return BODY_FORM;
    if (slice_is_fold(type, "multipart/form-data"))
        return BODY_MULTIPART;
    if (slice_contains_fold(type, "/json") || slice_contains_fold(type, "+json"))
        return BODY_JSON;
    return BODY_RAW;
}

const char *spec_encode_target(struct slice target, const char *also, struct arena *arena)
{
    struct buffer out = {0};
    if (!slice_starts_with(target, "/"))
        buffer_append_byte(&out, '/');
    for (size_t i = 0; i < target.size; i++) {
        unsigned char c = (unsigned char)target.data[i];
        if (c <= ' ' || c >= 0x7f || strchr(also, c))
            buffer_format(&out, "%%%02X", c);
        else
            buffer_append_byte(&out, (char)c);
    }
    return arena_take(arena, &out).data;
}

void spec_add_member(struct json *object, struct slice name, struct json *value)
{
    json_append(object, value);
    value->name = name;
}
