/* A connection to PostgreSQL on which every wait is bounded. Any failure closes it, which rolls
 * back, and lets the next connection find a new primary. */
#pragma once

#include "db/postgres.h"

/* Start from one that is zeroed, which is closed. */
struct postgres_link {
    PGconn *connection;
    const char *statement; /* the one that transactions run */
    bool prepared;
    bool lost_statement; /* something between here and the server dropped it, and would again */
};

bool postgres_link_open(struct postgres_link *link, const char *url, struct error *error);
/* False too once the server has hung up. */
bool postgres_link_is_open(const struct postgres_link *link);
/* Gives false, for the failure that made it necessary. */
bool postgres_link_close(struct postgres_link *link);

/* Runs statements, and reads `count` integers from the first row of the last. Null gives 0. */
bool postgres_link_ask(struct postgres_link *link, const char *sql, int64_t *numbers, int count,
                       struct error *error);

/* Gets a result of one row, in binary. Returning false ends the walk and closes the link. */
typedef bool postgres_visitor(void *context, const PGresult *row);
bool postgres_link_walk(struct postgres_link *link, const char *sql, postgres_visitor *visit,
                        void *context, struct error *error);

/* Names the statement of the transactions to come. It is prepared if `direct`: with no pooler. */
bool postgres_link_prepare(struct postgres_link *link, const char *statement, bool direct,
                           struct error *error);

enum { POSTGRES_LINK_MOST_VALUES = 16 };

/* A read committed transaction in one round trip: begin, run the statement `count` times with
 * binary values, and commit. Only a commit that succeeds gives the results, which are binary too,
 * and are the caller's to clear. */
bool postgres_link_begin(struct postgres_link *link, struct error *error);
bool postgres_link_run(struct postgres_link *link, const struct slice *values, int count,
                       struct error *error);
bool postgres_link_commit(struct postgres_link *link, PGresult **results, size_t count,
                          struct error *error);
