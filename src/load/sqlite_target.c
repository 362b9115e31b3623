/* Loading into SQLite: a merge of the sorted winners with the table, read in the same order.
 *
 * Where the winners are sparse the scan seeks, so a small load costs little in a large table. Every
 * write lands at or behind the scan, which therefore never meets a row that the load has written.
 */
#include "db/sqlite.h"
#include "load/sqlite_table.h"

enum { STEPS_BEFORE_SEEK = 8 };

enum action { DELETES = 1, UPDATES = 2, INSERTS = 4 };

struct merge {
    struct target *target;
    const struct plan *plan;
    struct sqlite_table table;
    unsigned actions; /* of this pass */
    bool sweeps;      /* it deletes the rows that the input lacks */
    bool started;
    bool is_updated; /* some row with the current key */
    bool is_sparse;  /* the last key took a seek, so the next one likely will */
    sqlite3_stmt *remember, *recall;
    struct buffer theirs, ours; /* versions */
};

static bool delete_row(struct merge *merge, struct error *error)
{
    merge->target->deleted++;
    return sqlite_table_delete(&merge->table, error);
}

/* Brings the scan to the winner's key or past it. */
static bool reach(struct merge *merge, const struct winner *winner, bool *found,
                  struct error *error)
{
    struct sqlite_table *table = &merge->table;
    if (!merge->started && table->can_seek && !sqlite_table_seek(table, winner, error))
        return false;
    merge->started = true;
    int64_t patience = merge->is_sparse ? 1 : STEPS_BEFORE_SEEK;
    merge->is_sparse = false;
    for (int64_t steps = 0; table->at_row; steps++) {
        struct slice key = slice_make(table->key.data, table->key.size);
        *found = bulk_equal(key, winner->key);
        if (*found || slice_compare(key, winner->key) > 0)
            return true;
        if (merge->sweeps && !delete_row(merge, error))
            return false;
        bool seeks = table->can_seek && steps == patience;
        merge->is_sparse |= seeks;
        if (!(seeks ? sqlite_table_seek(table, winner, error) : sqlite_table_step(table, error)))
            return false;
    }
    return true;
}

static bool is_outdated(struct merge *merge, const struct winner *winner, bool *outdated,
                        struct error *error)
{
    const struct plan *plan = merge->plan;
    const struct cell *stored = merge->table.cells;
    *outdated = false;
    if (plan->order.count == 0 || load_replaces(plan->settings))
        return true;
    merge->theirs.size = merge->ours.size = 0;
    for (size_t i = 0; i < plan->order.count; i++) {
        size_t position = plan->order.items[i];
        enum order_kind theirs = plan_append_order(plan, position, stored, &merge->theirs);
        enum order_kind ours = plan_append_order(plan, position, winner->cells, &merge->ours);
        if (theirs == ORDER_INVALID || (theirs && ours && theirs != ours)) {
            order_fail(&plan->columns[position], &stored[position], error);
            error_write_prefix(error, "in the row that %s has for this key",
                               plan->destination->table.label);
            return input_fail_at(plan->input, winner->place, error);
        }
    }
    *outdated = slice_compare(buffer_slice(&merge->ours), buffer_slice(&merge->theirs)) < 0;
    return true;
}

static bool meet_row(struct merge *merge, const struct winner *winner, struct error *error)
{
    if (!(merge->actions & (winner->deletes ? DELETES : UPDATES)))
        return true;
    sqlite_table_read(&merge->table);
    if (!winner->deletes && cells_equal(winner->cells, merge->table.cells, merge->plan->width))
        return true;
    bool outdated;
    if (!is_outdated(merge, winner, &outdated, error))
        return false;
    if (!outdated && winner->deletes)
        return delete_row(merge, error);
    if (!outdated) {
        sqlite_table_update(&merge->table, winner);
        merge->is_updated = true;
    }
    return true;
}

