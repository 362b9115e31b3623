#include "db/postgres_link.h"

#include "base/units.h"
#include "db/stream.h"

#include <poll.h>

#define STATEMENT_NAME "idem_store"

enum { PATIENCE = 5 * SECOND, WALK_PATIENCE = 30 * SECOND };

bool postgres_link_close(struct postgres_link *link)
{
    PQfinish(link->connection);
    link->connection = NULL;
    return false;
}

/* For what libpq's sending calls return. */
static bool queued(struct postgres_link *link, int success, struct error *error)
{
    return success || postgres_check(link->connection, NULL, error) || postgres_link_close(link);
}

bool postgres_link_open(struct postgres_link *link, const char *url, struct error *error)
{
    postgres_link_close(link);
    link->connection = postgres_connect(url, error);
    return link->connection && queued(link, PQsetnonblocking(link->connection, 1) == 0, error);
}

bool postgres_link_is_open(const struct postgres_link *link)
{
    return link->connection && !stream_was_hung_up(PQsocket(link->connection));
}

static bool await_result(struct postgres_link *link, int64_t patience, struct error *error)
{
    PGconn *connection = link->connection;
    while (PQisBusy(connection)) {
        int unsent = PQflush(connection);
        if (!queued(link, unsent >= 0, error))
            return false;
        if (!PQisBusy(connection))
            break;
        if (!stream_await(PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN, patience,
                          error))
            return postgres_link_close(link);
        if (!queued(link, PQconsumeInput(connection), error))
            return false;
    }
    return true;
}

/* As PQgetResult, so NULL ends the results of one statement. An error is a failure. */
static bool receive(struct postgres_link *link, int64_t patience, PGresult **result,
                    struct error *error)
{
    *result = NULL;
    if (!await_result(link, patience, error))
        return false;
    PGresult *next = PQgetResult(link->connection);
    if (!next || postgres_check(link->connection, next, error)) {
        *result = next;
        return true;
    }
    link->lost_statement |= postgres_state_is(next, POSTGRES_NO_SUCH_STATEMENT);
    PQclear(next);
    return postgres_link_close(link);
}

/* The last result of what was sent next, if all of it succeeded. */
static PGresult *receive_last(struct postgres_link *link, struct error *error)
{
    PGresult *last = NULL;
    for (PGresult *result; receive(link, PATIENCE, &result, error); last = result) {
        if (!result)
            return queued(link, last != NULL, error) ? last : NULL;
        PQclear(last);
    }
    PQclear(last);
    return NULL;
}

static bool receive_nothing(struct postgres_link *link, struct error *error)
{
    PGresult *result = receive_last(link, error);
    PQclear(result);
    return result != NULL;
}

static bool send_plain(struct postgres_link *link, const char *sql, struct error *error)
{
    return queued(
        link, PQsendQueryParams(link->connection, sql, 0, NULL, NULL, NULL, NULL, POSTGRES_BINARY),
        error);
}

bool postgres_link_ask(struct postgres_link *link, const char *sql, int64_t *numbers, int count,
                       struct error *error)
{
    PGresult *result =
        queued(link, PQsendQuery(link->connection, sql), error) ? receive_last(link, error) : NULL;
    for (int i = 0; result && i < count; i++)
        if (!slice_to_integer(postgres_value(result, 0, i), &numbers[i]))
            numbers[i] = 0;
    PQclear(result);
    return result != NULL;
}

bool postgres_link_walk(struct postgres_link *link, const char *sql, postgres_visitor *visit,
                        void *context, struct error *error)
{
    if (!send_plain(link, sql, error) || !queued(link, PQsetSingleRowMode(link->connection), error))
        return false;
    for (bool wanted = true; wanted;) {
        PGresult *result;
        if (!receive(link, WALK_PATIENCE, &result, error))
            return false;
        if (!result)
            return true;
        wanted = PQntuples(result) == 0 || visit(context, result);
        PQclear(result);
    }
    postgres_link_close(link);
    return true;
}

/* Transactions */

bool postgres_link_prepare(struct postgres_link *link, const char *statement, bool direct,
                           struct error *error)
{
    link->statement = statement;
    link->prepared = direct && !link->lost_statement;
    return !link->prepared ||
           (queued(link, PQsendPrepare(link->connection, STATEMENT_NAME, statement, 0, NULL),
                   error) &&
            receive_nothing(link, error));
}

bool postgres_link_begin(struct postgres_link *link, struct error *error)
{
    return queued(link, PQenterPipelineMode(link->connection), error) &&
           send_plain(link, "BEGIN ISOLATION LEVEL READ COMMITTED", error);
}

bool postgres_link_run(struct postgres_link *link, const struct slice *values, int count,
                       struct error *error)
{
    const char *data[POSTGRES_LINK_MOST_VALUES];
    int sizes[POSTGRES_LINK_MOST_VALUES];
    int formats[POSTGRES_LINK_MOST_VALUES];
    CHECK(count <= POSTGRES_LINK_MOST_VALUES);
    for (int i = 0; i < count; i++) {
        if (values[i].size > INT32_MAX)
            return error_set(error, "a value is too large for PostgreSQL") ||
                   postgres_link_close(link);
        data[i] = values[i].data;
        sizes[i] = (int)values[i].size;
        formats[i] = POSTGRES_BINARY;
    }
    int sent = link->prepared ? PQsendQueryPrepared(link->connection, STATEMENT_NAME, count, data,
                                                    sizes, formats, POSTGRES_BINARY)
                              : PQsendQueryParams(link->connection, link->statement, count, NULL,
                                                  data, sizes, formats, POSTGRES_BINARY);
    return queued(link, sent, error);
}

static bool leave_pipeline(struct postgres_link *link, struct error *error)
{
    if (!await_result(link, PATIENCE, error))
        return false;
    PQclear(PQgetResult(link->connection));
    return queued(link, PQexitPipelineMode(link->connection), error);
}

bool postgres_link_commit(struct postgres_link *link, PGresult **results, size_t count,
                          struct error *error)
{
    if (!send_plain(link, "COMMIT", error) ||
        !queued(link, PQpipelineSync(link->connection), error) || !receive_nothing(link, error))
        return false;
    size_t got = 0;
    while (got < count && (results[got] = receive_last(link, error)))
        got++;
    if (got == count && receive_nothing(link, error) && leave_pipeline(link, error))
        return true;
    while (got > 0)
        PQclear(results[--got]);
    return false;
}
