#include "table/catalog.h"

/* Each dialect answers the same questions in the same shape. $1 names the relation. */
struct dialect {
    const char *relations;    /* schema, name, kind, is visible, has a rowid, is strict */
    const char *columns;      /* name, type, default, not null, computed, numbered */
    const char *keys;         /* key's id, column, is primary */
    const char *foreign_keys; /* key's id, column, parent, parent's column */
};

static const struct dialect sqlite_dialect = {
    .relations = "SELECT NULL, name, type, 1, type = 'table' AND NOT wr, strict"
                 " FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow'"
                 " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name",
    .columns = "SELECT name, type, dflt_value, \"notnull\", hidden > 1, pk = 1 AND NOT EXISTS"
               " (SELECT 1 FROM pragma_index_list($1) WHERE origin = 'pk')"
               " FROM pragma_table_xinfo($1) WHERE hidden <> 1 ORDER BY cid",
    .keys = "SELECT -1, name, 1, pk FROM pragma_table_info($1) WHERE pk > 0 UNION ALL"
            " SELECT l.seq, i.name, 0, i.seqno"
            " FROM pragma_index_list($1) l, pragma_index_info(l.name) i"
            " WHERE l.\"unique\" AND NOT l.partial AND l.origin <> 'pk' AND NOT EXISTS"
            " (SELECT 1 FROM pragma_index_info(l.name) WHERE name IS NULL) ORDER BY 1, 4",
    .foreign_keys =
        "SELECT id, \"from\", '\"' || replace(\"table\", '\"', '\"\"') || '\"', coalesce(\"to\","
        " (SELECT name FROM pragma_table_info(f.\"table\") WHERE pk = f.seq + 1), 'rowid')"
        " FROM pragma_foreign_key_list($1) f ORDER BY id, seq",
};

static const struct dialect postgres_dialect = {
    .relations =
        "SELECT nspname, relname, CASE relkind WHEN 'v' THEN 'view' ELSE relkind::text END,"
        " pg_table_is_visible(c.oid)::int, 0, 0"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE relkind IN ('r', 'p', 'v', 'm') AND NOT relispartition"
        " AND nspname !~ '^pg_' AND nspname <> 'information_schema'"
        " AND NOT (relkind = 'v' AND EXISTS (SELECT FROM pg_depend WHERE objid = c.oid"
        " AND classid = 'pg_class'::regclass AND deptype = 'e')) ORDER BY 4 DESC, 1, 2",
    .columns = "SELECT attname, format_type(atttypid, atttypmod), pg_get_expr(adbin, adrelid),"
               " attnotnull::int, (attgenerated <> '')::int, (attidentity <> '' OR"
               " coalesce(pg_get_expr(adbin, adrelid), '') LIKE 'nextval(%')::int"
               " FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum"
               " WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    .keys = "SELECT indexrelid::int8, attname, indisprimary::int"
            " FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY k(number, place), pg_attribute"
            " WHERE indrelid = $1::regclass AND indisunique AND indisvalid AND indpred IS NULL"
            " AND indexprs IS NULL AND place <= indnkeyatts AND attrelid = indrelid"
            " AND attnum = number ORDER BY 1, place",
    .foreign_keys =
        "SELECT c.oid::int8, a.attname, confrelid::regclass::text, b.attname FROM pg_constraint c,"
        " unnest(conkey, confkey) WITH ORDINALITY k(child, parent, place),"
        " pg_attribute a, pg_attribute b"
        " WHERE conrelid = $1::regclass AND contype = 'f' AND conparentid = 0"
        " AND a.attrelid = conrelid AND a.attnum = child"
        " AND b.attrelid = confrelid AND b.attnum = parent ORDER BY 1, place",
};

static const struct dialect *dialect_of(const struct database *database)
{
    return database->sqlite ? &sqlite_dialect : &postgres_dialect;
}

static struct relation make_relation(const char *schema, const char *name, bool is_visible,
                                     struct arena *arena)
{
    struct relation relation = {.schema = schema, .name = name, .label = name};
    relation.sql = sql_quoted(arena, name);
    if (!schema)
        return relation;
    if (strpbrk(name, ".\""))
        relation.label = relation.sql;
    if (!is_visible)
        relation.label = arena_format(arena, "%s.%s",
                                      strpbrk(schema, ".\"") ? sql_quoted(arena, schema) : schema,
                                      relation.label);
    relation.sql = arena_format(arena, "%s.%s", sql_quoted(arena, schema), relation.sql);
    return relation;
}

/* Takes one part of a dotted name, quoted or bare, and the dot after it. */
static const char *take_part(const char **text, struct arena *arena)
{
    char *part = arena_array(arena, strlen(*text) + 1, 1);
    bool quoted = **text == '"';
    const char *at = *text + quoted;
    for (char *end = part; *at && (quoted || *at != '.'); at++) {
        if (quoted && *at == '"' && at[1] != '"') {
            quoted = false;
            continue;
        }
        at += quoted && *at == '"';
        *end++ = *at;
    }
    *text = at + (*at == '.');
    return part;
}

struct relation relation_named(const struct database *database, const char *name,
                               struct arena *arena)
{
    CHECK(name);
    if (database->sqlite) {
        if (slice_starts_with_fold(slice_of(name), "main."))
            name += strlen("main.");
        name = *name == '"' ? take_part(&name, arena) : arena_text(arena, slice_of(name));
        return make_relation(NULL, name, true, arena);
    }
    const char *first = take_part(&name, arena);
    return *name ? make_relation(first, take_part(&name, arena), false, arena)
                 : make_relation(NULL, first, true, arena);
}

