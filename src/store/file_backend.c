/* The embedded store: rows in one SQLite file, which any number of processes may share.
 *
 * A batch starts in a read transaction, which needs neither the lock nor a sync, and answers
 * operations up to the first that must write. The rest run in one write transaction. If that
 * fails, as on a full disk, those that need no write are answered after all.
 *
 * No answer leaves until its transaction has committed to a file that still has its name. */
#include "store/backend.h"
#include "store/file_finder.h"
#include "store/file_format.h"

#include <stdlib.h>

enum {
    SCAN_STEP = 20000,
    PURGE_STEP = 512,
    /* A short-lived process purges as it writes, faster than it adds. */
    PURGE_PER_WRITE = 8,
    MOST_READ_PER_BATCH = 16 * MIB,
};

struct file_backend {
    struct backend backend;
    struct site site;
    struct tables tables;
    struct finder finder;
    int64_t max_size;
    int64_t wait;
    bool locked;
    bool full;             /* in the open write transaction */
    size_t read;           /* bytes of bodies, in this batch */
    struct buffer expired; /* of struct place */
};

static struct file_backend *file_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct file_backend, backend);
}

/* Transactions */

/* Call `end` even if this fails. */
static bool begin(struct file_backend *file, bool writing, struct error *error)
{
    file->locked = writing && site_lock(&file->site, file->wait, error);
    return file->locked == writing && tables_begin(&file->tables, writing, error) &&
           finder_begin(&file->finder, error);
}

static bool end(struct file_backend *file, bool succeeded, struct error *error)
{
    bool committed = succeeded && tables_commit(&file->tables, error);
    sqlite_rollback(file->tables.db);
    if (file->locked)
        site_unlock(&file->site);
    file->locked = false;
    finder_end(&file->finder, committed);
    return site_check(&file->site, error) && committed;
}

static bool remove_row(struct file_backend *file, const struct place *place, struct error *error)
{
    finder_forget(&file->finder, place);
    return tables_remove(&file->tables, place, error);
}

/* Purging */

static bool list_expired(struct file_backend *file, int64_t most, struct error *error)
{
    buffer_clear(&file->expired);
    for (enum table table = 0; table < TABLE_COUNT; table++)
        if (!tables_list(&file->tables, table, LIST_EXPIRED, most, place_collect, &file->expired,
                         error))
            return false;
    return true;
}

static size_t count_expired(const struct file_backend *file)
{
    return file->expired.size / sizeof(struct place);
}

static bool remove_expired(struct file_backend *file, int64_t most, struct error *error)
{
    bool removed = list_expired(file, most, error);
    const struct place *places = (const void *)file->expired.data;
    for (size_t i = 0; removed && i < count_expired(file); i++)
        removed = remove_row(file, &places[i], error);
    return removed;
}

static bool purge(struct backend *backend, bool *more, struct error *error)
{
    struct file_backend *file = file_of(backend);
    if (!end(file, begin(file, false, error) && list_expired(file, 1, error), error))
        return false;
    finder_sweep(&file->finder);
    if (!count_expired(file))
        return true;
    if (!end(file, begin(file, true, error) && remove_expired(file, PURGE_STEP, error), error))
        return false;
    *more = count_expired(file) >= PURGE_STEP;
    return true;
}

/* Operations */

/* What an operation has seen of its slot. */
struct sight {
    uint64_t tag;
    struct place own; /* id 0 if there is no row at the operation's address */
    bool may_write;
};

