/* Joins the options, the input's columns and the table's: which columns are written, with which
 * types, and what makes two rows the same. */
#pragma once

#include "load/convert.h"
#include "load/destination.h"
#include "load/input.h"
#include "load/sortable.h"

#define HASH_COLUMN "_idem_key"

enum keying {
    KEY_MISSING,
    KEY_COLUMNS,
    KEY_HASH, /* HASH_COLUMN, made from the row's content */
    KEY_ROW,  /* every column, for replacing without a key; rows may repeat */
};

struct plan_column {
    const char *name; /* the table's spelling, if it has the column */
    const char *sql;
    struct type type;
    size_t source; /* the input's column, or NO_COLUMN for HASH_COLUMN */
    bool is_new;
    bool in_key;
    bool orders_as_text;
};

static inline bool plan_column_can_change(const struct plan_column *column)
{
    return !column->in_key || column->type.equals_may_differ;
}

/* Among the plan's columns. */
struct positions {
    size_t *items;
    size_t count;
};

struct plan {
    const struct load_settings *settings;
    struct input *input;
    struct destination *destination;

    struct plan_column *columns;
    size_t width;
    enum keying keying;
    struct positions key;
    bool key_is_declared; /* the table allows no two rows with one key */
    struct positions order;
    struct positions partition;
    size_t delete_source;     /* the input's column for --delete-when, or NO_COLUMN */
    const char *delete_value; /* NULL: the column holds truth values */
};

/* A draft is made from the first row, to find the key. It passes over columns that the options
 * name and later rows may yet bring. */
bool plan_make(struct plan *plan, struct input *input, struct destination *destination,
               bool is_draft, struct error *error);

/* Whether both would give every row the same key and partition. */
bool plan_sorts_alike(const struct plan *a, const struct plan *b);

/* Whether a row could come from a partition that is not being replaced. */
bool plan_crosses_partitions(const struct plan *plan);

static inline bool plan_convert(const struct plan *plan, size_t position, const struct field *row,
                                struct converter *converter, struct cell *cell, struct error *error)
{
    const struct plan_column *column = &plan->columns[position];
    const struct field *field = &row[column->source];
    return convert_at_once(converter, field, &column->type, cell) ||
           convert_with_care(converter, field, &column->type, column->name, cell, error);
}

/* Appends a row's version, from the cells of all the plan's columns. See load/sortable.h. */
void plan_append_version(const struct plan *plan, const struct cell *cells, struct buffer *out);
/* Appends one column's part of it, unless `out` is NULL. */
enum order_kind plan_append_order(const struct plan *plan, size_t position,
                                  const struct cell *cells, struct buffer *out);

/* The columns' quoted names, each after `prefix`, with commas between. */
const char *plan_names(const struct plan *plan, struct positions positions, const char *prefix);
/* What `each` gives for the columns, apart from NULL, with `separator` between. */
const char *plan_join(const struct plan *plan, struct positions positions,
                      const char *(*each)(const struct plan *plan, size_t position),
                      const char *separator);
struct positions plan_all(const struct plan *plan);
