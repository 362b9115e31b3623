#include "table/database.h"

#include "db/postgres.h"

#include <stdio.h>
#include <stdlib.h>

/* PostgreSQL's fixed numbers for its built-in types. */
enum {
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_NUMERIC = 1700,
};

struct query {
    struct database *database;
    size_t width;
    struct cell *cells;
    bool ended;
    bool failed;
    struct error failure;

    sqlite3_stmt *statement;

    PGresult *first; /* kept for the columns' names and types */
    PGresult *current;
    bool started;
};

static bool start_sqlite(struct query *query, const char *sql, const char *const *parameters,
                         struct error *error)
{
    sqlite3 *handle = query->database->sqlite;
    const char *rest;
    if (sqlite3_prepare_v2(handle, sql, -1, &query->statement, &rest) != SQLITE_OK)
        return database_fail(query->database, error);
    if (!query->statement)
        return error_set(error, "the query is empty");
    sqlite3_stmt *second = NULL;
    bool alone = sqlite3_prepare_v2(handle, rest, -1, &second, NULL) == SQLITE_OK && !second;
    sqlite3_finalize(second);
    if (!alone)
        return error_set(error, "the query holds more than one statement");
    for (int i = 0; parameters && parameters[i]; i++) {
        char name[16];
        snprintf(name, sizeof name, "$%d", i + 1);
        int position = sqlite3_bind_parameter_index(query->statement, name);
        if (position && sqlite3_bind_text(query->statement, position, parameters[i], -1,
                                          SQLITE_TRANSIENT) != SQLITE_OK)
            return database_fail(query->database, error);
    }
    query->width = (size_t)sqlite3_column_count(query->statement);
    return true;
}

/* The next row's result, or the closing one, or NULL after a failure. */
static PGresult *receive(struct query *query)
{
    PGresult *result = PQgetResult(query->database->postgres);
    ExecStatusType status = PQresultStatus(result);
    query->ended = status != PGRES_SINGLE_TUPLE;
    if (status == PGRES_SINGLE_TUPLE || status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK)
        return result;
    query->failed = true;
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
        error_write(&query->failure, "COPY is not a query");
    else
        postgres_check(query->database->postgres, result, &query->failure);
    PQclear(result);
    return NULL;
}

static bool start_postgres(struct query *query, const char *sql, const char *const *parameters,
                           struct error *error)
{
    PGconn *handle = query->database->postgres;
    int count = 0;
    while (parameters && parameters[count])
        count++;
    if (!PQsendQueryParams(handle, sql, count, NULL, parameters, NULL, NULL, 0))
        return database_fail(query->database, error);
    PQsetSingleRowMode(handle);
    query->first = query->current = receive(query);
    if (!query->first) {
        *error = query->failure;
        return false;
    }
    query->width = (size_t)PQnfields(query->first);
    return true;
}

struct query *query_start(struct database *database, const char *sql, const char *const *parameters,
                          struct error *error)
{
    struct query *query = must(calloc(1, sizeof *query));
    query->database = database;
    if (!(database->sqlite ? start_sqlite : start_postgres)(query, sql, parameters, error)) {
        struct error ignored;
        query_finish(query, &ignored);
        return NULL;
    }
    query->cells = must(calloc(query->width + 1, sizeof *query->cells));
    return query;
}

size_t query_width(const struct query *query)
{
    return query->width;
}

const char *query_column_name(const struct query *query, size_t column)
{
    return query->statement ? sqlite3_column_name(query->statement, (int)column)
                            : PQfname(query->first, (int)column);
}

unsigned query_column_oid(const struct query *query, size_t column)
{
    return query->statement ? 0 : PQftype(query->first, (int)column);
}

static bool next_sqlite(struct query *query)
{
    if (query->ended)
        return false;
    int status = sqlite3_step(query->statement);
    if (status != SQLITE_ROW) {
        query->ended = true;
        query->failed = status != SQLITE_DONE;
        if (query->failed)
            database_fail(query->database, &query->failure);
        return false;
    }
    for (size_t i = 0; i < query->width; i++)
        cell_from_sqlite(&query->cells[i], sqlite3_column_value(query->statement, (int)i));
    return true;
}

/* Decodes "\x00ff" where it stands. */
static struct slice decode_bytea(char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 2; i + 1 < size; i += 2)
        text[count++] = (char)(ascii_hex_value(text[i]) * 16 + ascii_hex_value(text[i + 1]));
    return slice_make(text, count);
}

static struct cell postgres_cell(PGresult *result, int column)
{
    if (PQgetisnull(result, 0, column))
        return (struct cell){.kind = CELL_NULL};
    char *text = PQgetvalue(result, 0, column);
    size_t size = (size_t)PQgetlength(result, 0, column);
    switch (PQftype(result, column)) {
    case OID_INT2:
    case OID_INT4:
    case OID_INT8:
        return (struct cell){CELL_INTEGER, .integer = strtoll(text, NULL, 10)};
    case OID_FLOAT4:
    case OID_FLOAT8:
        return (struct cell){CELL_REAL, .real = strtod(text, NULL)};
    case OID_NUMERIC:
        return (struct cell){CELL_DECIMAL, .bytes = {text, size}};
    case OID_BYTEA:
        return (struct cell){CELL_BLOB, .bytes = decode_bytea(text, size)};
    default:
        return (struct cell){CELL_TEXT, .bytes = {text, size}};
    }
}

static void release_current(struct query *query)
{
    if (query->current != query->first)
        PQclear(query->current);
    query->current = NULL;
}

static bool next_postgres(struct query *query)
{
    if (query->started && !query->ended) {
        release_current(query);
        query->current = receive(query);
    }
    query->started = true;
    if (query->ended)
        return false;
    for (size_t i = 0; i < query->width; i++)
        query->cells[i] = postgres_cell(query->current, (int)i);
    return true;
}

const struct cell *query_next(struct query *query)
{
    return (query->statement ? next_sqlite(query) : next_postgres(query)) ? query->cells : NULL;
}

/* Cancelling would abort the caller's transaction, so the remaining rows are read and dropped. */
static void drain_postgres(struct query *query)
{
    PGconn *handle = query->database->postgres;
    while (query->first && next_postgres(query))
        continue;
    for (PGresult *result; (result = PQgetResult(handle));) {
        ExecStatusType status = PQresultStatus(result);
        PQclear(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
            break;
    }
    release_current(query);
    PQclear(query->first);
}

bool query_finish(struct query *query, struct error *error)
{
    if (query->database->postgres)
        drain_postgres(query);
    sqlite3_finalize(query->statement);
    bool failed = query->failed;
    if (failed)
        *error = query->failure;
    free(query->cells);
    free(query);
    return !failed;
}

bool database_text(struct database *database, const char *sql, const char *const *parameters,
                   struct arena *arena, const char **text, struct error *error)
{
    struct query *query = query_start(database, sql, parameters, error);
    if (!query)
        return false;
    const struct cell *row = query_next(query);
    *text = row ? cell_text(row, arena) : NULL;
    return query_finish(query, error);
}

bool database_integer(struct database *database, const char *sql, const char *const *parameters,
                      int64_t *value, struct error *error)
{
    struct arena arena = {0};
    const char *text = NULL;
    *value = 0;
    bool ok = database_text(database, sql, parameters, &arena, &text, error);
    if (ok && text && !slice_to_integer(slice_of(text), value))
        ok = error_set(error, "expected a whole number from the database, not \"%s\"", text);
    arena_free(&arena);
    return ok;
}