static bool look_in(struct file_backend *file, enum table table, struct row_op *op,
                    struct sight *sight, struct error *error)
{
    const struct place *places = NULL;
    size_t count = 0;
    if (!finder_search(&file->finder, table, &op->row.slot, sight->tag, &places, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        bool exists = false;
        if (!tables_read(&file->tables, &places[i], op, &exists, error))
            return false;
        if (!exists)
            finder_forget(&file->finder, &places[i]);
        if (!sight->own.id && row_op_own(op))
            sight->own = places[i];
    }
    return true;
}

static bool knows_every_row(const struct row_op *op)
{
    for (size_t i = 0; i < op->found_count; i++) {
        size_t at = 0;
        while (at < op->known_count && op->known[at] != op->found[i].stamp)
            at++;
        if (at == op->known_count)
            return false;
    }
    return true;
}

static bool look(struct file_backend *file, struct row_op *op, struct sight *sight,
                 struct error *error)
{
    *sight = (struct sight){.tag = tables_tag(&file->tables, &op->row.slot)};
    op->found_count = 0;
    op->now = file->tables.now;
    bool expects_row = op->verb == ROW_REPLACE || op->verb == ROW_DELETE;
    for (enum table table = 0; table < TABLE_COUNT && !sight->may_write; table++) {
        if (!look_in(file, table, op, sight, error))
            return false;
        sight->may_write = expects_row && sight->own.id && row_op_own(op)->stamp == op->expected;
    }
    if (op->verb == ROW_INSERT)
        sight->may_write = knows_every_row(op);
    file->read += row_op_own(op) ? row_op_own(op)->body.size : 0;
    return true;
}

static bool write_row(struct file_backend *file, struct row_op *op, const struct sight *sight,
                      struct error *error)
{
    op->found_count = 0;
    op->result = op->verb == ROW_INSERT && file->full ? ROW_FULL : ROW_APPLIED;
    if (op->result == ROW_FULL)
        return true;
    return (!sight->own.id || remove_row(file, &sight->own, error)) &&
           (op->verb == ROW_DELETE || finder_append(&file->finder, &op->row, sight->tag, error));
}

static bool check_room(struct file_backend *file, struct error *error)
{
    int64_t size = 0;
    bool measured = !file->max_size || tables_size(&file->tables, &size, error);
    file->full = size > file->max_size;
    return measured;
}

enum pass { READ_UNTIL_A_WRITE, WRITE, READ_THE_REST };

/* One transaction for the operations from *first on. Leaves there the first without an answer. */
static bool run_pass(struct file_backend *file, enum pass pass, struct row_op **first,
                     struct error *error)
{
    bool well = begin(file, pass == WRITE, error);
    if (well && pass == WRITE)
        well = (file->finder.resident || remove_expired(file, PURGE_PER_WRITE, error)) &&
               check_room(file, error);