/* With no unique index, the table may have the key more than once. */
static bool meet_key(struct merge *merge, const struct winner *winner, struct error *error)
{
    struct sqlite_table *table = &merge->table;
    int64_t deleted = merge->target->deleted;
    for (bool is_first = true, more = true; more; is_first = false) {
        bool is_spare = !is_first && load_replaces(merge->plan->settings);
        if (!(is_spare ? delete_row(merge, error) : meet_row(merge, winner, error)) ||
            !sqlite_table_step(table, error))
            return false;
        more = merge->plan->keying != KEY_ROW && table->at_row &&
               bulk_equal(slice_make(table->key.data, table->key.size), winner->key);
    }
    merge->target->deleting_rows += winner->deletes && merge->target->deleted > deleted;
    merge->target->updated += merge->is_updated;
    merge->is_updated = false;
    return !table->has_triggers || sqlite_table_flush(table, error);
}

static void bind_deletion(struct merge *merge, sqlite3_stmt *statement, const struct winner *winner)
{
    merge->ours.size = 0;
    plan_append_version(merge->plan, winner->cells, &merge->ours);
    struct slice version = buffer_slice(&merge->ours);
    sqlite_bind_cell(statement, 1, &(struct cell){CELL_BLOB, .bytes = winner->key});
    sqlite_bind_cell(statement, 2, &(struct cell){CELL_BLOB, .bytes = version});
}

static bool insert_unless_deleted(struct merge *merge, const struct winner *winner,
                                  struct error *error)
{
    int64_t was_deleted = 0;
    if (merge->recall) {
        bind_deletion(merge, merge->recall, winner);
        if (!sqlite_run_integer(merge->recall, &was_deleted, error))
            return false;
    }
    merge->target->inserted += !was_deleted;
    return was_deleted || sqlite_table_insert(&merge->table, winner, error);
}

static bool apply(struct merge *merge, const struct winner *winner, struct error *error)
{
    bool found = false;
    if (!reach(merge, winner, &found, error))
        return false;
    if (winner->deletes && merge->remember && (merge->actions & DELETES)) {
        bind_deletion(merge, merge->remember, winner);
        if (!sqlite_run(merge->remember, error))
            return false;
    }
    if (found)
        return meet_key(merge, winner, error);
    return winner->deletes || !(merge->actions & INSERTS) ||
           insert_unless_deleted(merge, winner, error);
}

static bool run_pass(struct merge *merge, unsigned actions, struct error *error)
{
    struct target *target = merge->target;
    struct sqlite_table *table = &merge->table;
    merge->actions = actions;
    merge->sweeps = (actions & DELETES) && load_replaces(merge->plan->settings);
    merge->started = false;
    bool is_scoped = merge->sweeps || merge->plan->keying == KEY_ROW;
    if (target->destination->exists &&
        !sqlite_table_scan(table, is_scoped ? target_scope(target, "") : NULL, error))
        return false;
    struct winners *winners = winners_start(target->stage, error);
    if (!winners)
        return false;
    bool ok = true;
    for (struct winner_batch batch; ok && winners_next(winners, &batch);) {
        for (size_t i = 0; ok && i < batch.count; i++)
            ok = apply(merge, &batch.rows[i], error);
        ok = ok && sqlite_table_flush(table, error);
        new_file_write_back(&target->destination->new_file);
    }
    ok = winners_finish(winners, ok, &target->contest, error);
    while (ok && merge->sweeps && table->at_row)
        ok = delete_row(merge, error) && sqlite_table_step(table, error);
    return ok;
}

/* Whether a unique value could pass from one row to another, which must first give it up. */
static bool has_other_unique_key(const struct plan *plan)
{
    const struct relation *table = &plan->destination->table;
    size_t count = 0;
    for (size_t i = 0; i <= table->unique_key_count; i++) {
        struct name_list key = relation_key(table, i);
        bool is_written = false;
        for (size_t j = 0; j < key.count; j++)
            is_written |= input_find(plan->input, key.items[j]) != NO_COLUMN;
        count += is_written;
    }
    return count > (plan->key_is_declared && plan->keying == KEY_COLUMNS);
}

/* SQLite cascades at once, so rows must leave a parent in the same table before it goes. What the
 * cascade takes is counted too. */
