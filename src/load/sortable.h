/* Values as bytes that sort as the values do. Both forms are stored with remembered deletions, so
 * a change to either needs a new format version in load/state.c. */
#pragma once

#include "load/settings.h"
#include "load/type.h"
#include "table/bulk.h"
#include "table/cell.h"

/* One part of a key. Values that the column holds equal give equal bytes, and on SQLite the bytes
 * sort as its ORDER BY does. */
void sortable_append_key(struct buffer *out, const struct cell *cell, const struct type *type);

enum order_kind { ORDER_NULL, ORDER_NUMBER, ORDER_INSTANT, ORDER_TEXT, ORDER_INVALID };

/* One part of a row's version: a number or an instant, whatever type holds it, and lowest if NULL.
 * `out` may be NULL, to learn the kind alone. */
enum order_kind sortable_append_order(struct buffer *out, const struct cell *cell, bool as_text,
                                      struct notation notation);

bool cell_equal_across_kinds(const struct cell *a, const struct cell *b);

/* As the databases compare them: 1 equals 1.0. */
static inline bool cell_equal(const struct cell *a, const struct cell *b)
{
    if (a->kind != b->kind)
        return cell_equal_across_kinds(a, b);
    if (cell_has_bytes(a))
        return bulk_equal(a->bytes, b->bytes);
    if (a->kind == CELL_REAL)
        return a->real == b->real;
    return a->kind == CELL_NULL || a->integer == b->integer;
}

static inline bool cells_equal(const struct cell *a, const struct cell *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!cell_equal(&a[i], &b[i]))
            return false;
    return true;
}
