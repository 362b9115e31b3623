#include "store/file_format.h"

#include <fcntl.h>
#include <unistd.h>

#define FORMAT 1

/* Rows are never updated, and each new one has a higher id, so both tables only grow at the end.
 * Claims come and go in the small one, and leave no holes among the results in the large one. */
// clang-format off
#define ROW_TABLE(name) \
    "CREATE TABLE " name " (id INTEGER PRIMARY KEY, tag INTEGER, indexed INTEGER," \
    " expires_at INTEGER, written_at INTEGER, stamp INTEGER, slot BLOB, caller BLOB," \
    " head BLOB, body BLOB);" \
    "CREATE INDEX " name "_by_tag ON " name " (tag) WHERE indexed;"

static const char schema[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL;"
    "PRAGMA page_size = " TEXT_OF(FORMAT_PAGE_SIZE) ";"
    "BEGIN;"
    "PRAGMA application_id = " TEXT_OF(FORMAT_APPLICATION_ID) ";"
    "PRAGMA user_version = " TEXT_OF(FORMAT) ";"
    "CREATE TABLE summary (salt BLOB, next_id INTEGER, unsettled_rows INTEGER,"
    " settled_rows INTEGER);"
    "INSERT INTO summary VALUES (randomblob(16), 1, 0, 0);"
    "CREATE TABLE unindexed_families (family INTEGER PRIMARY KEY);"
    ROW_TABLE("unsettled")
    ROW_TABLE("settled")
    "CREATE INDEX unsettled_by_expiry ON unsettled (expires_at) WHERE expires_at < 1 << 52;"
    "CREATE INDEX settled_by_expiry ON settled (expires_at, tag);"
    "COMMIT;"
    "PRAGMA journal_mode = WAL;";

/* journal_size_limit gives back the log's space after a long reader has made it grow. */
static const char connection_settings[] =
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -16384;"
    "PRAGMA journal_size_limit = 33554432; PRAGMA temp_store = MEMORY;";
// clang-format on

static bool write_draft(const char *path, struct error *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_errno(error, "cannot create it");
    close(descriptor);
    sqlite3 *db = sqlite_open(path, SQLITE_OPEN_READWRITE, 0, error);
    bool written = db && sqlite_exec(db, schema, error);
    sqlite3_close(db);
    return written || error_prefix(error, "cannot create it");
}

static bool create_if_missing(const struct site *site, struct error *error)
{
    if (access(site->path, F_OK) == 0)
        return true;
    struct site_path log = site_beside(site, "-wal");
    if (access(log.text, F_OK) == 0)
        return error_set(error,
                         "it is missing, but its log %s is there; restore the store, or delete "
                         "the log to forget every key",
                         log.text);
    struct site_path draft = site_beside(site, "-new");
    unlink(draft.text);
    bool created = write_draft(draft.text, error) && site_install(site, draft.text, error);
    if (!created)
        unlink(draft.text);
    return created;
}

bool format_create(struct site *site, int64_t wait, struct error *error)
{
    if (!site_lock(site, wait, error))
        return false;
    bool created = create_if_missing(site, error);
    site_unlock(site);
    return created;
}

static int64_t big_endian_at(const unsigned char *bytes)
{
    return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static bool check_version(int64_t version, struct error *error)
{
    return version == FORMAT ||
           error_set(error, "it has format %lld, and this idem reads format %d; upgrade idem",
                     (long long)version, FORMAT);
}

/* Reads the bytes directly: even a query would recover the log of another program's database. */
static bool check_header(sqlite3 *db, struct error *error)
{
    enum { VERSION_AT = 60, APPLICATION_AT = 68 };
    unsigned char header[100];
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    int code = file->pMethods->xRead(file, header, sizeof header, 0);
    if ((code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ) ||
        file->pMethods->xFileSize(file, &size) != SQLITE_OK)
        return error_errno(error, "cannot read it");
    if (size == 0)
        return error_set(error, "the file is empty, so its keys may have been lost; restore it, "
                                "or delete it and idem will make a new store");
    if (big_endian_at(header + APPLICATION_AT) != FORMAT_APPLICATION_ID)
        return error_set(error, "the file is not an idem store, or is damaged; restore it, or "
                                "choose another path");
    if (sqlite3_db_readonly(db, "main"))
        return error_set(error, "this user may not write to it");
    return check_version(big_endian_at(header + VERSION_AT), error);
}

/* A process that died between writing a commit and syncing it leaves one that recovery shows. */
static bool sync_log(sqlite3 *db, struct error *error)
{
    sqlite3_file *log = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (!log || !log->pMethods)
        return error_set(error, "its file system cannot hold a write-ahead log");
    return (log->pMethods->xFileSize(log, &size) == SQLITE_OK &&
            (size == 0 || log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) == SQLITE_OK)) ||
           error_errno(error, "cannot sync its log");
}

static bool start_using(sqlite3 *db, struct error *error)
{
    int64_t version = 0;
    /* A backup made by VACUUM INTO has no log. */
    return sqlite_query_integer(db, "PRAGMA user_version", &version, error) &&
           check_version(version, error) && sqlite_exec(db, connection_settings, error) &&
           sqlite_exec(db, "PRAGMA journal_mode = WAL; PRAGMA user_version", error) &&
           sync_log(db, error);
}

sqlite3 *format_open(struct site *site, int64_t wait, struct error *error)
{
    sqlite3 *db = sqlite_open(site->path, SQLITE_OPEN_READWRITE, wait, error);
    if (!db)
        return NULL;
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (check_header(db, error) && start_using(db, error) && site_remember(site, error))
        return db;
    sqlite3_close(db);
    return NULL;
}