    struct row_op *op = *first;
    for (; well && op; op = op->next) {
        if (op->patient && op->verb == ROW_INSERT && file->read > MOST_READ_PER_BATCH) {
            op->result = ROW_PUT_OFF;
            continue;
        }
        struct sight sight;
        well = look(file, op, &sight, error);
        if (!well || (sight.may_write && pass == READ_UNTIL_A_WRITE))
            break;
        if (!sight.may_write)
            op->result = ROW_FOUND;
        else if (pass == WRITE)
            well = write_row(file, op, &sight, error);
    }
    if (end(file, well, error)) {
        *first = op;
        return true;
    }
    for (op = *first; op; op = op->next)
        op->result = ROW_FAILED;
    return false;
}

/* An owner's write nearly always finds its row as it left it. */
static bool is_sure_to_write(const struct row_op *op)
{
    while (op && op->verb != ROW_REPLACE && op->verb != ROW_DELETE)
        op = op->next;
    return op != NULL;
}

static bool apply(struct backend *backend, struct row_op *first, struct error *error)
{
    struct file_backend *file = file_of(backend);
    file->read = 0;
    if (!is_sure_to_write(first) && !run_pass(file, READ_UNTIL_A_WRITE, &first, error))
        return false;
    if (!first || run_pass(file, WRITE, &first, error))
        return true;
    struct error ignored;
    file->read = 0; /* or the whole batch could be put off, and fail in the same way for ever */
    run_pass(file, READ_THE_REST, &first, &ignored);
    return false;
}

/* Scanning
 *
 * The log cannot start over while anyone reads from it. So a long scan goes in steps, and if others
 * have been writing, starts each step with the log folded into the file. A rewritten row moves to a
 * higher id or to the unsettled table, which comes last, so none is missed. */

static bool begin_with_empty_log(struct file_backend *file, struct error *error)
{
    bool locked = site_lock(&file->site, file->wait, error);
    if (locked)
        sqlite3_wal_checkpoint(file->tables.db, "main");
    bool begun = begin(file, false, error);
    if (locked)
        site_unlock(&file->site);
    return begun;
}

static bool scan(struct backend *backend, bool only_unsettled, store_visitor *visit, void *context,
                 struct error *error)
{
    struct file_backend *file = file_of(backend);
    struct tables *tables = &file->tables;
    struct walk walk = {visit, context};
    bool well = begin(file, false, error);
    for (enum table table = 0; well && !only_unsettled && table < TABLE_COUNT; table++)
        well = tables_check_whole(tables, table, error);
    for (int64_t first_next_id = tables->next_id; well && !only_unsettled;) {
        well = tables_scan(tables, TABLE_SETTLED, SCAN_STEP, &walk, error);
        if (!well || !walk.paused)
            break;
        if (!end(file, true, error))
            return false;
        well = tables->next_id == first_next_id ? begin(file, false, error)
                                                : begin_with_empty_log(file, error);
    }
    walk.last_id = 0;
    return end(file, well && tables_scan(tables, TABLE_UNSETTLED, INT64_MAX, &walk, error), error);
}

static bool measure(struct backend *backend, struct store_usage *usage, struct error *error)
{
    struct file_backend *file = file_of(backend);
    bool measured = begin(file, false, error) && tables_size(&file->tables, &usage->bytes, error);
    usage->rows = file->tables.rows[TABLE_UNSETTLED] + file->tables.rows[TABLE_SETTLED];
    return end(file, measured, error);
}

/* Opening and closing */

static void discard(struct file_backend *file)
{
    tables_close(&file->tables);
    if (file->locked)
        site_unlock(&file->site);
    site_close(&file->site);
    finder_free(&file->finder);
    buffer_free(&file->expired);
    free(file);
}

/* The last connection to close folds the log into the file. That is a write, and needs the lock. */
static void close_file(struct backend *backend)
{
    struct file_backend *file = file_of(backend);
    struct error ignored;
    file->locked = site_check(&file->site, &ignored) && site_lock(&file->site, SECOND, &ignored);
    sqlite3_db_config(file->tables.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !file->locked, NULL);
    discard(file);
}

static bool connect_to_file(struct file_backend *file, const struct store_settings *settings,
                            struct error *error)
{
    bool exists = false;
    if (!site_find(&file->site, settings->location, &exists, error))
        return false;
    if (!exists && settings->must_exist)
        return error_set(error, "there is no such file; name the store with --store or IDEM_STORE");
    if (!exists && !format_create(&file->site, file->wait, error))
        return false;
    sqlite3 *db = format_open(&file->site, file->wait, error);
    return db && tables_open(&file->tables, db, error) &&
           end(file, begin(file, false, error), error);
}

struct backend *file_backend_open(const struct store_settings *settings, struct error *error)
{
    static const struct backend_calls calls = {apply, scan, measure, purge, close_file};
    struct file_backend *file = calloc(1, sizeof *file);
    if (!file) {
        error_write(error, "out of memory");
        return NULL;
    }
    file->backend.calls = &calls;
    file->max_size = settings->max_size;
    /* A server has clients to answer. A command would rather wait than fail. */
    file->wait = (settings->resident ? 5 : 15) * SECOND;
    finder_init(&file->finder, &file->tables, settings->resident);
    if (connect_to_file(file, settings, error))
        return &file->backend;
    discard(file);
    return NULL;
}
