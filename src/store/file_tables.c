#include "store/file_tables.h"

#include "base/clock.h"
#include "store/backend.h"
#include "store/file_format.h"
#include "store/tag_index.h"

/* A statement with a form for each table has two numbers: add the table to the first. */
enum statement {
    BEGIN_READING,
    BEGIN_WRITING,
    COMMIT,
    READ_SUMMARY,
    WRITE_SUMMARY,
    MARK_FAMILY,
    FIND_FAMILY,
    COUNT_PAGES,
    COUNT_FREE_PAGES,
    APPEND,
    REMOVE = APPEND + TABLE_COUNT,
    READ = REMOVE + TABLE_COUNT,
    SCAN = READ + TABLE_COUNT,
    COUNT_ROWS = SCAN + TABLE_COUNT,
    FIRST_LISTING = COUNT_ROWS + TABLE_COUNT,
    END_OF_STATEMENTS = FIRST_LISTING + (LIST_EXPIRED + 1) * TABLE_COUNT,
};
_Static_assert((int)END_OF_STATEMENTS == STATEMENT_COUNT, "the header has the count");
_Static_assert(TAG_SHARDS == 256, "LIST_SHARD has the mask");

enum column { TAG, EXPIRES_AT, WRITTEN_AT, STAMP, SLOT, CALLER, HEAD, BODY, ID, INDEXED };

// clang-format off
#define ROW_COLUMNS "tag, expires_at, written_at, stamp, slot, caller, head"
#define EACH_TABLE(before, after) before "unsettled" after, before "settled" after
#define LIST_PLACES(condition) EACH_TABLE("SELECT id, tag, expires_at FROM ", condition)

static const char *const sql_of[STATEMENT_COUNT] = {
    [BEGIN_READING] = "BEGIN",
    [BEGIN_WRITING] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [READ_SUMMARY] = "SELECT salt, next_id, unsettled_rows, settled_rows FROM summary",
    [WRITE_SUMMARY] = "UPDATE summary SET next_id = ?, unsettled_rows = ?, settled_rows = ?",
    [MARK_FAMILY] = "INSERT OR IGNORE INTO unindexed_families VALUES (?)",
    [FIND_FAMILY] = "SELECT 1 FROM unindexed_families WHERE family = ?",
    [COUNT_PAGES] = "PRAGMA page_count",
    [COUNT_FREE_PAGES] = "PRAGMA freelist_count",
    [APPEND] = EACH_TABLE("INSERT OR FAIL INTO ",
        " (" ROW_COLUMNS ", body, id, indexed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
    [REMOVE] = EACH_TABLE("DELETE FROM ", " WHERE id = ?"),
    [READ] = EACH_TABLE("SELECT " ROW_COLUMNS ", CASE caller WHEN ?2 THEN body END FROM ",
        " WHERE id = ?1"),
    [SCAN] = EACH_TABLE("SELECT " ROW_COLUMNS ", NULL, id FROM ",
        " WHERE id > ? AND +expires_at > ? ORDER BY id"),
    [COUNT_ROWS] = EACH_TABLE("SELECT count(*) FROM ", ""),
    [FIRST_LISTING] = LIST_PLACES(""),
    LIST_PLACES(" WHERE tag & 255 = ?"),
    LIST_PLACES(" WHERE id >= ?"),
    LIST_PLACES(" WHERE indexed AND tag = ?"),
    LIST_PLACES(" WHERE expires_at <= ?2 AND expires_at < 1 << 52 LIMIT ?1"),
};
// clang-format on

static bool damaged(const char *sign, struct error *error)
{
    return error_set(error, "it is damaged (%s); restore it from a backup", sign);
}

bool tables_open(struct tables *tables, sqlite3 *db, struct error *error)
{
    *tables = (struct tables){.db = db};
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        tables->statements[i] = sqlite_prepare(db, sql_of[i], error);
        if (!tables->statements[i])
            return false;
    }
    return true;
}

void tables_close(struct tables *tables)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(tables->statements[i]);
    sqlite3_close(tables->db);
    log_writer_free(&tables->log);
}

/* The statement, with its first parameter bound. */
static sqlite3_stmt *statement_with(struct tables *tables, size_t number, int64_t value)
{
    sqlite3_bind_int64(tables->statements[number], 1, value);
    return tables->statements[number];
}

static bool read_summary(struct tables *tables, sqlite3_stmt *summary, struct error *error)
{
    struct slice salt = sqlite_column(summary, 0);
    tables->next_id = sqlite3_column_int64(summary, 1);
    tables->rows[TABLE_UNSETTLED] = sqlite3_column_int64(summary, 2);
    tables->rows[TABLE_SETTLED] = sqlite3_column_int64(summary, 3);
    if (salt.size != SALT_SIZE || tables->next_id < 1 || tables->next_id > FOREVER)
        return damaged("its summary makes no sense", error);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        if (tables->rows[i] < 0 || tables->rows[i] >= tables->next_id)
            return damaged("its summary makes no sense", error);
    if (!tables->committed_id)
        memcpy(tables->salt, salt.data, SALT_SIZE);
    if (tables->next_id < tables->committed_id || memcmp(tables->salt, salt.data, SALT_SIZE) != 0)
        return error_set(error, "it was overwritten while in use, and may have lost keys; stop "
                                "everything that uses it, and start again");
    tables->committed_id = tables->next_id;
    return true;
}

