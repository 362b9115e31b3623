/* Users' text, written so that it stays text in the place where it goes. */
#pragma once

#include "base/buffer.h"

#include <endian.h>

/* How many bytes at the front are ASCII that a JSON string holds as it is. Takes eight at a time:
 * a subtraction sets the top bit of the first byte that is too small. */
static inline size_t escape_json_span(struct slice text)
{
    const uint64_t each = UINT64_MAX / 0xff;
    size_t at = 0;
    for (uint64_t word; text.size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        word = le64toh(word);
        uint64_t stops = word | (word - each * ' ') | ((word ^ each * '"') - each) |
                         ((word ^ each * '\\') - each);
        if (stops & each * 0x80)
            return at + (size_t)__builtin_ctzll(stops & each * 0x80) / 8;
    }
    while (at < text.size && (signed char)text.data[at] >= ' ' && text.data[at] != '"' &&
           text.data[at] != '\\')
        at++;
    return at;
}

/* A JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD. */
void escape_json(struct buffer *out, struct slice text);
/* For HTML and XML, in content and in quoted attributes. */
void escape_markup(struct buffer *out, struct slice text);
/* For a terminal or a log line: control characters and stray bytes become \xNN. */
void escape_terminal(struct buffer *out, struct slice text);
/* One word for a POSIX shell, quoted only if it needs to be. */
void escape_shell(struct buffer *out, struct slice text);
/* One segment of a URL's path, or one value of its query. */
void escape_url(struct buffer *out, struct slice text);
/* Undoes percent-encoding. A "%" without two hexadecimal digits stays as it is. */
void unescape_url(struct buffer *out, struct slice text, bool plus_is_space);

/* The length of the valid UTF-8 character that `text` starts with, or 0. */
size_t utf8_length(struct slice text);
