#include "base/slice.h"

int ascii_hex_value(char c)
{
    if (ascii_is_digit(c))
        return c - '0';
    c = ascii_lower(c);
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

bool slice_equal_fold(struct slice a, struct slice b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

bool slice_starts_with(struct slice slice, const char *prefix)
{
    return slice_is(slice_first(slice, strlen(prefix)), prefix);
}

bool slice_starts_with_fold(struct slice slice, const char *prefix)
{
    return slice_is_fold(slice_first(slice, strlen(prefix)), prefix);
}

bool slice_ends_with(struct slice slice, const char *suffix)
{
    size_t size = strlen(suffix);
    return size <= slice.size && slice_is(slice_from(slice, slice.size - size), suffix);
}

bool slice_contains_fold(struct slice slice, const char *part)
{
    struct slice wanted = slice_of(part);
    for (size_t at = 0; at + wanted.size <= slice.size; at++)
        if (slice_equal_fold(slice_first(slice_from(slice, at), wanted.size), wanted))
            return true;
    return false;
}

int slice_compare(struct slice a, struct slice b)
{
    size_t shared = MINIMUM(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

size_t slice_find(struct slice slice, char byte)
{
    const char *match = slice.size ? memchr(slice.data, byte, slice.size) : NULL;
    return match ? (size_t)(match - slice.data) : slice.size;
}

size_t slice_search(struct slice slice, struct slice part)
{
    if (!slice.size || !part.size)
        return 0;
    const char *match = memmem(slice.data, slice.size, part.data, part.size);
    return match ? (size_t)(match - slice.data) : slice.size;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct slice slice_trim(struct slice slice)
{
    while (slice.size && is_blank(slice.data[0]))
        slice = slice_from(slice, 1);
    while (slice.size && is_blank(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

struct slice slice_shorten(struct slice slice, size_t most)
{
    while (most && most < slice.size && (slice.data[most] & 0xc0) == 0x80)
        most--;
    return slice_first(slice, most);
}

struct slice slice_without_bom(struct slice slice)
{
    return slice_from(slice, slice_starts_with(slice, "\xef\xbb\xbf") ? 3 : 0);
}

struct slice slice_cut(struct slice *rest, char separator)
{
    struct slice part = slice_first(*rest, slice_find(*rest, separator));
    *rest = slice_from(*rest, part.size + 1);
    return part;
}

bool slice_to_integer(struct slice slice, int64_t *value)
{
    bool negative = slice.size && slice.data[0] == '-';
    struct slice digits = slice_from(slice, negative);
    int64_t total = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = digits.data[i] - '0';
        if (!ascii_is_digit(digits.data[i]) || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, negative ? -digit : digit, &total))
            return false;
    }
    *value = total;
    return digits.size > 0;
}
