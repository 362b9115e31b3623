/* A value as the input gave it, before any column's type is known, and rows of them packed. */
#pragma once

#include "base/buffer.h"

enum field_kind {
    FIELD_NULL,
    FIELD_BARE,    /* text from a format with no types, which may stand for anything */
    FIELD_TEXT,    /* text that the source calls text */
    FIELD_NUMBER,  /* the digits of a JSON number or a SQL decimal */
    FIELD_BOOLEAN, /* "true" or "false" */
    FIELD_JSON,    /* an array or an object */
    FIELD_BLOB,
    FIELD_INTEGER, /* the bytes of an int64_t */
    FIELD_REAL,    /* the bytes of a double */
};

struct field {
    enum field_kind kind;
    struct slice bytes;
};

static inline bool field_is_text(struct field field)
{
    return field.kind == FIELD_BARE || field.kind == FIELD_TEXT;
}

static inline int64_t field_integer(struct field field)
{
    int64_t value;
    memcpy(&value, field.bytes.data, sizeof value);
    return value;
}

static inline double field_real(struct field field)
{
    double value;
    memcpy(&value, field.bytes.data, sizeof value);
    return value;
}

/* The value as a file would spell it. It may lie in `scratch`, which is overwritten. */
struct slice field_text(struct field field, struct buffer *scratch);

/* Reads true, t, yes, y, 1 and their opposites, in any case. */
bool truth_parse(struct slice text, bool *truth);

/* Where a row came from: the number of its source above that of its line. Later is higher. */
typedef uint64_t row_place;
enum { PLACE_LINE_BITS = 40 };

/* Overwrites `out`. */
void row_pack(struct buffer *out, row_place place, const struct field *fields, size_t count);
/* Fields past those packed are NULL. They point into `packed`. */
row_place row_unpack(struct slice packed, struct field *fields, size_t count);
/* The part of a packed row that does not depend on its place. */
struct slice row_content(struct slice packed);
