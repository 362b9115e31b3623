/* One value of a table, from either database. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#include <sqlite3.h>

enum cell_kind {
    CELL_NULL,
    CELL_INTEGER,
    CELL_REAL,
    CELL_DECIMAL, /* PostgreSQL's numeric, as exact text */
    CELL_TEXT,    /* also every other PostgreSQL type, as it prints: "t", "2026-06-02" */
    CELL_BLOB,
};

struct cell {
    enum cell_kind kind;
    union {
        int64_t integer;
        double real;
        struct slice bytes; /* decimal, text and blob */
    };
};

static inline bool cell_has_bytes(const struct cell *cell)
{
    return cell->kind >= CELL_DECIMAL;
}

/* The cell borrows the value's bytes. */
static inline void cell_from_sqlite(struct cell *cell, sqlite3_value *value)
{
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        cell->kind = CELL_INTEGER;
        cell->integer = sqlite3_value_int64(value);
        return;
    case SQLITE_FLOAT:
        cell->kind = CELL_REAL;
        cell->real = sqlite3_value_double(value);
        return;
    case SQLITE_TEXT:
        cell->kind = CELL_TEXT;
        cell->bytes.data = (const char *)sqlite3_value_text(value);
        break;
    case SQLITE_BLOB:
        cell->kind = CELL_BLOB;
        cell->bytes.data = sqlite3_value_blob(value);
        break;
    default:
        cell->kind = CELL_NULL;
        return;
    }
    cell->bytes.size = (size_t)sqlite3_value_bytes(value);
}

/* Appends the value as people write it: nothing for NULL, the shortest text that gives a real back
 * exactly, and "\x" and hexadecimal digits for a blob. */
void cell_append(struct buffer *out, const struct cell *cell);
/* The same as a terminated copy, or NULL for NULL. */
const char *cell_text(const struct cell *cell, struct arena *arena);

/* Gives the cell bytes of its own. */
void cell_keep(struct cell *cell, struct arena *arena);
