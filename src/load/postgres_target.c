/* Loading into PostgreSQL. An empty table takes the winners straight from COPY. Otherwise they go
 * to the temporary table idem_input, one join narrows them to idem_changes, and the writes read
 * only that.
 *
 * In the SQL, `t` is the user's table and `s` a temporary one, whose columns are c0, c1 and so on.
 */
#include "db/postgres.h"
#include "load/postgres_copy.h"
#include "load/postgres_stage.h"

struct merge {
    struct target *target;
    const struct plan *plan;
    struct destination *destination;
    struct arena *arena;
    const char *table;
    bool is_marked; /* the rows carry deletes, row_key and version */
};

static const char *staged(const struct plan *plan, size_t position)
{
    return arena_format(plan->input->arena, "s.c%zu", position);
}

static const char *equality(const struct plan *plan, size_t position)
{
    return arena_format(plan->input->arena, "t.%s = s.c%zu", plan->columns[position].sql, position);
}

static const char *same_key(const struct merge *merge)
{
    return plan_join(merge->plan, merge->plan->key, equality, " AND ");
}

/* Some types, such as json and point, have no equality, and a collation may ignore case. */
static const char *difference(const struct plan *plan, size_t position)
{
    const struct plan_column *column = &plan->columns[position];
    const char *cast = column->type.kind == TYPE_OTHER  ? "::text COLLATE \"C\""
                       : column->type.kind == TYPE_TEXT ? " COLLATE \"C\""
                                                        : "";
    if (!plan_column_can_change(column))
        return NULL;
    return arena_format(plan->input->arena, "t.%s%s IS DISTINCT FROM s.c%zu%s", column->sql, cast,
                        position, cast);
}

static const char *assignment(const struct plan *plan, size_t position)
{
    const struct plan_column *column = &plan->columns[position];
    return plan_column_can_change(column)
               ? arena_format(plan->input->arena, "%s = s.c%zu", column->sql, position)
               : NULL;
}

/* An ordering column of text, read as what it holds. A cast alone would round nanoseconds. */
static const char *ordinal(const struct merge *merge, size_t index, const char *value)
{
    static const char *const unmarked[] = {
        [MARK_PLAIN] = "'', ''", [MARK_POINT] = "',', ''", [MARK_COMMA] = "',.', '.'"};
    const struct plan *plan = merge->plan;
    if (plan->columns[plan->order.items[index]].type.kind != TYPE_TEXT)
        return value;
    value = arena_format(merge->arena, "nullif(%s, '')", value);
    switch (merge->target->contest.kinds[index]) {
    case ORDER_NUMBER:
        return arena_format(merge->arena, "translate(%s, %s)::numeric", value,
                            unmarked[plan->settings->notation.decimal_mark]);
    case ORDER_INSTANT:
        /* As in the input, a time with no zone is in UTC, whatever the session's zone. */
        value = arena_format(merge->arena,
                             "(%s || CASE WHEN %s ~* '[0-9][t ][0-9].*([+-]|z|utc|gmt)' THEN '' "
                             "ELSE ' +00' END)",
                             value, value);
        return arena_format(
            merge->arena,
            "(extract(epoch FROM regexp_replace(%s, '(?<=:[0-9][0-9])[.,][0-9]+', '')::timestamptz)"
            "::numeric + coalesce(('0.' || substring(%s FROM ':[0-9][0-9][.,]([0-9]+)'))::numeric, "
            "0))",
            value, value);
    default:
        return arena_format(merge->arena, "(%s COLLATE \"C\")", value);
    }
}

/* Whether the staged row is at least as new as the table's. NULL is the oldest. */
static const char *is_current(const struct merge *merge)
{
    const struct plan *plan = merge->plan;
    const char *sql = "true";
    for (size_t i = load_replaces(plan->settings) ? 0 : plan->order.count; i-- > 0;) {
        size_t position = plan->order.items[i];
        const char *ours = ordinal(merge, i, staged(plan, position));
        const char *theirs =
            ordinal(merge, i, arena_format(merge->arena, "t.%s", plan->columns[position].sql));
        sql = arena_format(merge->arena,
                           "CASE WHEN %s IS NOT DISTINCT FROM %s THEN %s "
                           "ELSE coalesce(%s > %s, %s IS NULL) END",
                           ours, theirs, sql, ours, theirs, theirs);
    }
    return sql;
}

