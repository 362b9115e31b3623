#include "load/destination.h"

#include "base/hash.h"
#include "db/location.h"
#include "db/postgres.h"
#include "db/sqlite.h"
#include "load/name.h"
#include "load/table_types.h"
#include "store/file_format.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

bool destination_execute(struct destination *destination, struct error *error, const char *format,
                         ...)
{
    struct buffer sql = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&sql, format, arguments);
    va_end(arguments);
    bool ok = database_execute(destination->database, buffer_text(&sql), error);
    buffer_free(&sql);
    return ok;
}

bool destination_ask(struct destination *destination, int64_t *answer, struct error *error,
                     const char *format, ...)
{
    struct buffer sql = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&sql, format, arguments);
    va_end(arguments);
    bool ok = database_integer(destination->database, buffer_text(&sql), NULL, answer, error);
    buffer_free(&sql);
    return ok;
}

bool destination_is_empty(struct destination *destination, bool *is_empty, struct error *error)
{
    int64_t any = 0;
    bool ok =
        !destination->exists || destination_ask(destination, &any, error,
                                                "SELECT 1 FROM %s LIMIT 1", destination->table.sql);
    *is_empty = !any;
    return ok;
}

static bool read_table(struct destination *destination, struct error *error)
{
    struct database *database = destination->database;
    const char *name = destination->settings->table;
    struct relation *found;
    if (!catalog_find(database, name, destination->arena, &found, error))
        return error_prefix(error, "%s", database->label);
    destination->exists = found != NULL;
    destination->table = found ? *found : relation_named(database, name, destination->arena);
    if (!found)
        return !destination->on_postgres ||
               strlen(destination->table.name) <= LONGEST_POSTGRES_NAME ||
               error_set(error, "--table: PostgreSQL would cut the name short; keep it to %d bytes",
                         LONGEST_POSTGRES_NAME);
    if (found->is_view)
        return error_set(error, "%s is a view; load into the table behind it", found->label);
    destination->types = table_types(database, found, destination->arena, error);
    return destination->types != NULL;
}

/* Leaves `value` alone on PostgreSQL. */
static bool read_pragma(struct destination *destination, const char *name, int64_t *value,
                        struct error *error)
{
    return destination->on_postgres ||
           destination_ask(destination, value, error, "PRAGMA %s", name) ||
           error_prefix(error, "%s", destination->database->label);
}

/* SQLite can tell that nobody has written since the last look, which spares a small load much. */
static bool describe(struct destination *destination, struct error *error)
{
    int64_t last = destination->version;
    if (!read_pragma(destination, "data_version", &destination->version, error))
        return false;
    return (last && last == destination->version) || read_table(destination, error);
}

static bool connect_to(struct destination *destination, enum database_access access,
                       struct error *error)
{
    destination->database = database_open(destination->settings->into, access, error);
    if (destination->database && destination->database->sqlite)
        sqlite3_busy_timeout(destination->database->sqlite,
                             (int)MINIMUM(destination->settings->wait, INT_MAX));
    return destination->database != NULL;
}

/* To a draft, or with no name to a temporary file. Nobody else sees either, and a failure discards
 * it whole, so it needs neither locks nor a journal. */
static bool connect_privately(struct destination *destination, const char *name,
                              struct error *error)
{
    struct database *database = must(calloc(1, sizeof *database));
    destination->database = database;
    database->label = must(strdup(destination->settings->into));
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
    if (sqlite3_open_v2(name, &database->sqlite, flags, "unix-none") != SQLITE_OK)
        return database_fail(database, error);
    return database_execute(database, "PRAGMA journal_mode = OFF", error);
}

static bool explain_wait(const struct destination *destination, struct error *error)
{
    return error_set(error,
                     "%s was still locked after %s, by another load or program; try again, "
                     "or raise --wait",
                     location_name(destination->settings->into).text,
                     duration_words(destination->settings->wait).text);
}

/* Adds what to do to SQLite's own words, and gives false. */
static bool explain(const struct destination *destination, struct error *error)
{
    if (destination->on_postgres)
        return false;
    if (strstr(error->message, sqlite3_errstr(SQLITE_BUSY)))
        return explain_wait(destination, error);
    return strstr(error->message, sqlite3_errstr(SQLITE_NOTADB)) &&
           error_set(error,
                     "%s is not a SQLite database; --into names the database, and files to load "
                     "take no option",
                     destination->settings->into);
}

static bool check_not_store(struct destination *destination, struct error *error)
{
    int64_t application = 0;
    if (!read_pragma(destination, "application_id", &application, error))
        return false;
    return application != FORMAT_APPLICATION_ID ||
           error_set(error, "%s is idem's store of keys; give --into a database of your own",
                     destination->database->label);
}

bool destination_open(struct destination *destination, struct error *error)
{
    const char *into = destination->settings->into;
    if (!database_check_location(into, error))
        return false;
    destination->on_postgres = database_is_postgres(into);
    destination->table.label = destination->settings->table;
    if (!destination->on_postgres && access(into, F_OK) != 0 && errno == ENOENT)
        return true;
    return (connect_to(destination, DATABASE_WRITE, error) &&
            destination_execute(destination, error, "BEGIN") && describe(destination, error) &&
            check_not_store(destination, error) &&
            destination_execute(destination, error, "COMMIT")) ||
           explain(destination, error);
}

