#include "load/target.h"

/* SQLite stores rows best in the key's own tree, unless they are long. */
enum { LONGEST_CLUSTERED_ROW = 600 };

static bool create_table(struct target *target, struct error *error)
{
    const struct plan *plan = target->plan;
    bool is_keyed = plan->keying != KEY_ROW;
    struct buffer sql = {0};
    buffer_format(&sql, "CREATE TABLE %s (", target->destination->table.sql);
    for (size_t i = 0; i < plan->width; i++) {
        const struct plan_column *column = &plan->columns[i];
        buffer_format(&sql, "%s\n  %s%s%s%s", i ? "," : "", column->sql,
                      *column->type.sql ? " " : "", column->type.sql,
                      is_keyed && column->in_key ? " NOT NULL" : "");
    }
    bool with_key = is_keyed && !target->destination->on_postgres;
    bool is_rowid =
        plan->key.count == 1 && plan->columns[plan->key.items[0]].type.kind == TYPE_INTEGER;
    bool is_short = target->stage->bytes <= plan->input->rows * LONGEST_CLUSTERED_ROW;
    if (with_key)
        buffer_format(&sql, ",\n  PRIMARY KEY (%s)", plan_names(plan, plan->key, ""));
    buffer_append_text(&sql, with_key && !is_rowid && is_short ? "\n) WITHOUT ROWID" : "\n)");
    bool ok = database_execute(target->destination->database, buffer_text(&sql), error);
    buffer_free(&sql);
    return ok || error_prefix(error, "cannot create %s", target->destination->table.label);
}

static bool add_column(struct target *target, const struct plan_column *column, struct error *error)
{
    struct destination *destination = target->destination;
    bool is_empty = true;
    if (column->in_key && target->plan->keying != KEY_ROW &&
        target->plan->settings->mode != LOAD_REPLACE &&
        !destination_is_empty(destination, &is_empty, error))
        return false;
    if (!is_empty)
        return error_set(error,
                         "the rows in %s have no key column \"%s\", so they would be loaded twice; "
                         "choose a key that they have, or use --mode replace",
                         destination->table.label, column->name);
    return destination_execute(destination, error, "ALTER TABLE %s ADD COLUMN %s %s",
                               destination->table.sql, column->sql, column->type.sql) ||
           error_prefix(error, "cannot add column \"%s\"", column->name);
}

/* Such rows would be taken for copies of one, and deleted from partitions that are to stay. */
static bool check_keys_span_partitions(struct target *target, struct error *error)
{
    const struct plan *plan = target->plan;
    if (plan->key_is_declared || !plan_crosses_partitions(plan))
        return true;
    const char *key = plan_names(plan, plan->key, "");
    const char *table = target->destination->table.sql;
    int64_t repeats = 0;
    return destination_ask(target->destination, &repeats, error,
                           "SELECT 1 FROM (SELECT %s FROM %s GROUP BY %s, %s) placed "
                           "GROUP BY %s HAVING count(*) > 1 AND (%s) IS NOT NULL LIMIT 1",
                           key, table, key, plan_names(plan, plan->partition, ""), key,
                           plan->columns[plan->key.items[0]].sql) &&
           (!repeats ||
            error_set(error, "%s has the same key in several partitions; add %s to --key",
                      target->destination->table.label, plan->settings->partition));
}

bool target_prepare_table(struct target *target, struct error *error)
{
    if (!target->destination->exists)
        return create_table(target, error);
    for (size_t i = 0; i < target->plan->width; i++)
        if (target->plan->columns[i].is_new &&
            !add_column(target, &target->plan->columns[i], error))
            return false;
    return check_keys_span_partitions(target, error);
}

const char *target_scope(const struct target *target, const char *prefix)
{
    const struct plan *plan = target->plan;
    if (plan->partition.count == 0)
        return "1 = 1";
    return arena_format(target->destination->arena, "(%s) IN (SELECT * FROM %s.idem_partitions)",
                        plan_names(plan, plan->partition, prefix),
                        target->destination->on_postgres ? "pg_temp" : "temp");
}

bool target_count_rows(struct target *target, struct error *error)
{
    return target->plan->settings->max_delete >= 1 ||
           destination_ask(target->destination, &target->rows_before, error,
                           "SELECT count(*) FROM %s WHERE %s", target->destination->table.sql,
                           target_scope(target, ""));
}

void target_explain_null(struct error *error)
{
    struct error cause = *error;
    error_write(error,
                "%s; fill that column in the input, or if it has none, pass --set COLUMN=VALUE",
                cause.message);
}

void target_explain_clash(const struct plan *plan, bool in_update, struct error *error)
{
    struct error cause = *error;
    if (!in_update)
        error_write(error,
                    "%s; another row has that value under a different key. Fix the input, or name "
                    "that column in --key",
                    cause.message);
    else
        error_write(error,
                    "%s; another row has that value. If rows swap or pass on such values, the "
                    "cause is that the database checks each row as it is written: %s",
                    cause.message,
                    plan->destination->on_postgres
                        ? "make the constraint DEFERRABLE, or first load them with unused values"
                        : "first load them with unused values, and then with the final ones");
}

bool target_check_whole(struct target *target, struct error *error)
{
    struct destination *destination = target->destination;
    if (!load_replaces(target->plan->settings) || target->deleted == 0 ||
        destination->table.foreign_key_count == 0 || target->only_counted_inserts)
        return true;
    int64_t rows = 0;
    int64_t wanted = target->plan->input->rows - target->contest.duplicates;
    return destination_ask(destination, &rows, error, "SELECT count(*) FROM %s WHERE %s",
                           destination->table.sql, target_scope(target, "")) &&
           (rows >= wanted ||
            error_set(error,
                      "%s would lack %s of the input's rows, as when they refer to rows that the "
                      "input lacks and a foreign key cascades; check that the input is whole",
                      destination->table.label, count_words(wanted - rows).text));
}