/* The writes of a load. Each is a statement that returns, for every row that it wrote, the ctid of
 * the staged row behind it or NULL. An absent one is NULL. */
struct writes {
    const char *deletion, *update, *insertion;
};

/* As one statement, so that a foreign key from the table to itself is checked after all three. They
 * run in the order in which they are counted, so that unique values are given up before they are
 * taken. */
static bool run_writes(const struct merge *merge, struct writes writes, struct error *error)
{
    const char *nothing = "SELECT NULL::tid WHERE false";
    const char *causes = merge->plan->key_is_declared ? "count(id)" : "count(DISTINCT id)";
    struct target *target = merge->target;
    PGconn *connection = merge->destination->database->postgres;
    PGresult *result = PQexec(
        connection,
        arena_format(
            merge->arena,
            "WITH idem_deletion (id) AS (%s), idem_update (id) AS (%s), idem_insertion AS (%s) "
            "SELECT (SELECT count(*) FROM idem_deletion), (SELECT %s FROM idem_deletion), "
            "(SELECT %s FROM idem_update), (SELECT count(*) FROM idem_insertion)",
            writes.deletion ? writes.deletion : nothing, writes.update ? writes.update : nothing,
            writes.insertion ? writes.insertion : nothing, causes, causes));
    if (!postgres_check(connection, result, error)) {
        postgres_explain(merge->plan, result, writes.update, error);
        PQclear(result);
        return error_prefix(error, "%s", merge->destination->table.label);
    }
    int64_t *totals[] = {&target->deleted, &target->deleting_rows, &target->updated,
                         &target->inserted};
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        int64_t count = 0;
        slice_to_integer(postgres_value(result, 0, (int)i), &count);
        *totals[i] += count;
    }
    PQclear(result);
    return true;
}

/* No rollback undoes nextval, so a dry run must not insert into such a table. */
static bool must_not_insert(const struct merge *merge)
{
    const struct relation *table = &merge->destination->table;
    for (size_t i = 0; merge->plan->settings->dry_run && i < table->column_count; i++)
        if (table->columns[i].numbered &&
            input_find(merge->plan->input, table->columns[i].name) == NO_COLUMN)
            return true;
    return false;
}

static const char *insertion(const struct merge *merge, const char *condition)
{
    struct positions all = plan_all(merge->plan);
    const char *select = arena_format(merge->arena, "SELECT %s FROM idem_changes s WHERE %s",
                                      plan_join(merge->plan, all, staged, ", "), condition);
    if (merge->target->only_counted_inserts)
        return select;
    return arena_format(merge->arena,
                        "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s RETURNING NULL",
                        merge->table, plan_names(merge->plan, all, ""), select);
}

/* With no key, rows pair up by their text and their number among rows with that text. */
static bool replace_rows(const struct merge *merge, struct error *error)
{
    struct positions all = plan_all(merge->plan);
    const char *numbered = "SELECT *, row_number() OVER (PARTITION BY content) AS copy FROM";
    struct writes writes = {
        .deletion = arena_format(merge->arena,
                                 "DELETE FROM %s t USING idem_changes s "
                                 "WHERE t.ctid = s.id AND t.tableoid = s.origin RETURNING NULL",
                                 merge->table),
        .insertion = insertion(merge, "s.id IS NULL"),
    };
    return destination_execute(
               merge->destination, error,
               "CREATE TEMP TABLE idem_changes ON COMMIT DROP AS SELECT t.origin, t.id, %s FROM "
               "(%s (SELECT t.tableoid AS origin, t.ctid AS id, ROW(%s)::text COLLATE \"C\" AS "
               "content"
               " FROM %s t WHERE %s) t) t FULL JOIN "
               "(%s (SELECT s.*, ROW(s.*)::text COLLATE \"C\" AS content FROM idem_input s) s) s "
               "ON t.content = s.content AND t.copy = s.copy WHERE t.copy IS NULL OR s.copy IS "
               "NULL;"
               "ANALYZE idem_changes (id)",
               plan_join(merge->plan, all, staged, ", "), numbered,
               plan_names(merge->plan, all, "t."), merge->table, target_scope(merge->target, "t."),
               numbered) &&
           run_writes(merge, writes, error);
}

