/* Copies and compares values by the million. Most are so short that a call would cost more. */
#pragma once

#include "base/slice.h"

/* As mempcpy. */
static inline char *bulk_copy(char *out, struct slice bytes)
{
    const char *in = bytes.data;
    size_t size = bytes.size;
    if (size > 16) {
        memcpy(out, in, size);
    } else if (size >= 8) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size > 0) {
        out[0] = in[0];
        out[size / 2] = in[size / 2];
        out[size - 1] = in[size - 1];
    }
    return out + size;
}

/* As slice_equal. */
static inline bool bulk_equal(struct slice a, struct slice b)
{
    size_t size = a.size;
    if (size != b.size || size < 4 || size > 16)
        return slice_equal(a, b);
    if (size >= 8)
        return !memcmp(a.data, b.data, 8) && !memcmp(a.data + size - 8, b.data + size - 8, 8);
    return !memcmp(a.data, b.data, 4) && !memcmp(a.data + size - 4, b.data + size - 4, 4);
}