bool catalog_list(struct database *database, struct arena *arena, struct catalog *catalog,
                  struct error *error)
{
    *catalog = (struct catalog){0};
    struct query *query = query_start(database, dialect_of(database)->relations, NULL, error);
    if (!query)
        return false;
    for (const struct cell *row; (row = query_next(query));) {
        struct relation *relation = ARENA_PUSH(arena, catalog->relations, catalog->count);
        *relation = make_relation(cell_text(&row[0], arena), cell_text(&row[1], arena),
                                  row[3].integer, arena);
        relation->is_visible = row[3].integer;
        relation->has_rowid = row[4].integer;
        relation->is_strict = row[5].integer;
        relation->is_materialized = slice_is(row[2].bytes, "m");
        relation->is_view = relation->is_materialized || slice_is(row[2].bytes, "view");
    }
    return query_finish(query, error);
}

struct relation *catalog_match(const struct catalog *catalog, const struct relation *wanted)
{
    bool (*const tests[])(struct slice, struct slice) = {slice_equal, slice_equal_fold};
    for (size_t test = 0; test < COUNT_OF(tests); test++) {
        for (size_t i = 0; i < catalog->count; i++) {
            struct relation *relation = &catalog->relations[i];
            if (tests[test](slice_of(relation->name), slice_of(wanted->name)) &&
                (wanted->schema ? tests[test](slice_of(relation->schema), slice_of(wanted->schema))
                                : relation->is_visible))
                return relation;
        }
    }
    return NULL;
}

bool catalog_find(struct database *database, const char *name, struct arena *arena,
                  struct relation **relation, struct error *error)
{
    struct catalog catalog;
    if (!catalog_list(database, arena, &catalog, error))
        return false;
    struct relation wanted = relation_named(database, name, arena);
    *relation = catalog_match(&catalog, &wanted);
    return !*relation || catalog_describe(database, *relation, arena, error);
}

void name_list_add(struct name_list *list, const char *name, struct arena *arena)
{
    *ARENA_PUSH(arena, list->items, list->count) = name;
}

static void take_column(struct relation *relation, const struct cell *row, bool is_new,
                        struct arena *arena)
{
    (void)is_new;
    *ARENA_PUSH(arena, relation->columns, relation->column_count) = (struct column){
        .name = cell_text(&row[0], arena),
        .type = cell_text(&row[1], arena),
        .fallback = cell_text(&row[2], arena),
        .not_null = row[3].integer,
        .computed = row[4].integer,
        .numbered = row[5].integer,
    };
}

static void take_key(struct relation *relation, const struct cell *row, bool is_new,
                     struct arena *arena)
{
    bool is_primary = row[2].integer;
    if (is_new && !is_primary)
        (void)ARENA_PUSH(arena, relation->unique_keys, relation->unique_key_count);
    name_list_add(is_primary ? &relation->primary_key
                             : &relation->unique_keys[relation->unique_key_count - 1],
                  cell_text(&row[1], arena), arena);
}

static void take_foreign_key(struct relation *relation, const struct cell *row, bool is_new,
                             struct arena *arena)
{
    if (is_new)
        (void)ARENA_PUSH(arena, relation->foreign_keys, relation->foreign_key_count);
    struct foreign_key *key = &relation->foreign_keys[relation->foreign_key_count - 1];
    key->parent = cell_text(&row[2], arena);
    name_list_add(&key->columns, cell_text(&row[1], arena), arena);
    name_list_add(&key->parent_columns, cell_text(&row[3], arena), arena);
}

/* `is_new` tells `take` that the id in the first cell differs from the row before. */
static bool ask(struct database *database, const char *sql, struct relation *relation,
                void (*take)(struct relation *, const struct cell *, bool is_new, struct arena *),
                struct arena *arena, struct error *error)
{
    const char *parameters[] = {database->sqlite ? relation->name : relation->sql, NULL};
    struct query *query = query_start(database, sql, parameters, error);
    if (!query)
        return false;
    int64_t last = INT64_MIN;
    for (const struct cell *row; (row = query_next(query));) {
        int64_t id = row[0].kind == CELL_INTEGER ? row[0].integer : 0;
        take(relation, row, id != last, arena);
        last = id;
    }
    return query_finish(query, error);
}

bool catalog_describe(struct database *database, struct relation *relation, struct arena *arena,
                      struct error *error)
{
    if (relation->columns)
        return true;
    const struct dialect *dialect = dialect_of(database);
    bool ok = ask(database, dialect->columns, relation, take_column, arena, error) &&
              ask(database, dialect->keys, relation, take_key, arena, error) &&
              ask(database, dialect->foreign_keys, relation, take_foreign_key, arena, error);
    return ok || error_prefix(error, "cannot describe %s", relation->label);
}

size_t relation_column(const struct relation *relation, const char *name)
{
    size_t found = relation->column_count;
    for (size_t i = 0; i < relation->column_count; i++) {
        if (strcmp(relation->columns[i].name, name) == 0)
            return i;
        if (found == relation->column_count &&
            slice_is_fold(slice_of(relation->columns[i].name), name))
            found = i;
    }
    return found;
}

struct name_list name_list_parse(struct slice text, struct arena *arena)
{
    struct name_list list = {0};
    while (text.size)
        name_list_add(&list, arena_text(arena, slice_trim(slice_cut(&text, ','))), arena);
    return list;
}

void sql_name_list(struct buffer *out, struct name_list names)
{
    for (size_t i = 0; i < names.count; i++) {
        buffer_append_text(out, i ? ", " : "");
        sql_identifier(out, slice_of(names.items[i]));
    }
}