/* With no unique index, the table may have a key more than once. */
static bool delete_spare_copies(const struct merge *merge, struct error *error)
{
    if (merge->plan->key_is_declared || !load_replaces(merge->plan->settings))
        return true;
    const char *sql = arena_format(
        merge->arena,
        "DELETE FROM %s WHERE (tableoid, ctid) IN (SELECT origin, id FROM (SELECT t.tableoid AS "
        "origin, t.ctid AS id, row_number() OVER (PARTITION BY s.ctid ORDER BY t.ctid) AS copy "
        "FROM %s t JOIN idem_input s ON %s) copies WHERE copy > 1) RETURNING NULL",
        merge->table, merge->table, same_key(merge));
    return run_writes(merge, (struct writes){.deletion = sql}, error);
}

static const char *keyed_deletion(const struct merge *merge)
{
    if (load_replaces(merge->plan->settings))
        return arena_format(merge->arena,
                            "DELETE FROM %s t WHERE %s AND NOT EXISTS "
                            "(SELECT FROM idem_input s WHERE %s) RETURNING NULL",
                            merge->table, target_scope(merge->target, "t."), same_key(merge));
    if (merge->plan->delete_source == NO_COLUMN)
        return NULL;
    return arena_format(merge->arena,
                        "DELETE FROM %s t USING idem_changes s WHERE s.deletes AND %s AND %s "
                        "RETURNING s.ctid",
                        merge->table, same_key(merge), is_current(merge));
}

static bool has_opaque_key(const struct plan *plan)
{
    for (size_t i = 0; i < plan->key.count; i++)
        if (plan->columns[plan->key.items[i]].type.kind == TYPE_OTHER)
            return true;
    return false;
}

/* The input was deduplicated by spelling where only the server knows the type. */
static bool check_spellings(const struct merge *merge, struct error *error)
{
    const struct plan *plan = merge->plan;
    const char *key = plan_join(merge->plan, plan->key, staged, ", ");
    const char *twice = NULL;
    if (!has_opaque_key(plan))
        return true;
    if (!database_text(merge->destination->database,
                       arena_format(merge->arena,
                                    "SELECT ROW(%s) FROM idem_input s GROUP BY %s "
                                    "HAVING count(*) > 1 LIMIT 1",
                                    key, key),
                       NULL, merge->arena, &twice, error))
        return false;
    return !twice ||
           error_set(error, "the input spells the key %s in two ways; spell it in one", twice);
}

/* Updates in the order of the key find their pages at hand, and a hash join would scatter them.
 * Replacing looks at every row of the table, for which a hash is best. */
static bool prefer_key_order(const struct merge *merge, struct error *error)
{
    return !merge->plan->key_is_declared || load_replaces(merge->plan->settings) ||
           destination_execute(merge->destination, error, "SET LOCAL enable_hashjoin = off");
}

