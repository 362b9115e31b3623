#include "load/sqlite_table.h"

#include "db/sqlite.h"

enum { VALUES_IN_INSERT = 999, ROWS_FOR_LARGE_CACHE = 5000 };

void sqlite_bind_cell(sqlite3_stmt *statement, int parameter, const struct cell *cell)
{
    int code;
    if (cell->kind == CELL_INTEGER)
        code = sqlite3_bind_int64(statement, parameter, cell->integer);
    else if (cell->kind == CELL_REAL)
        code = sqlite3_bind_double(statement, parameter, cell->real);
    else if (cell->kind == CELL_NULL)
        code = sqlite3_bind_null(statement, parameter);
    else if (cell->kind == CELL_BLOB)
        code = sqlite_bind_blob(statement, parameter, cell->bytes);
    else
        code = sqlite_bind_text(statement, parameter, cell->bytes);
    if (code == SQLITE_NOMEM)
        check_out_of_memory();
    CHECK(code == SQLITE_OK);
}

static bool prepare(struct sqlite_table *table, struct buffer *sql, sqlite3_stmt **statement,
                    struct error *error)
{
    *statement = sqlite_prepare(table->db, buffer_text(sql), error);
    buffer_free(sql);
    return *statement || error_prefix(error, "%s", table->plan->destination->table.label);
}

static void append_parameters(struct buffer *sql, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_append_text(sql, i ? ", ?" : "(?");
    buffer_append_byte(sql, ')');
}

static bool choose_locator(struct sqlite_table *table, struct error *error)
{
    static const char *names[] = {"rowid", "_rowid_", "oid"};
    const struct relation *relation = &table->plan->destination->table;
    table->locator = relation->primary_key;
    for (size_t i = 0; relation->has_rowid && i < COUNT_OF(names); i++) {
        if (relation_column(relation, names[i]) == relation->column_count &&
            input_find(table->plan->input, names[i]) == NO_COLUMN) {
            table->locator = (struct name_list){&names[i], 1};
            break;
        }
    }
    return table->locator.count > 0 || !table->plan->destination->exists ||
           error_set(error, "%s has neither a rowid nor a primary key", relation->label);
}

static int compare_utf8(void *unused, int a_size, const void *a, int b_size, const void *b)
{
    (void)unused;
    return slice_compare(slice_make(a, (size_t)a_size), slice_make(b, (size_t)b_size));
}

bool sqlite_table_open(struct sqlite_table *table, const struct plan *plan, struct error *error)
{
    struct destination *destination = plan->destination;
    *table = (struct sqlite_table){plan, destination->database->sqlite};
    int64_t triggers = 0;
    int64_t rules = 0;
    const char *name[] = {destination->table.name, NULL};
    if (!choose_locator(table, error) ||
        !database_integer(destination->database,
                          "SELECT count(*) FROM sqlite_master "
                          "WHERE type = 'trigger' AND tbl_name = $1 COLLATE NOCASE",
                          name, &triggers, error) ||
        (triggers && !database_integer(destination->database,
                                       "SELECT lower(sql) GLOB '*on*[^a-z_]conflict[^a-z_]*' "
                                       "FROM sqlite_master WHERE type = 'table' AND name = $1",
                                       name, &rules, error)))
        return false;
    /* OR FAIL needs no journal for each statement, counts the rows before a bad one, and keeps the
     * table's ON CONFLICT rules from dropping rows and values. But it also overrides the OR IGNORE
     * of a trigger's own statements. */
    table->has_triggers = triggers;
    table->on_conflict = triggers && !rules ? "" : " OR FAIL";
    table->rows_in_insert =
        triggers ? 1 : MINIMUM(VALUES_IN_INSERT / plan->width, MOST_ROWS_IN_INSERT);
    table->rows_in_insert = MAXIMUM(table->rows_in_insert, 1);
    while (table->rowid < plan->width && !plan->columns[table->rowid].type.is_rowid)
        table->rowid++;
    table->cells =
        arena_array(destination->arena, plan->width + table->locator.count, sizeof(struct cell));
    return true;
}

void sqlite_table_close(struct sqlite_table *table)
{
    sqlite3_stmt *statements[] = {table->insert_one, table->insert_many, table->update,
                                  table->delete, table->scan};
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        sqlite3_finalize(statements[i]);
    buffer_free(&table->key);
    arena_free(&table->arena);
}

/* Reading */

/* The bytes of UTF-16 sort in another order than those of UTF-8, which the input is sorted by. */
static bool append_sort_columns(struct sqlite_table *table, struct buffer *out, struct error *error)
{
    const struct plan *plan = table->plan;
    int64_t is_utf16 = 0;
    if (!sqlite_query_integer(table->db, "SELECT length(CAST('a' AS BLOB)) - 1", &is_utf16, error))
        return false;
    if (is_utf16 && !table->scan &&
        sqlite3_create_collation(table->db, "idem_utf8", SQLITE_UTF8, NULL, compare_utf8) !=
            SQLITE_OK)
        return sqlite_fail(table->db, error);
    for (size_t i = 0; i < plan->key.count; i++) {
        const struct plan_column *column = &plan->columns[plan->key.items[i]];
        bool recollate = is_utf16 && !column->type.ignores_case && !column->type.ignores_padding;
        buffer_format(out, "%s%s%s", i ? ", " : "", column->sql,
                      recollate ? " COLLATE idem_utf8" : "");
    }
    return true;
}

