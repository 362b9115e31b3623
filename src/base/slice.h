/* A slice is a borrowed run of bytes, with no terminator. A zeroed slice is empty. */
#pragma once

#include "base/check.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})
/* The arguments for printf's "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, (slice).size ? (slice).data : ""

static inline struct slice slice_make(const void *data, size_t size)
{
    return (struct slice){data, size};
}

/* NULL gives the empty slice. */
static inline struct slice slice_of(const char *text)
{
    return slice_make(text, text ? strlen(text) : 0);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The value of a hexadecimal digit, or -1. */
int ascii_hex_value(char c);

/* "Fold" means that ASCII case does not count. */
bool slice_equal_fold(struct slice a, struct slice b);

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_equal(slice, slice_of(text));
}

static inline bool slice_is_fold(struct slice slice, const char *text)
{
    struct slice other = slice_of(text);
    return slice.size == other.size && slice_equal_fold(slice, other);
}

bool slice_starts_with(struct slice slice, const char *prefix);
bool slice_starts_with_fold(struct slice slice, const char *prefix);
bool slice_ends_with(struct slice slice, const char *suffix);
bool slice_contains_fold(struct slice slice, const char *part);

/* Orders by bytes, like memcmp; a prefix comes first. */
int slice_compare(struct slice a, struct slice b);

/* The offset of the first match, or slice.size. */
size_t slice_find(struct slice slice, char byte);
size_t slice_search(struct slice slice, struct slice part);

/* Both stop at the end of the slice. */
static inline struct slice slice_first(struct slice slice, size_t count)
{
    return slice_make(slice.data, MINIMUM(count, slice.size));
}

static inline struct slice slice_from(struct slice slice, size_t offset)
{
    offset = MINIMUM(offset, slice.size);
    return offset ? slice_make(slice.data + offset, slice.size - offset) : slice;
}

/* Drops spaces, tabs and line ends from both ends. */
struct slice slice_trim(struct slice slice);

/* As slice_first, but it cuts between UTF-8 characters. */
struct slice slice_shorten(struct slice slice, size_t most);

static inline size_t slice_count_characters(struct slice slice)
{
    size_t count = 0;
    for (size_t i = 0; i < slice.size; i++)
        count += (slice.data[i] & 0xc0) != 0x80;
    return count;
}

/* Drops a UTF-8 byte order mark from the front. */
struct slice slice_without_bom(struct slice slice);

/* Returns what stands before the first `separator`, and leaves what follows it in `rest`.
 * Without a separator, returns everything and empties `rest`. */
struct slice slice_cut(struct slice *rest, char separator);

/* Decimal digits with an optional minus. False for anything else, and on overflow. */
bool slice_to_integer(struct slice slice, int64_t *value);