static bool merge_by_key(const struct merge *merge, struct error *error)
{
    const struct plan *plan = merge->plan;
    const struct deletions *deletions = &merge->target->deletions;
    const char *differs = plan_join(merge->plan, plan_all(plan), difference, " OR ");
    const char *stays = merge->is_marked ? "NOT s.deletes" : "true";
    const char *is_new =
        arena_format(merge->arena, "t.%s IS NULL", plan->columns[plan->key.items[0]].sql);
    const char *inserts = arena_format(merge->arena, "s.is_new AND %s", stays);
    if (deletions->table)
        inserts = arena_format(merge->arena,
                               "%s AND NOT EXISTS (SELECT FROM %s d WHERE %s AND "
                               "d.row_key = s.row_key AND d.version >= s.version)",
                               inserts, deletions->table, deletions->scope);
    struct writes writes = {keyed_deletion(merge), NULL, insertion(merge, inserts)};
    if (plan->settings->mode != LOAD_INSERT && *differs)
        writes.update =
            arena_format(merge->arena,
                         "UPDATE %s t SET %s FROM idem_changes s WHERE NOT s.is_new AND %s "
                         "AND %s AND (%s) AND %s RETURNING s.ctid",
                         merge->table, plan_join(merge->plan, plan_all(plan), assignment, ", "),
                         stays, same_key(merge), differs, is_current(merge));

    return check_spellings(merge, error) && delete_spare_copies(merge, error) &&
           destination_execute(merge->destination, error,
                               "CREATE TEMP TABLE idem_changes ON COMMIT DROP AS SELECT %s s.*, "
                               "%s AS is_new FROM idem_input s LEFT JOIN %s t ON %s "
                               "WHERE %s OR NOT (%s) OR %s; ANALYZE idem_changes (is_new)",
                               plan->key_is_declared ? "" : "DISTINCT ON (s.ctid)", is_new,
                               merge->table, same_key(merge), is_new, stays,
                               writes.update ? differs : "false") &&
           prefer_key_order(merge, error) && run_writes(merge, writes, error) &&
           (!deletions->table ||
            destination_execute(merge->destination, error,
                                "%s row_key, version FROM idem_changes WHERE deletes %s",
                                deletions->insert, deletions->on_conflict));
}

/* Keeps other writers out, and lets readers in. A role that may only insert cannot ask for that. */
static bool lock_table(const struct merge *merge, bool *can_copy, struct error *error)
{
    struct database *database = merge->destination->database;
    const char *table[] = {merge->table, NULL};
    int64_t may_lock = 0;
    int64_t is_plain = 0;
    if (!database_integer(database,
                          "SELECT has_table_privilege($1, 'UPDATE, DELETE, TRUNCATE')::int", table,
                          &may_lock, error) ||
        !database_integer(database,
                          "SELECT (NOT relrowsecurity AND NOT relhasrules)::int FROM pg_class "
                          "WHERE oid = $1::regclass",
                          table, &is_plain, error) ||
        (may_lock &&
         !destination_execute(merge->destination, error,
                              "LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE", merge->table)) ||
        !destination_is_empty(merge->destination, can_copy, error))
        return error_prefix(error, "%s", merge->destination->table.label);
    *can_copy = *can_copy && is_plain && !merge->is_marked &&
                !merge->target->only_counted_inserts && !postgres_must_stage(merge->plan) &&
                (merge->plan->key_is_declared || !has_opaque_key(merge->plan));
    return true;
}

bool postgres_target_apply(struct target *target, struct error *error)
{
    const struct plan *plan = target->plan;
    struct destination *destination = target->destination;
    struct merge merge = {target,
                          plan,
                          destination,
                          destination->arena,
                          destination->table.sql,
                          plan->delete_source != NO_COLUMN || target->deletions.table};
    bool can_copy = false;
    target->only_counted_inserts = must_not_insert(&merge);
    if (!destination_hold_columns(destination, error) || !target_prepare_table(target, error) ||
        !lock_table(&merge, &can_copy, error))
        return false;
    bool ok;
    if (can_copy)
        ok = postgres_copy_winners(
            target,
            arena_format(merge.arena, "%s (%s)", merge.table, plan_names(plan, plan_all(plan), "")),
            destination->exists ? 0 : COPY_FROZEN, &target->inserted, error);
    else
        ok = postgres_stage(target, merge.is_marked, error) && target_count_rows(target, error) &&
             (plan->keying == KEY_ROW ? replace_rows : merge_by_key)(&merge, error);
    return ok && (destination->exists || plan->keying == KEY_ROW ||
                  destination_execute(destination, error, "ALTER TABLE %s ADD PRIMARY KEY (%s)",
                                      merge.table, plan_names(plan, plan->key, "")));
}