bool sqlite_table_scan(struct sqlite_table *table, const char *scope, struct error *error)
{
    const struct plan *plan = table->plan;
    struct buffer key = {0};
    if (!append_sort_columns(table, &key, error))
        return false;
    struct buffer sql = {0};
    buffer_format(&sql, "SELECT %s, ", plan_names(plan, plan_all(plan), ""));
    sql_name_list(&sql, table->locator);
    buffer_format(&sql, " FROM %s WHERE ", plan->destination->table.sql);
    if (scope) {
        buffer_append_text(&sql, scope);
    } else {
        buffer_format(&sql, "(%s) >= ", buffer_text(&key));
        append_parameters(&sql, plan->key.count);
    }
    buffer_format(&sql, " ORDER BY %s", buffer_text(&key));
    buffer_free(&key);
    sqlite3_finalize(table->scan);
    table->can_seek = !scope;
    table->at_row = false;
    return prepare(table, &sql, &table->scan, error) && (!scope || sqlite_table_step(table, error));
}

static inline void read_cell(struct sqlite_table *table, size_t column)
{
    cell_from_sqlite(&table->cells[column], sqlite3_column_value(table->scan, (int)column));
}

bool sqlite_table_step(struct sqlite_table *table, struct error *error)
{
    const struct plan *plan = table->plan;
    int code = sqlite3_step(table->scan);
    table->at_row = code == SQLITE_ROW;
    if (!table->at_row)
        return sqlite_finish(table->scan, code, error);
    table->key.size = 0;
    for (size_t i = 0; i < plan->key.count; i++) {
        size_t position = plan->key.items[i];
        read_cell(table, position);
        sortable_append_key(&table->key, &table->cells[position], &plan->columns[position].type);
    }
    return true;
}

bool sqlite_table_seek(struct sqlite_table *table, const struct winner *winner, struct error *error)
{
    const struct plan *plan = table->plan;
    sqlite3_reset(table->scan);
    for (size_t i = 0; i < plan->key.count; i++) {
        const struct cell *cell = &winner->cells[plan->key.items[i]];
        int parameter = (int)i + 1;
        /* The scan outlives the winner's batch. */
        if (cell->kind == CELL_TEXT)
            sqlite3_bind_text64(table->scan, parameter, cell->bytes.data, cell->bytes.size,
                                SQLITE_TRANSIENT, SQLITE_UTF8);
        else if (cell->kind == CELL_BLOB)
            sqlite3_bind_blob64(table->scan, parameter, cell->bytes.data, cell->bytes.size,
                                SQLITE_TRANSIENT);
        else
            sqlite_bind_cell(table->scan, parameter, cell);
    }
    if (!sqlite_table_step(table, error))
        return false;
    /* With no index on the key, each seek would sort the table again. */
    table->can_seek = !sqlite3_stmt_status(table->scan, SQLITE_STMTSTATUS_SORT, false);
    return true;
}

void sqlite_table_read(struct sqlite_table *table)
{
    for (size_t i = 0; i < table->plan->width; i++)
        if (!table->plan->columns[i].in_key)
            read_cell(table, i);
}

static const struct cell *locate(struct sqlite_table *table)
{
    for (size_t i = 0; i < table->locator.count; i++)
        read_cell(table, table->plan->width + i);
    return table->cells + table->plan->width;
}

/* Writing */

/* Reading in order, and filling a new table, are fastest through a small cache. But each time that
 * changed pages overflow it, the journal is flushed. A small load would lose more than that in
 * filling a large one. */
static bool enlarge_cache(struct sqlite_table *table, struct error *error)
{
    const struct plan *plan = table->plan;
    table->has_written = true;
    return !plan->destination->exists ||
           destination_execute(plan->destination, error, "PRAGMA cache_size = -%d",
                               plan->input->rows < ROWS_FOR_LARGE_CACHE ? 2 << 10 : 32 << 10);
}

static bool run(struct sqlite_table *table, sqlite3_stmt *statement,
                const struct winner *const *rows, size_t count, struct error *error)
{
    if (!table->has_written && !enlarge_cache(table, error))
        return false;
    if (sqlite_run(statement, error))
        return true;
    int code = sqlite3_extended_errcode(table->db);
    /* After a value of the wrong type, SQLite does not count the rows before it. */
    bool is_mistyped = code == SQLITE_MISMATCH || code == SQLITE_CONSTRAINT_DATATYPE;
    if (count == 0 || (is_mistyped ? count > 1 : (code & 0xff) != SQLITE_CONSTRAINT))
        return error_prefix(error, "%s", table->plan->destination->database->label);
    if (code == SQLITE_CONSTRAINT_UNIQUE || code == SQLITE_CONSTRAINT_PRIMARYKEY)
        target_explain_clash(table->plan, statement == table->update, error);
    if (code == SQLITE_CONSTRAINT_NOTNULL)
        target_explain_null(error);
    size_t done = (size_t)sqlite3_changes(table->db);
    return input_fail_at(table->plan->input, rows[MINIMUM(done, count - 1)]->place, error);
}

