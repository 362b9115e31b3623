#include "pipeline/layout.h"

#include "base/escape.h"

#include <uthash.h>
#include <xxhash.h>

struct known_layout {
    uint64_t definition;
    struct layout layout;
    UT_hash_handle hh;
};

/* $1 is a JSON array of tables. A row has a table's position, a part of its definition, and whether
 * that is a line of its schema. */
static const char sqlite_definitions[] =
    "WITH parts AS MATERIALIZED (SELECT tbl_name, type, sql FROM sqlite_schema)"
    " SELECT key, coalesce(sql, 'a unique key'), parts.type IN ('index', 'trigger')"
    " FROM json_each($1) CROSS JOIN parts WHERE tbl_name = +value AND parts.type <> 'view'";

/* Tools such as dbt name an index anew at each build, so names are left out. */
static const char postgres_definitions[] =
    "WITH wanted AS MATERIALIZED (SELECT place - 1 AS place, name::regclass::oid AS id"
    "  FROM json_array_elements_text($1::json) WITH ORDINALITY AS given (name, place))"
    " SELECT place, 'column ' || string_agg(concat_ws(' ', attname, atttypid, atttypmod,"
    "  attnotnull, attgenerated, attidentity, pg_get_expr(adbin, adrelid)), ', ' ORDER BY attnum), "
    "0"
    " FROM wanted JOIN pg_attribute ON attrelid = id AND attnum > 0 AND NOT attisdropped"
    "  LEFT JOIN pg_attrdef ON adrelid = id AND adnum = attnum GROUP BY place"
    " UNION ALL SELECT place, concat(indkey, indisprimary, indisvalid), 0"
    " FROM wanted JOIN pg_index ON indrelid = id"
    " UNION ALL SELECT place,"
    "  regexp_replace(pg_get_indexdef(indexrelid), 'INDEX .*? ON ', 'INDEX ON '), 1"
    " FROM wanted JOIN pg_index ON indrelid = id"
    " UNION ALL SELECT place, pg_get_constraintdef(oid), 1"
    " FROM wanted JOIN pg_constraint ON conrelid = id AND contype IN ('c', 'f')";

/* Adds the hash of each part to `definitions`, and the lines to the layouts. */
static bool read_definitions(struct database *database, struct layout *wanted, size_t count,
                             uint64_t *definitions, struct arena *arena, struct error *error)
{
    struct buffer names = {0};
    for (size_t i = 0; i < count; i++) {
        const struct relation *relation = &wanted[i].relation;
        buffer_append_byte(&names, i ? ',' : '[');
        escape_json(&names, slice_of(database->sqlite ? relation->name : relation->sql));
    }
    buffer_append_byte(&names, ']');
    struct query *query =
        query_start(database, database->sqlite ? sqlite_definitions : postgres_definitions,
                    (const char *[]){buffer_text(&names), NULL}, error);
    buffer_free(&names);
    if (!query)
        return false;
    for (const struct cell *row; (row = query_next(query));) {
        size_t place = (size_t)row[0].integer;
        if (row[1].kind != CELL_TEXT)
            continue;
        const char *label = wanted[place].relation.label;
        definitions[place] += XXH3_64bits_withSeed(row[1].bytes.data, row[1].bytes.size,
                                                   XXH3_64bits(label, strlen(label)));
        if (row[2].integer)
            name_list_add(&wanted[place].schema, cell_text(&row[1], arena), arena);
    }
    return query_finish(query, error);
}

static bool describe(struct database *database, struct layout *layout, struct arena *arena,
                     struct error *error)
{
    if (!catalog_describe(database, &layout->relation, arena, error))
        return false;
    struct name_list others = layout->schema;
    layout->schema = (struct name_list){0};
    for (size_t i = 0; i < layout->relation.column_count; i++) {
        const struct column *column = &layout->relation.columns[i];
        name_list_add(&layout->schema,
                      arena_format(arena, "column %s %s%s", column->name, column->type,
                                   column->not_null ? " NOT NULL" : ""),
                      arena);
    }
    for (size_t i = 0; i < others.count; i++)
        name_list_add(&layout->schema, others.items[i], arena);
    return true;
}

bool layouts_read(struct layouts *layouts, struct database *database, struct layout *wanted,
                  size_t count, struct error *error)
{
    uint64_t *definitions = arena_array(layouts->arena, count + 1, sizeof *definitions);
    if (count && !read_definitions(database, wanted, count, definitions, layouts->arena, error))
        return error_prefix(error, "cannot read the definitions of the tables");
    for (size_t i = 0; i < count; i++) {
        struct known_layout *known;
        HASH_FIND(hh, layouts->known, &definitions[i], sizeof *definitions, known);
        /* A view's columns may change with the tables that it reads. */
        bool is_defined = definitions[i] && !wanted[i].relation.is_view;
        if (known && is_defined &&
            strcmp(known->layout.relation.sql, wanted[i].relation.sql) == 0) {
            wanted[i] = known->layout;
            continue;
        }
        if (!describe(database, &wanted[i], layouts->arena, error))
            return false;
        if (known || !is_defined)
            continue;
        known = ARENA_NEW(layouts->arena, struct known_layout);
        *known = (struct known_layout){definitions[i], wanted[i]};
        HASH_ADD(hh, layouts->known, definition, sizeof known->definition, known);
    }
    return true;
}

void layouts_close(struct layouts *layouts)
{
    HASH_CLEAR(hh, layouts->known);
}
