#include "load/table_types.h"

struct reader {
    struct database *database;
    const struct relation *table;
    struct arena *arena;
};

static bool read_sqlite_type(const struct reader *reader, const struct column *column,
                             struct type *type, struct error *error)
{
    const struct relation *table = reader->table;
    const char *collation = NULL;
    *type = type_of_sqlite(column->type);
    if (sqlite3_table_column_metadata(reader->database->sqlite, "main", table->name, column->name,
                                      NULL, &collation, NULL, NULL, NULL) != SQLITE_OK)
        return database_fail(reader->database, error);
    type->is_strict = table->is_strict || column->numbered;
    type->is_rowid = column->numbered;
    type->ignores_case = slice_is_fold(slice_of(collation), "nocase");
    type->ignores_padding = slice_is_fold(slice_of(collation), "rtrim");
    type->equals_may_differ = type->ignores_case || type->ignores_padding;
    if (table->is_strict && slice_is_fold(slice_of(column->type), "any"))
        type->kind = TYPE_ANY;
    if (table->is_strict && slice_is_fold(slice_of(column->type), "blob"))
        type->kind = TYPE_BLOB;
    if (type->kind != TYPE_ANY)
        return true;
    /* With no declared type, '7' and 7 are two keys: follow what the table has. */
    const char *sql =
        arena_format(reader->arena,
                     "SELECT min(typeof(value) = 'text') AND max(value GLOB '[0-9]*') "
                     "FROM (SELECT %s AS value FROM %s LIMIT 100) WHERE value IS NOT NULL",
                     sql_quoted(reader->arena, column->name), table->sql);
    int64_t texts = 0;
    bool ok = database_integer(reader->database, sql, NULL, &texts, error);
    type->holds_text = texts;
    return ok;
}

static struct type *read_sqlite_types(const struct reader *reader, struct error *error)
{
    struct type *types = arena_array(reader->arena, reader->table->column_count, sizeof *types);
    for (size_t i = 0; i < reader->table->column_count; i++)
        if (!read_sqlite_type(reader, &reader->table->columns[i], &types[i], error))
            return NULL;
    return types;
}

/* Queries for the types that a table or a type is made of. Each gives part, modifier and place. */
#define COLUMNS_OF(relation)                                                                       \
    "SELECT atttypid, atttypmod, attnum FROM pg_attribute "                                        \
    "WHERE attrelid = " relation " AND attnum > 0 AND NOT attisdropped"

#define PARTS_OF_TYPE                                                                              \
    COLUMNS_OF("(SELECT typrelid FROM pg_type WHERE oid = $1)")                                    \
    " UNION ALL SELECT typbasetype, typtypmod, 0 FROM pg_type WHERE oid = $1 AND typtype = 'd'"    \
    " UNION ALL SELECT typelem, $2::int, 0 FROM pg_type WHERE oid = $1 AND typtype = 'b'"          \
    " UNION ALL SELECT rngsubtype, -1, 0 FROM pg_range r"                                          \
    " WHERE $1 IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)"

struct part {
    const char *name;
    const char *identity[3]; /* the parameters of PARTS_OF_TYPE */
    char category;           /* pg_type's, or 'd' for a domain */
};

static bool list_parts(const struct reader *reader, const char *sql, const char *const *parameters,
                       struct part **parts, size_t *count, struct error *error)
{
    struct arena *arena = reader->arena;
    struct query *query = query_start(
        reader->database,
        arena_format(arena,
                     "SELECT format_type(part, modifier), part, modifier,"
                     " CASE typtype WHEN 'd' THEN typtype ELSE typcategory END"
                     " FROM (%s) parts (part, modifier, place) JOIN pg_type ON oid = part"
                     " ORDER BY place",
                     sql),
        parameters, error);
    if (!query)
        return false;
    for (const struct cell *row; (row = query_next(query));)
        *ARENA_PUSH(arena, *parts, *count) =
            (struct part){cell_text(&row[0], arena),
                          {cell_text(&row[1], arena), cell_text(&row[2], arena)},
                          *cell_text(&row[3], arena)};
    return query_finish(query, error);
}

/* Fills the parts of `whole`, at every depth. A domain counts as the type that it is built on. */
static bool read_parts(const struct reader *reader, const char *sql, const char *const *parameters,
                       struct type *whole, struct error *error)
{
    struct part *parts = NULL;
    if (!list_parts(reader, sql, parameters, &parts, &whole->part_count, error))
        return false;
    whole->parts = arena_array(reader->arena, whole->part_count, sizeof *whole->parts);
    for (size_t i = 0; i < whole->part_count; i++) {
        struct type *type = &whole->parts[i];
        char category = parts[i].category;
        *type = type_of_postgres(parts[i].name);
        if (!strchr("dARC", category))
            continue;
        *type = (struct type){TYPE_OTHER, parts[i].name, .on_postgres = true};
        type->form = category == 'A' ? FORM_ARRAY : category == 'R' ? FORM_RANGE : FORM_RECORD;
        if (!read_parts(reader, PARTS_OF_TYPE, parts[i].identity, type, error))
            return false;
        if (category == 'd' && type->part_count == 1)
            *type = type->parts[0];
    }
    return true;
}

bool table_types_fail_changed(const struct relation *table, struct error *error)
{
    return error_set(error, "the columns of %s changed just now; run the load again", table->label);
}

static struct type *read_postgres_types(const struct reader *reader, struct error *error)
{
    const struct relation *table = reader->table;
    struct type row = {0};
    if (!read_parts(reader, COLUMNS_OF("$1::regclass"), (const char *[]){table->sql, NULL}, &row,
                    error))
        return NULL;
    if (row.part_count == table->column_count)
        return row.parts;
    table_types_fail_changed(table, error);
    return NULL;
}

struct type *table_types(struct database *database, const struct relation *table,
                         struct arena *arena, struct error *error)
{
    struct reader reader = {database, table, arena};
    return (database->sqlite ? read_sqlite_types : read_postgres_types)(&reader, error);
}
