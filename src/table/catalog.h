/* What a database declares: its tables and views, their columns and their keys.
 * Everything returned lives in the given arena. */
#pragma once

#include "table/database.h"

struct name_list {
    const char **items;
    size_t count;
};

struct column {
    const char *name;
    const char *type;     /* as declared: "numeric(10,2)"; may be empty on SQLite */
    const char *fallback; /* the DEFAULT expression, or NULL */
    bool not_null;
    bool computed; /* a generated column, which cannot be written */
    bool numbered; /* the database can number it: serial, identity, INTEGER PRIMARY KEY */
};

struct foreign_key {
    struct name_list columns;
    const char *parent; /* a name for catalog_find */
    struct name_list parent_columns;
};

struct relation {
    const char *schema; /* NULL on SQLite */
    const char *name;
    const char *label; /* for people and catalog_find: "orders", or "sales.orders" if need be */
    const char *sql;   /* quoted and qualified */
    bool is_visible;   /* its bare name finds it */
    bool is_view;
    bool is_materialized; /* a view that stores its rows */
    bool has_rowid;       /* SQLite: an ordinary table, not WITHOUT ROWID */
    bool is_strict;       /* SQLite */

    /* Filled by catalog_describe. */
    struct column *columns;
    size_t column_count;
    struct name_list primary_key;
    struct name_list *unique_keys; /* the others that are on plain columns and cover every row */
    size_t unique_key_count;
    struct foreign_key *foreign_keys;
    size_t foreign_key_count;
};

struct catalog {
    struct relation *relations;
    size_t count;
};

/* The user's tables and views in every schema, by label, not yet described. Partitions count as
 * part of their parent. */
bool catalog_list(struct database *database, struct arena *arena, struct catalog *catalog,
                  struct error *error);

/* Finds and describes "orders", "sales.orders" or "\"odd.name\"". The exact spelling wins, then
 * any case. Sets `*relation` to NULL if there is none, which is no failure. */
bool catalog_find(struct database *database, const char *name, struct arena *arena,
                  struct relation **relation, struct error *error);

/* The same search in a list at hand, for what relation_named gave. NULL if there is none. */
struct relation *catalog_match(const struct catalog *catalog, const struct relation *wanted);

bool catalog_describe(struct database *database, struct relation *relation, struct arena *arena,
                      struct error *error);

/* The names, `sql` among them, that a table called `name` would have if it were created. */
struct relation relation_named(const struct database *database, const char *name,
                               struct arena *arena);

/* The primary key, which may be empty, at 0, and then each of the other unique keys. */
static inline struct name_list relation_key(const struct relation *relation, size_t index)
{
    return index ? relation->unique_keys[index - 1] : relation->primary_key;
}

/* The column's position, by exact name and then in any case, or `column_count`. */
size_t relation_column(const struct relation *relation, const char *name);

void name_list_add(struct name_list *list, const char *name, struct arena *arena);
/* Splits "a, b" at its commas. */
struct name_list name_list_parse(struct slice text, struct arena *arena);
/* Appends the names, quoted, with commas between them. */
void sql_name_list(struct buffer *out, struct name_list names);
