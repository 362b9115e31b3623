/* At the start of a COMMIT, the log's file gets methods that hold back adjoining writes. Any other
 * use of the file sends them and puts its own methods back. SQLite syncs the log before it lets
 * anyone see a commit, so what is still held at the end belongs to a commit that failed. */
#include "store/file_log.h"

#include "base/units.h"

/* SQLite's own method takes less than 128 KiB at a time. */
enum { MOST_HELD = 124 * KIB };

static struct log_writer *writer_of(sqlite3_file *log)
{
    return CONTAINER_OF(log->pMethods, struct log_writer, methods);
}

static int send_held(sqlite3_file *log)
{
    struct log_writer *writer = writer_of(log);
    int size = (int)writer->held.size;
    buffer_clear(&writer->held);
    return size ? writer->real->xWrite(log, writer->held.data, size, writer->held_at) : SQLITE_OK;
}

static int write_later(sqlite3_file *log, const void *bytes, int size, sqlite3_int64 offset)
{
    struct log_writer *writer = writer_of(log);
    int64_t held = (int64_t)writer->held.size;
    bool joins = offset == writer->held_at + held && held + size <= MOST_HELD;
    int code = joins ? SQLITE_OK : send_held(log);
    if (code != SQLITE_OK)
        return code;
    if (!joins)
        writer->held_at = offset;
    buffer_append(&writer->held, slice_make(bytes, (size_t)size));
    return writer->held.failed ? SQLITE_IOERR_NOMEM : SQLITE_OK;
}

static int stop_holding(sqlite3_file *log)
{
    int code = send_held(log);
    log->pMethods = writer_of(log)->real;
    return code;
}

static int send_and_read(sqlite3_file *log, void *bytes, int size, sqlite3_int64 offset)
{
    int code = stop_holding(log);
    return code != SQLITE_OK ? code : log->pMethods->xRead(log, bytes, size, offset);
}

static int send_and_truncate(sqlite3_file *log, sqlite3_int64 size)
{
    int code = stop_holding(log);
    return code != SQLITE_OK ? code : log->pMethods->xTruncate(log, size);
}

static int send_and_sync(sqlite3_file *log, int flags)
{
    int code = stop_holding(log);
    return code != SQLITE_OK ? code : log->pMethods->xSync(log, flags);
}

static int send_and_measure(sqlite3_file *log, sqlite3_int64 *size)
{
    int code = stop_holding(log);
    return code != SQLITE_OK ? code : log->pMethods->xFileSize(log, size);
}

bool log_writer_commit(struct log_writer *writer, sqlite3_stmt *commit, struct error *error)
{
    sqlite3_file *log = NULL;
    sqlite3_file_control(sqlite3_db_handle(commit), "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    writer->real = log->pMethods;
    writer->methods = *writer->real;
    writer->methods.xWrite = write_later;
    writer->methods.xRead = send_and_read;
    writer->methods.xTruncate = send_and_truncate;
    writer->methods.xSync = send_and_sync;
    writer->methods.xFileSize = send_and_measure;

    log->pMethods = &writer->methods;
    bool committed = sqlite_run(commit, error);
    log->pMethods = writer->real;
    CHECK(!committed || !writer->held.size);
    buffer_clear(&writer->held);
    return committed;
}

void log_writer_free(struct log_writer *writer)
{
    buffer_free(&writer->held);
}
