/* A session on the caller's PostgreSQL connection. Values travel in binary. */
#include "base/random.h"
#include "base/units.h"
#include "db/postgres.h"
#include "tx/session.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

struct postgres_session {
    idem_tx tx;
    PGconn *connection;
    bool prepares;
    uint64_t token; /* keeps its statements' names apart from those of other sessions */
    int server;     /* the process that has them, which PQreset replaces */
    bool prepared[STATEMENT_COUNT];
};

struct arguments {
    int count;
    Oid types[SESSION_MOST_VALUES];
    const char *values[SESSION_MOST_VALUES];
    int lengths[SESSION_MOST_VALUES];
    int formats[SESSION_MOST_VALUES];
    uint64_t integers[SESSION_MOST_VALUES];
};

/* In any state but idle, a statement is either inside a transaction or fails with the reason. */
static bool in_transaction(const idem_tx *tx)
{
    return PQtransactionStatus(((const struct postgres_session *)tx)->connection) != PQTRANS_IDLE;
}

static idem_status check(const PGconn *connection, const PGresult *result, idem_error *error)
{
    struct error cause;
    if (postgres_check(connection, result, &cause))
        return IDEM_OK;
    /* A serialization failure or a deadlock, a lock timeout, and a DISCARD ALL. */
    if (postgres_state_is(result, "40") || postgres_state_is(result, "55P03") ||
        postgres_state_is(result, POSTGRES_NO_SUCH_STATEMENT))
        return status_fail(error, IDEM_BUSY, "%s; roll back and try again", cause.message);
    return status_from(error, IDEM_STORE_FAILED, &cause);
}

/* Looks first, so that a role which may not create tables can use them. */
static idem_status create_tables(idem_tx *tx, idem_error *error)
{
    static const char script[] =
        "DO $$ DECLARE level TEXT := current_setting('client_min_messages');"
        " BEGIN IF to_regclass('idem_tx_format') IS NULL THEN"
        " PERFORM pg_advisory_xact_lock(hashtext('idem_tx_format'));"
        " PERFORM set_config('client_min_messages', 'warning', true);" STATEMENTS_SCHEMA(
            "TEXT COLLATE \"C\"", "BYTEA",
            "") " PERFORM set_config('client_min_messages', level, true); END IF; END $$";
    PGconn *connection = ((struct postgres_session *)tx)->connection;
    PGresult *result = PQexec(connection, script);
    idem_status status = check(connection, result, error);
    PQclear(result);
    return status;
}

static void add_argument(struct arguments *arguments, const struct parameter *value)
{
    int i = arguments->count++;
    struct slice bytes = value->bytes;
    arguments->types[i] = value->type == PARAMETER_TEXT ? POSTGRES_TEXT : POSTGRES_BYTEA;
    if (value->type == PARAMETER_INTEGER) {
        arguments->types[i] = POSTGRES_BIGINT;
        arguments->integers[i] = htobe64((uint64_t)value->integer);
        bytes = slice_make(&arguments->integers[i], sizeof(uint64_t));
    }
    arguments->values[i] = bytes.size ? bytes.data : "";
    arguments->lengths[i] = (int)bytes.size;
    arguments->formats[i] = POSTGRES_BINARY;
}

static struct words name_of(const struct postgres_session *session, int statement)
{
    struct words name;
    (void)snprintf(name.text, sizeof name.text, "idem_%" PRIx64 "_%d", session->token, statement);
    return name;
}

static void forget_if_reconnected(struct postgres_session *session)
{
    if (session->server != PQbackendPID(session->connection))
        memset(session->prepared, 0, sizeof session->prepared);
    session->server = PQbackendPID(session->connection);
}

static PGresult *send_statement(struct postgres_session *session, enum statement statement,
                                const struct arguments *arguments)
{
    PGconn *connection = session->connection;
    const char *sql = statement_sql(statement);
    if (!session->prepares)
        return PQexecParams(connection, sql, arguments->count, arguments->types, arguments->values,
                            arguments->lengths, arguments->formats, POSTGRES_BINARY);
    struct words name = name_of(session, (int)statement);
    forget_if_reconnected(session);
    if (!session->prepared[statement]) {
        PGresult *result =
            PQprepare(connection, name.text, sql, arguments->count, arguments->types);
        if (PQresultStatus(result) != PGRES_COMMAND_OK)
            return result;
        PQclear(result);
        session->prepared[statement] = true;
    }
    return PQexecPrepared(connection, name.text, arguments->count, arguments->values,
                          arguments->lengths, arguments->formats, POSTGRES_BINARY);
}

static bool read_answer(idem_tx *tx, PGresult *result, struct answer *answer)
{
    slice_to_integer(slice_of(PQcmdTuples(result)), &answer->rows);
    int columns = PQntuples(result) ? MINIMUM(PQnfields(result), SESSION_MOST_COLUMNS) : 0;
    for (int i = 0; i < columns; i++) {
        struct cell *cell = &answer->cells[i];
        uint64_t integer;
        cell->bytes = postgres_value(result, 0, i);
        if (PQftype(result, i) == POSTGRES_BIGINT && cell->bytes.size == sizeof integer) {
            memcpy(&integer, cell->bytes.data, sizeof integer);
            cell->integer = (int64_t)be64toh(integer);
        }
        if (!arena_try_keep(&tx->cells, &cell->bytes))
            return false;
    }
    return true;
}

static idem_status run(idem_tx *tx, enum statement statement, const struct parameter *values,
                       int count, struct answer *answer, idem_error *error)
{
    struct postgres_session *session = (struct postgres_session *)tx;
    struct arguments arguments = {0};
    for (int i = 0; i < count; i++)
        add_argument(&arguments, &values[i]);
    PGresult *result = send_statement(session, statement, &arguments);
    idem_status status = check(session->connection, result, error);
    if (postgres_state_is(result, POSTGRES_NO_SUCH_STATEMENT))
        session->prepares = false; /* whoever dropped them will do so again */
    if (!status && !read_answer(tx, result, answer))
        status = status_no_memory(error);
    PQclear(result);
    return status;
}

/* Inside a transaction the statements are left, since a failure here would abort it. */
static void close_session(idem_tx *tx)
{
    struct postgres_session *session = (struct postgres_session *)tx;
    forget_if_reconnected(session);
    for (int i = 0; i < STATEMENT_COUNT && !in_transaction(tx); i++) {
        char sql[sizeof "DEALLOCATE " + sizeof(struct words)];
        (void)snprintf(sql, sizeof sql, "DEALLOCATE %s", name_of(session, i).text);
        if (session->prepared[i])
            PQclear(PQexec(session->connection, sql));
    }
}

static bool is_direct(PGconn *connection)
{
    int64_t server = 0;
    PGresult *result = PQexec(connection, "SELECT pg_backend_pid()");
    bool direct = PQntuples(result) == 1 &&
                  slice_to_integer(postgres_value(result, 0, 0), &server) &&
                  postgres_is_direct(connection, server);
    PQclear(result);
    return direct;
}

idem_status idem_tx_open_postgres(struct pg_conn *connection, const idem_tx_options *options,
                                  idem_tx **tx, idem_error *error)
{
    static const struct session_calls calls = {in_transaction, create_tables, run, close_session};
    *tx = NULL;
    if (!connection)
        return status_fail(error, IDEM_INVALID, "the connection is NULL");
    struct postgres_session *session = calloc(1, sizeof *session);
    if (session) {
        session->connection = connection;
        session->prepares = is_direct(connection);
        session->token = random_seed();
    }
    return session_open((idem_tx *)session, &calls, options, tx, error);
}
