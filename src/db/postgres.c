#include "db/postgres.h"

#include "db/location.h"

#include <stdlib.h>

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* libpq spreads a message over indented lines. */
static void join_lines(struct error *error)
{
    char *out = error->message;
    for (const char *in = out; *in;) {
        size_t gap = *in == '\n' ? strspn(in, "\n\t ") : 0;
        if (gap == 0)
            *out++ = *in++;
        else if (*(in += gap))
            *out++ = ' ';
    }
    *out = '\0';
}

/* libpq's own complaints about a URL quote it, and it would take the end of a password with a bare
 * "@" or "/" for a host or a port, and quote that. */
static bool check_url(const char *url, const struct location_url *parts, struct error *error)
{
    bool ambiguous = slice_find(parts->password, '@') < parts->password.size ||
                     slice_find(parts->password, '/') < parts->password.size ||
                     slice_find(parts->user, '@') < parts->user.size;
    char *complaint = NULL;
    PQconninfoOption *options = ambiguous ? NULL : PQconninfoParse(url, &complaint);
    if (options) {
        PQconninfoFree(options);
        return true;
    }
    if (ambiguous || complaint)
        error_write(error,
                    "%s is not a valid URL: %.*s; in a user or password, write @ as %%40, / as "
                    "%%2F and %% as %%25",
                    location_name(url).text, complaint ? (int)strcspn(complaint, ":\"\n") : 64,
                    complaint ? complaint : "its host is unclear");
    else
        error_write(error, "out of memory");
    PQfreemem(complaint);
    return false;
}

PGconn *postgres_connect(const char *url, struct error *error)
{
    struct location_url parts = {0};
    location_split(url, &parts);
    if (!check_url(url, &parts, error))
        return NULL;

    /* The URL overrides what stands before it. */
    bool several = slice_find(parts.hosts, ',') < parts.hosts.size;
    const char *const settings[][2] = {
        {"connect_timeout", getenv("PGCONNECT_TIMEOUT") ? NULL : "5"},
        {"target_session_attrs", several ? "read-write" : NULL},
        {"keepalives_idle", "30"},
        {"keepalives_interval", "10"},
        {"keepalives_count", "3"},
        {"fallback_application_name", "idem"},
        {"dbname", url},
        {"client_encoding", "UTF8"},
    };
    const char *names[COUNT_OF(settings) + 1] = {0};
    const char *values[COUNT_OF(settings) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        names[i] = settings[i][0];
        values[i] = settings[i][1];
    }

    PGconn *connection = PQconnectdbParams(names, values, 1);
    if (PQstatus(connection) == CONNECTION_OK) {
        PQsetNoticeProcessor(connection, ignore_notice, NULL);
        return connection;
    }
    error_write(error, "cannot connect to %s: %s", location_name(url).text,
                connection ? PQerrorMessage(connection) : "out of memory");
    join_lines(error);
    PQfinish(connection);
    return NULL;
}

bool postgres_is_direct(const PGconn *connection, int64_t process)
{
    return process == PQbackendPID(connection);
}

bool postgres_check(const PGconn *connection, const PGresult *result, struct error *error)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE ||
        status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
        return true;

    const char *primary = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    if (primary && detail)
        error_write(error, "%s (%s)", primary, detail);
    else if (primary)
        error_write(error, "%s", primary);
    else if (*PQerrorMessage(connection))
        error_write(error, "%s", PQerrorMessage(connection));
    else
        error_write(error, "PostgreSQL answered %s", PQresStatus(status));
    join_lines(error);
    return false;
}

bool postgres_state_is(const PGresult *result, const char *state)
{
    return slice_starts_with(slice_of(PQresultErrorField(result, PG_DIAG_SQLSTATE)), state);
}

PGresult *postgres_query(PGconn *connection, const char *sql, int count, const char *const *values,
                         struct error *error)
{
    PGresult *result = PQexecParams(connection, sql, count, NULL, values, NULL, NULL, 0);
    if (postgres_check(connection, result, error))
        return result;
    PQclear(result);
    return NULL;
}

bool postgres_execute(PGconn *connection, const char *sql, int count, const char *const *values,
                      struct error *error)
{
    PGresult *result = postgres_query(connection, sql, count, values, error);
    PQclear(result);
    return result != NULL;
}

bool postgres_script(PGconn *connection, const char *sql, struct error *error)
{
    PGresult *result = PQexec(connection, sql);
    bool succeeded = postgres_check(connection, result, error);
    PQclear(result);
    return succeeded;
}

struct slice postgres_value(const PGresult *result, int row, int column)
{
    return slice_make(PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column));
}

void postgres_quote_name(struct buffer *out, struct slice name)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '"')
            buffer_append_byte(out, '"');
        buffer_append_byte(out, name.data[i]);
    }
    buffer_append_byte(out, '"');
}