static bool connect_to_new_file(struct destination *destination, struct error *error)
{
    const struct load_settings *settings = destination->settings;
    struct new_file *file = &destination->new_file;
    if (settings->dry_run)
        return connect_privately(destination, "", error);
    enum new_file_claim claim =
        new_file_claim(file, settings->into, settings->wait, destination->arena, error);
    if (claim == NEW_FILE_DRAFTED)
        return connect_privately(destination, file->draft, error);
    if (claim == NEW_FILE_TAKEN)
        return connect_to(destination, DATABASE_CREATE, error);
    return claim == NEW_FILE_BUSY && explain_wait(destination, error);
}

static bool begin_sqlite(struct destination *destination, struct error *error)
{
    /* A rollback journal commits by being unlinked, which only EXTRA makes durable. The page size
     * applies to a new file alone. */
    return database_execute(destination->database,
                            "PRAGMA page_size = 8192; PRAGMA synchronous = EXTRA;"
                            "PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
                            "PRAGMA threads = 1; PRAGMA cache_size = -256;"
                            "BEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON",
                            error) ||
           error_prefix(error, "%s", destination->database->label);
}

static bool begin_postgres(struct destination *destination, struct error *error)
{
    /* The server reads some dates itself, such as those in an array. */
    static const char *const styles[] = {
        [DATE_YEAR_FIRST] = "YMD", [DATE_DAY_FIRST] = "DMY", [DATE_MONTH_FIRST] = "MDY"};
    /* The lock goes by the bare name, so that it also covers a table that does not exist yet. */
    struct digest name =
        hash_of(slice_of(name_fold(slice_of(destination->table.name), destination->arena)));
    int32_t number;
    memcpy(&number, name.bytes, sizeof number);
    PGconn *connection = destination->database->postgres;
    PGresult *result =
        PQexec(connection,
               arena_format(destination->arena,
                            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = %d;"
                            "SET LOCAL default_statistics_target = 10; SET LOCAL jit = off;"
                            "SELECT set_config('synchronous_commit', 'on', true)"
                            " WHERE current_setting('synchronous_commit') = 'off';"
                            "SET LOCAL DateStyle = 'ISO, %s'; SET CONSTRAINTS ALL DEFERRED;"
                            "SELECT pg_advisory_xact_lock(hashtext('idem load'), (%d)::int)",
                            (int)MINIMUM(MAXIMUM(destination->settings->wait, 1), INT_MAX),
                            styles[destination->settings->notation.date_order], (int)number));
    bool ok = postgres_state_is(result, "55P03") ? explain_wait(destination, error)
                                                 : postgres_check(connection, result, error);
    PQclear(result);
    return ok;
}

bool destination_take_turn(struct destination *destination, struct error *error)
{
    if (!destination->database && !connect_to_new_file(destination, error))
        return false;
    destination->has_turn =
        (destination->on_postgres ? begin_postgres : begin_sqlite)(destination, error) &&
        describe(destination, error);
    return destination->has_turn || explain(destination, error);
}

static bool same_columns(const struct relation *a, const struct relation *b)
{
    bool same = a->column_count == b->column_count;
    for (size_t i = 0; same && i < a->column_count; i++)
        same = strcmp(a->columns[i].name, b->columns[i].name) == 0 &&
               strcmp(a->columns[i].type, b->columns[i].type) == 0;
    return same;
}

bool destination_hold_columns(struct destination *destination, struct error *error)
{
    const struct relation *table = &destination->table;
    struct relation now = {table->schema, table->name, table->label, table->sql};
    if (!destination->exists)
        return true;
    /* Any reading keeps ALTER TABLE out, and needs fewer rights than LOCK. */
    if (!destination_execute(destination, error, "SELECT FROM %s LIMIT 0", table->sql))
        return error_prefix(error, "%s", table->label);
    return catalog_describe(destination->database, &now, destination->arena, error) &&
           (same_columns(table, &now) || table_types_fail_changed(table, error));
}

static bool check_deferred(struct destination *destination, struct error *error)
{
    if (destination->on_postgres)
        return database_execute(destination->database, "SET CONSTRAINTS ALL IMMEDIATE", error);
    int broken = 0;
    int highest = 0;
    sqlite3_db_status(destination->database->sqlite, SQLITE_DBSTATUS_DEFERRED_FKS, &broken,
                      &highest, false);
    return !broken || error_set(error,
                                "the load would break a foreign key to or from %s; load the parent "
                                "rows first, and keep those that other rows refer to",
                                destination->table.label);
}

static void disconnect(struct destination *destination)
{
    database_close(destination->database);
    destination->database = NULL;
}

bool destination_commit(struct destination *destination, struct error *error)
{
    if (!check_deferred(destination, error))
        return false;
    if (destination->settings->dry_run)
        return true;
    if (database_execute(destination->database, "COMMIT", error)) {
        disconnect(destination);
        return !destination->new_file.draft || new_file_install(&destination->new_file, error);
    }
    if (destination->on_postgres && PQstatus(destination->database->postgres) == CONNECTION_BAD)
        return error_prefix(error, "the load may or may not have been committed; run it again");
    error_write_prefix(error, "%s: cannot commit", destination->database->label);
    return explain(destination, error);
}

void destination_close(struct destination *destination)
{
    disconnect(destination);
    new_file_discard(&destination->new_file);
}
