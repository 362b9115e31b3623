/* Tables and columns as the options name them. */
#pragma once

#include "base/option.h"
#include "table/catalog.h"

/* Columns of one table, written "orders:a,b" or "orders.a". */
struct named_columns {
    const char *table;
    struct name_list columns;
};

/* False if the table or the columns are missing. */
bool named_columns_parse(struct slice text, struct named_columns *named, struct arena *arena);

/* Such columns, spelled as the database has them. */
struct found_columns {
    const struct relation *table;
    struct name_list columns;
};

/* The error names what was probably meant, and then ends with "?", or else lists what there is. */
bool named_columns_find(struct named_columns named, struct database *database,
                        const struct catalog *catalog, struct found_columns *found,
                        struct arena *arena, struct error *error);

/* Whether `name`, as typed, means the relation. */
bool name_means(const char *name, const struct relation *relation);
bool names_include(const struct option_list *names, const struct relation *relation);

/* Whether an --ignore value means this column: "T.col", "*.col", or "T" for all of T's. */
bool name_ignores(const char *pattern, const struct relation *relation, const char *column);

/* The position of `name` in any case, or `list.count`. */
size_t name_list_find(struct name_list list, const char *name);
/* "a, b" */
const char *name_list_text(struct name_list list, struct arena *arena);
