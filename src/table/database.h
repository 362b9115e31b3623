/* One connection type over a user's SQLite file or PostgreSQL database, with streaming queries.
 * table/catalog.h lists what is in it. */
#pragma once

#include "base/error.h"
#include "table/cell.h"

#include <libpq-fe.h>
#include <sqlite3.h>

/* Exactly one of the handles is set. A SQLite file keeps its own journal mode. */
struct database {
    sqlite3 *sqlite;
    PGconn *postgres;
    char *label; /* for messages: the path, or the URL without its password */
};

enum database_access { DATABASE_READ, DATABASE_WRITE, DATABASE_CREATE };

/* Whether `location` is a postgres:// or postgresql:// URL. Anything else names a SQLite file. */
bool database_is_postgres(const char *location);
/* Refuses any other URL, and a mistyped one, which would pass for a file yet to be created. */
bool database_check_location(const char *location, struct error *error);

/* PostgreSQL sessions speak UTF-8, with ISO dates and floats that lose no digit. */
struct database *database_open(const char *location, enum database_access access,
                               struct error *error);
/* Rolls back an open transaction. Accepts NULL. */
void database_close(struct database *database);

/* Runs any number of statements, and discards their rows. */
bool database_execute(struct database *database, const char *sql, struct error *error);
/* Gives false, with the connection's last message. For callers that use the raw handles. */
bool database_fail(struct database *database, struct error *error);

/* Both databases quote alike. */
void sql_identifier(struct buffer *out, struct slice name);
void sql_literal(struct buffer *out, struct slice text);
char *sql_quoted(struct arena *arena, const char *name);

/* One statement's rows, read one at a time in constant memory:
 *
 *     struct query *query = query_start(database, sql, NULL, error);
 *     if (!query) ...
 *     for (const struct cell *row; (row = query_next(query));) ...
 *     if (!query_finish(query, error)) ...
 *
 * A PostgreSQL connection can do nothing else until query_finish. */
struct query;

/* `parameters` is NULL, or texts ending with NULL for $1, $2 and so on. */
struct query *query_start(struct database *database, const char *sql, const char *const *parameters,
                          struct error *error);
size_t query_width(const struct query *query);
const char *query_column_name(const struct query *query, size_t column);
/* PostgreSQL's number for the column's type; 0 on SQLite. */
unsigned query_column_oid(const struct query *query, size_t column);
/* Valid until the next call. NULL at the end, and after a failure. */
const struct cell *query_next(struct query *query);
/* Frees the query, read to its end or not. False if reading failed. */
bool query_finish(struct query *query, struct error *error);

/* The first cell of the first row: 0, or NULL, if there is none or it is NULL. */
bool database_integer(struct database *database, const char *sql, const char *const *parameters,
                      int64_t *value, struct error *error);
bool database_text(struct database *database, const char *sql, const char *const *parameters,
                   struct arena *arena, const char **text, struct error *error);