static bool prepare_located(struct sqlite_table *table, struct buffer *sql,
                            sqlite3_stmt **statement, struct error *error)
{
    buffer_append_text(sql, " WHERE (");
    sql_name_list(sql, table->locator);
    buffer_append_text(sql, ") = ");
    append_parameters(sql, table->locator.count);
    return prepare(table, sql, statement, error);
}

static void bind_locator(struct sqlite_table *table, sqlite3_stmt *statement, int parameter,
                         const struct cell *locator)
{
    for (size_t i = 0; i < table->locator.count; i++)
        sqlite_bind_cell(statement, ++parameter, &locator[i]);
}

static bool update_row(struct sqlite_table *table, const struct cell *locator,
                       const struct winner *winner, struct error *error)
{
    const struct plan *plan = table->plan;
    int parameter = 0;
    if (!table->update) {
        struct buffer sql = {0};
        buffer_format(&sql, "UPDATE%s %s SET", table->on_conflict, plan->destination->table.sql);
        for (size_t i = 0, count = 0; i < plan->width; i++)
            if (plan_column_can_change(&plan->columns[i]))
                buffer_format(&sql, "%s %s = ?", count++ ? "," : "", plan->columns[i].sql);
        if (!prepare_located(table, &sql, &table->update, error))
            return false;
    }
    for (size_t i = 0; i < plan->width; i++)
        if (plan_column_can_change(&plan->columns[i]))
            sqlite_bind_cell(table->update, ++parameter, &winner->cells[i]);
    bind_locator(table, table->update, parameter, locator);
    return run(table, table->update, &winner, 1, error);
}

/* After each write the scan must find its place again, so updates are gathered. */
void sqlite_table_update(struct sqlite_table *table, const struct winner *winner)
{
    const struct cell *found = locate(table);
    struct cell *locator = arena_array(&table->arena, table->locator.count, sizeof *locator);
    for (size_t i = 0; i < table->locator.count; i++) {
        locator[i] = found[i];
        cell_keep(&locator[i], &table->arena);
    }
    *ARENA_PUSH(&table->arena, table->updates, table->update_count) =
        (struct pending_update){winner, locator};
}

static bool run_updates(struct sqlite_table *table, struct error *error)
{
    for (size_t i = 0; i < table->update_count; i++)
        if (!update_row(table, table->updates[i].locator, table->updates[i].winner, error))
            return false;
    table->updates = NULL;
    table->update_count = 0;
    arena_reset(&table->arena);
    return true;
}

static bool insert_rows(struct sqlite_table *table, sqlite3_stmt **statement,
                        const struct winner *const *rows, size_t count, struct error *error)
{
    const struct plan *plan = table->plan;
    if (!*statement) {
        struct buffer sql = {0};
        buffer_format(&sql, "INSERT%s INTO %s (%s) VALUES", table->on_conflict,
                      plan->destination->table.sql, plan_names(plan, plan_all(plan), ""));
        for (size_t i = 0; i < count; i++) {
            buffer_append_text(&sql, i ? ", " : " ");
            append_parameters(&sql, plan->width);
        }
        if (!prepare(table, &sql, statement, error))
            return false;
    }
    /* First, since a new row could get the rowid of one that a cascade has deleted. */
    if (!run_updates(table, error))
        return false;
    int parameter = 0;
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < plan->width; i++)
            sqlite_bind_cell(*statement, ++parameter, &rows[row]->cells[i]);
    return run(table, *statement, rows, count, error);
}

bool sqlite_table_insert(struct sqlite_table *table, const struct winner *winner,
                         struct error *error)
{
    if (table->rowid < table->plan->width && winner->cells[table->rowid].kind == CELL_NULL) {
        error_write(error,
                    "column \"%s\" is empty, and SQLite would put a number of its own there; fill "
                    "it, or leave the column out of the input",
                    table->plan->columns[table->rowid].name);
        return input_fail_at(table->plan->input, winner->place, error);
    }
    table->pending[table->pending_count++] = winner;
    if (table->pending_count < table->rows_in_insert)
        return true;
    table->pending_count = 0;
    return insert_rows(table, &table->insert_many, table->pending, table->rows_in_insert, error);
}

bool sqlite_table_flush(struct sqlite_table *table, struct error *error)
{
    for (size_t i = 0; i < table->pending_count; i++)
        if (!insert_rows(table, &table->insert_one, &table->pending[i], 1, error))
            return false;
    table->pending_count = 0;
    return run_updates(table, error);
}

bool sqlite_table_delete(struct sqlite_table *table, struct error *error)
{
    if (!table->delete) {
        struct buffer sql = {0};
        buffer_format(&sql, "DELETE FROM %s", table->plan->destination->table.sql);
        if (!prepare_located(table, &sql, &table->delete, error))
            return false;
    }
    bind_locator(table, table->delete, 0, locate(table));
    return run(table, table->delete, NULL, 0, error);
}