bool tables_begin(struct tables *tables, bool writing, struct error *error)
{
    if (!sqlite_run(tables->statements[writing ? BEGIN_WRITING : BEGIN_READING], error))
        return false;
    sqlite3_stmt *summary = tables->statements[READ_SUMMARY];
    int code = sqlite3_step(summary);
    bool sound = code == SQLITE_ROW ? read_summary(tables, summary, error)
                                    : damaged("it has no summary", error);
    tables->now = clock_wall();
    tables->changed = false;
    return sqlite_finish(summary, code, error) && sound;
}

static bool write_summary(struct tables *tables, struct error *error)
{
    sqlite3_stmt *summary = statement_with(tables, WRITE_SUMMARY, tables->next_id);
    sqlite3_bind_int64(summary, 2, tables->rows[TABLE_UNSETTLED]);
    sqlite3_bind_int64(summary, 3, tables->rows[TABLE_SETTLED]);
    return sqlite_run(summary, error);
}

bool tables_commit(struct tables *tables, struct error *error)
{
    if ((tables->changed && !write_summary(tables, error)) ||
        !log_writer_commit(&tables->log, tables->statements[COMMIT], error))
        return false;
    tables->committed_id = tables->next_id;
    return true;
}

uint64_t tables_tag(const struct tables *tables, const struct digest *slot)
{
    struct hash hash;
    hash_begin(&hash);
    hash_bytes(&hash, slice_make(tables->salt, SALT_SIZE));
    hash_bytes(&hash, digest_slice(slot));
    struct digest digest = hash_end(&hash);
    uint64_t tag = 0;
    for (size_t i = 0; i < TAG_BITS / 8; i++)
        tag = tag << 8 | digest.bytes[i];
    return tag;
}

bool tables_append(struct tables *tables, const struct row *row, uint64_t tag, bool indexed,
                   struct place *place, struct error *error)
{
    *place = (struct place){
        .table = row->unsettled ? TABLE_UNSETTLED : TABLE_SETTLED,
        .id = tables->next_id++,
        .tag = tag,
        .expires_at = MINIMUM(tables->now + row->keep, FOREVER),
    };
    sqlite3_stmt *append = statement_with(tables, APPEND + place->table, (int64_t)tag);
    sqlite3_bind_int64(append, 1 + EXPIRES_AT, place->expires_at);
    sqlite3_bind_int64(append, 1 + WRITTEN_AT, tables->now);
    sqlite3_bind_int64(append, 1 + STAMP, (int64_t)row->stamp);
    sqlite_bind_blob(append, 1 + SLOT, digest_slice(&row->slot));
    sqlite_bind_blob(append, 1 + CALLER, digest_slice(&row->caller));
    sqlite3_bind_int64(append, 1 + ID, place->id);
    sqlite3_bind_int(append, 1 + INDEXED, indexed);
    if (sqlite_bind_blob(append, 1 + HEAD, row->head) != SQLITE_OK ||
        sqlite_bind_blob(append, 1 + BODY, row->body) != SQLITE_OK)
        return sqlite_fail(tables->db, error);
    tables->rows[place->table]++;
    tables->changed = true;
    return sqlite_run(append, error);
}

bool tables_remove(struct tables *tables, const struct place *place, struct error *error)
{
    if (!sqlite_run(statement_with(tables, REMOVE + place->table, place->id), error))
        return false;
    tables->rows[place->table] -= sqlite3_changes(tables->db);
    tables->changed = true;
    return true;
}

/* The row points into the statement. */
static bool read_columns(sqlite3_stmt *from, enum table table, struct row *row, struct error *error)
{
    int64_t expires_at = sqlite3_column_int64(from, EXPIRES_AT);
    struct slice slot = sqlite_column(from, SLOT), caller = sqlite_column(from, CALLER);
    *row = (struct row){
        .stamp = (uint64_t)sqlite3_column_int64(from, STAMP),
        .unsettled = table == TABLE_UNSETTLED,
        .written_at = sqlite3_column_int64(from, WRITTEN_AT),
        .head = sqlite_column(from, HEAD),
        .body = sqlite_column(from, BODY),
    };
    if (slot.size != sizeof row->slot || caller.size != sizeof row->caller || row->written_at < 0 ||
        row->written_at > expires_at || expires_at > FOREVER)
        return damaged("a row makes no sense", error);
    memcpy(&row->slot, slot.data, slot.size);
    memcpy(&row->caller, caller.data, caller.size);
    row->keep = expires_at == FOREVER ? FOREVER : expires_at - row->written_at;
    return true;
}