static bool run_deletions_last(struct merge *merge, struct error *error)
{
    struct target *target = merge->target;
    const char *table = target->destination->table.sql;
    int64_t before = 0;
    int64_t after = 0;
    if (!run_pass(merge, UPDATES, error) || !run_pass(merge, INSERTS, error) ||
        !destination_ask(target->destination, &before, error, "SELECT count(*) FROM %s", table))
        return false;
    int64_t spares = target->deleted;
    bool ok = run_pass(merge, DELETES, error) &&
              destination_ask(target->destination, &after, error, "SELECT count(*) FROM %s", table);
    target->deleted = spares + before - after;
    return ok;
}

static bool run_passes(struct merge *merge, struct error *error)
{
    const struct plan *plan = merge->plan;
    if (plan->settings->mode == LOAD_INSERT)
        return run_pass(merge, INSERTS, error);
    bool deletes = load_replaces(plan->settings) || plan->delete_source != NO_COLUMN;
    int64_t cascades = 0;
    if (deletes && plan->destination->table.foreign_key_count > 0 &&
        !database_integer(plan->destination->database,
                          "SELECT count(*) FROM pragma_foreign_key_list($1) WHERE \"table\" = $1 "
                          "COLLATE NOCASE AND on_delete = 'CASCADE'",
                          (const char *[]){plan->destination->table.name, NULL}, &cascades, error))
        return false;
    if (cascades)
        return run_deletions_last(merge, error);
    bool in_order = has_other_unique_key(plan);
    if (!in_order && !plan_crosses_partitions(plan))
        return run_pass(merge, DELETES | UPDATES | INSERTS, error);
    return (!deletes || run_pass(merge, DELETES, error)) &&
           (!in_order || run_pass(merge, UPDATES, error)) &&
           run_pass(merge, in_order ? INSERTS : UPDATES | INSERTS, error);
}

static bool write_partitions(struct target *target, struct error *error)
{
    const struct plan *plan = target->plan;
    size_t width = plan->partition.count;
    if (width == 0)
        return true;
    const char *names = plan_names(plan, plan->partition, "");
    if (!destination_execute(target->destination, error, "CREATE TEMP TABLE idem_partitions (%s)",
                             names))
        return false;
    struct buffer sql = {0};
    for (size_t i = 0; i < width; i++)
        buffer_append_text(&sql, i ? ", ?" : "INSERT INTO temp.idem_partitions SELECT ?");
    sqlite3_stmt *insert =
        sqlite_prepare(target->destination->database->sqlite, buffer_text(&sql), error);
    buffer_free(&sql);
    bool ok = insert != NULL;
    for (size_t row = 0; ok && row < target->stage->partition_count; row++) {
        for (size_t i = 0; i < width; i++)
            sqlite_bind_cell(insert, (int)i + 1, &target->stage->partitions[row * width + i]);
        ok = sqlite_run(insert, error);
    }
    sqlite3_finalize(insert);
    return ok;
}

static bool prepare_deletions(struct merge *merge, struct error *error)
{
    const struct deletions *deletions = &merge->target->deletions;
    struct arena *arena = merge->target->destination->arena;
    if (!deletions->table)
        return true;
    merge->remember = sqlite_prepare(
        merge->table.db,
        arena_format(arena, "%s ?1, ?2 WHERE 1 %s", deletions->insert, deletions->on_conflict),
        error);
    if (merge->remember)
        merge->recall = sqlite_prepare(
            merge->table.db,
            arena_format(arena, "SELECT 1 FROM %s WHERE %s AND row_key = ?1 AND version >= ?2",
                         deletions->table, deletions->scope),
            error);
    return merge->recall != NULL;
}

bool sqlite_target_apply(struct target *target, struct error *error)
{
    struct merge merge = {target, target->plan};
    bool ok = target_prepare_table(target, error) && write_partitions(target, error) &&
              target_count_rows(target, error) &&
              sqlite_table_open(&merge.table, target->plan, error) &&
              prepare_deletions(&merge, error) && run_passes(&merge, error);
    sqlite_table_close(&merge.table);
    sqlite3_finalize(merge.remember);
    sqlite3_finalize(merge.recall);
    buffer_free(&merge.ours);
    buffer_free(&merge.theirs);
    return ok;
}
