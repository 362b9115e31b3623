/* A column's type, as far as it decides what a value becomes and which values are equal. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum type_kind {
    TYPE_TEXT,
    TYPE_INTEGER,
    TYPE_REAL,
    TYPE_DECIMAL, /* on SQLite: an integer or a real, whichever is exact */
    TYPE_LOOSE,   /* SQLite: holds text, but turns what looks like a number into one */
    TYPE_ANY,     /* SQLite: changes nothing */
    TYPE_BOOLEAN,
    TYPE_DATE,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMPTZ,
    TYPE_BLOB,
    TYPE_OTHER, /* PostgreSQL reads it from text */
};

/* What can be checked of a TYPE_OTHER. */
enum type_form {
    FORM_FREE,
    FORM_SHORT, /* cuts text to `limit` bytes */
    FORM_CLOCK,
    FORM_ZONED_CLOCK,
    FORM_INTERVAL,
    FORM_JSONB,
    /* These have parts. */
    FORM_ARRAY,
    FORM_RANGE,
    FORM_RECORD,
};

enum { POSTGRES_FRACTION_DIGITS = 6, LONGEST_POSTGRES_NAME = 63 };

struct type {
    enum type_kind kind;
    const char *sql; /* as in CREATE TABLE */
    bool on_postgres;
    int size;        /* PostgreSQL: the bytes of an integer or a real */
    bool is_strict;  /* SQLite: an integer column that takes no fraction */
    bool is_rowid;   /* SQLite: turns NULL into the next number */
    bool takes_text; /* SQLite: a column of numbers that --type has opened to text */
    bool has_limit;  /* of characters, or of digits after the point */
    int limit;
    bool ignores_case;
    bool ignores_padding;   /* spaces at the end */
    bool equals_may_differ; /* it stores what those two ignore */
    bool holds_text;        /* TYPE_ANY, where the table has its numbers as text */
    bool is_chosen;         /* by --type, which allows the conversions that it implies */
    enum type_form form;
    struct type *parts;
    size_t part_count;
    /* Where only the server can tell what a value becomes: the type in which it is sent there. */
    const char *wider;
};

static inline bool type_is_number(enum type_kind kind)
{
    return kind == TYPE_INTEGER || kind == TYPE_REAL || kind == TYPE_DECIMAL;
}

static inline bool type_is_time(enum type_kind kind)
{
    return kind == TYPE_DATE || kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ;
}

/* Of an existing column. Both borrow `declared`. */
struct type type_of_sqlite(const char *declared);
struct type type_of_postgres(const char *declared);

/* The narrowest type that keeps every value of the classes `seen`. Keys are told apart by their
 * spelling, so one of decimals is text. `is_mixable`: the source is a database that mixes types. */
struct type type_infer(unsigned seen, bool on_postgres, bool is_key, bool is_mixable);

/* Reads the TYPE of --type. Only listed names pass, since they become SQL. */
bool type_parse(struct slice text, bool on_postgres, struct arena *arena, struct type *type,
                struct error *error);

/* The element of an array or a range of numbers, or NULL. */
const struct type *type_number_part(const struct type *type);

/* How an existing column is filled when --type names it. */
struct type type_override(struct type existing, struct type chosen);

bool type_equal(const struct type *a, const struct type *b);
