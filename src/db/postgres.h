/* Connections to PostgreSQL, with errors of one line that hold no password. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <libpq-fe.h>

enum postgres_type {
    POSTGRES_BOOLEAN = 16,
    POSTGRES_BYTEA = 17,
    POSTGRES_BIGINT = 20,
    POSTGRES_INTEGER = 23,
    POSTGRES_TEXT = 25,
};
enum { POSTGRES_BINARY = 1 }; /* the format of a value */

#define POSTGRES_NO_SUCH_STATEMENT "26000"

/* Speaks UTF-8, prints no notices, and gives each host 5 seconds unless the URL says otherwise.
 * Of several hosts it takes the one that can write. End it with PQfinish. */
PGconn *postgres_connect(const char *url, struct error *error);

/* Whether statements can stay prepared, given what pg_backend_pid() says. A pooler, which may move
 * the session between servers, makes up the process id that it gives at the start. */
bool postgres_is_direct(const PGconn *connection, int64_t process);

/* One statement, with $1... as text; a NULL value is SQL's null. The caller clears the result.
 * NULL on failure. Starting a COPY counts as success. */
PGresult *postgres_query(PGconn *connection, const char *sql, int count, const char *const *values,
                         struct error *error);
/* The same, when the result does not matter. */
bool postgres_execute(PGconn *connection, const char *sql, int count, const char *const *values,
                      struct error *error);
/* Any number of statements without parameters, in one round trip. */
bool postgres_script(PGconn *connection, const char *sql, struct error *error);

/* Whether `result`, which may be NULL, is a success. If not, `error` says why. */
bool postgres_check(const PGconn *connection, const PGresult *result, struct error *error);
/* Whether `result` failed with an SQLSTATE that starts with `state`: "23505", or a class, "40". */
bool postgres_state_is(const PGresult *result, const char *state);

/* Points into the result. Null gives the empty slice. */
struct slice postgres_value(const PGresult *result, int row, int column);

/* One identifier in double quotes, which SQLite reads too. */
void postgres_quote_name(struct buffer *out, struct slice name);
