/* A file or stdin as valid UTF-8: gunzipped, converted and checked, a piece ahead of its reader. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    TEXT_PADDING = 64,
    LONGEST_RECORD = 64 << 20,
};

struct text_file {
    const char *name; /* for messages */
    /* The text at hand. The reader moves `at`, and may write between it and `end`.
     * TEXT_PADDING line feeds follow `end`, so that a scan needs no other bound. */
    char *at;
    char *end;
    bool ended;   /* nothing follows `end` */
    int64_t line; /* that of `at`; the reader counts */
    struct decoder *decoder;
};

/* `path` may be "-". `encoding` is a name for iconv, or NULL: UTF-8, or what a byte order mark
 * says. Close the text_file even after a failure. */
bool text_file_open(struct text_file *text_file, const char *path, const char *encoding,
                    struct error *error);
void text_file_close(struct text_file *text_file);

/* Adds text after `end`, or sets `ended`. What is at hand moves. Fails on reaching bytes that are
 * not text, and when more than LONGEST_RECORD is at hand already. */
bool text_file_more(struct text_file *text_file, struct error *error);

/* How many bytes of the file have been read. */
int64_t text_file_offset(const struct text_file *text_file);

/* Whether a line ends with this byte: LF, or a CR that no LF follows. */
static inline bool is_line_end(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

int64_t count_line_ends(const char *at, const char *end);