static bool take_row(const struct tables *tables, sqlite3_stmt *from, enum table table,
                     struct row_op *op, struct error *error)
{
    struct row row;
    if (!read_columns(from, table, &row, error))
        return false;
    if (!digest_equal(&row.slot, &op->row.slot))
        return tables_tag(tables, &row.slot) == (uint64_t)sqlite3_column_int64(from, TAG) ||
               damaged("a row does not match its tag", error);
    return row.written_at + row.keep <= tables->now || backend_add_found(op, &row) ||
           error_set(error, "out of memory");
}

bool tables_read(struct tables *tables, const struct place *place, struct row_op *op, bool *exists,
                 struct error *error)
{
    sqlite3_stmt *read = statement_with(tables, READ + place->table, place->id);
    sqlite_bind_blob(read, 2, digest_slice(&op->row.caller));
    int code = sqlite3_step(read);
    *exists = code == SQLITE_ROW;
    bool taken = !*exists || take_row(tables, read, place->table, op, error);
    return sqlite_finish(read, code, error) && taken;
}

bool tables_has(struct tables *tables, const struct place *place, bool *exists, struct error *error)
{
    sqlite3_stmt *read = statement_with(tables, READ + place->table, place->id);
    sqlite3_bind_null(read, 2);
    int code = sqlite3_step(read);
    *exists = code == SQLITE_ROW;
    return sqlite_finish(read, code, error);
}

bool tables_scan(struct tables *tables, enum table table, int64_t most, struct walk *walk,
                 struct error *error)
{
    sqlite3_stmt *scan = statement_with(tables, SCAN + table, walk->last_id);
    sqlite3_bind_int64(scan, 2, tables->now);
    bool sound = true;
    int code = SQLITE_DONE;
    for (; sound && !walk->stopped && most && (code = sqlite3_step(scan)) == SQLITE_ROW; most--) {
        struct row row;
        walk->last_id = sqlite3_column_int64(scan, ID);
        sound = read_columns(scan, table, &row, error);
        walk->stopped = sound && !walk->visit(walk->context, &row, tables->now);
    }
    walk->paused = !most && !walk->stopped;
    return sqlite_finish(scan, code, error) && sound;
}

static bool check_count(const struct tables *tables, enum table table, int64_t count,
                        struct error *error)
{
    return count == tables->rows[table] || damaged("the number of its rows is wrong", error);
}

bool tables_check_whole(struct tables *tables, enum table table, struct error *error)
{
    int64_t count = 0;
    return sqlite_run_integer(tables->statements[COUNT_ROWS + table], &count, error) &&
           check_count(tables, table, count, error);
}

bool place_collect(void *context, const struct place *place, struct error *error)
{
    struct buffer *places = context;
    buffer_append(places, slice_make(place, sizeof *place));
    return !places->failed || error_set(error, "out of memory");
}

bool tables_list(struct tables *tables, enum table table, enum listing listing, int64_t value,
                 place_visitor *visit, void *context, struct error *error)
{
    sqlite3_stmt *list = tables->statements[FIRST_LISTING + listing * TABLE_COUNT + table];
    if (listing != LIST_ALL)
        sqlite3_bind_int64(list, 1, value);
    if (listing == LIST_EXPIRED)
        sqlite3_bind_int64(list, 2, tables->now);
    bool visited = true;
    int code = SQLITE_DONE;
    int64_t count = 0;
    for (; visited && (code = sqlite3_step(list)) == SQLITE_ROW; count++) {
        struct place place = {table, sqlite3_column_int64(list, 0),
                              (uint64_t)sqlite3_column_int64(list, 1),
                              sqlite3_column_int64(list, 2)};
        visited = place.id > 0 && place.id < tables->next_id
                      ? visit(context, &place, error)
                      : damaged("a row has an impossible id", error);
    }
    if (!sqlite_finish(list, code, error) || !visited)
        return false;
    if (listing == LIST_SHARD)
        return tables_check_whole(tables, table, error);
    return listing != LIST_ALL || check_count(tables, table, count, error);
}

bool tables_mark_family(struct tables *tables, int64_t family, struct error *error)
{
    return sqlite_run(statement_with(tables, MARK_FAMILY, family), error);
}

bool tables_is_family_marked(struct tables *tables, int64_t family, bool *marked,
                             struct error *error)
{
    int64_t found = 0;
    bool asked = sqlite_run_integer(statement_with(tables, FIND_FAMILY, family), &found, error);
    *marked = found != 0;
    return asked;
}

bool tables_size(struct tables *tables, int64_t *bytes, struct error *error)
{
    int64_t pages = 0, free_pages = 0;
    bool counted = sqlite_run_integer(tables->statements[COUNT_PAGES], &pages, error) &&
                   sqlite_run_integer(tables->statements[COUNT_FREE_PAGES], &free_pages, error);
    *bytes = (pages - free_pages) * FORMAT_PAGE_SIZE;
    return counted;
}
