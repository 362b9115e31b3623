/* What the benchmarks of the library share: threads that repeat a step, and the connections that a
 * program without idem would use, with prepared statements. */
#pragma once

#include "base/clock.h"
#include "base/random.h"
#include "db/location.h"
#include "db/postgres.h"
#include "db/sqlite.h"
#include "idem.h"

#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_THREADS = 128, MOST_STATEMENTS = 12, MOST_VALUES = 4 };

struct worker {
    int number;
    uint64_t random;
    long steps;
    void (*step)(struct worker *worker);
    int64_t until;
};

static inline struct words random_key(uint64_t *random)
{
    struct words key;
    snprintf(key.text, sizeof key.text, "%016" PRIx64, random_next(random));
    return key;
}

static inline void *repeat(void *argument)
{
    struct worker *worker = argument;
    do {
        worker->step(worker);
        worker->steps++;
    } while (clock_steady() < worker->until);
    return NULL;
}

/* Each thread takes at least one step. */
static inline double steps_a_second(void (*step)(struct worker *), int threads, double seconds)
{
    CHECK(threads >= 1 && threads <= MOST_THREADS);
    struct worker workers[MOST_THREADS];
    pthread_t running[MOST_THREADS];
    int64_t start = clock_steady();
    for (int i = 0; i < threads; i++) {
        workers[i] =
            (struct worker){i, random_seed(), 0, step, start + (int64_t)(seconds * SECOND)};
        CHECK(!pthread_create(&running[i], NULL, repeat, &workers[i]));
    }
    long steps = 0;
    for (int i = 0; i < threads; i++) {
        pthread_join(running[i], NULL);
        steps += workers[i].steps;
    }
    return (double)steps * SECOND / (double)MAXIMUM(clock_steady() - start, 1);
}

/* Connections */

struct connection {
    sqlite3 *sqlite;
    PGconn *postgres;
    redisContext *redis;
    const char *statements[MOST_STATEMENTS];
    sqlite3_stmt *prepared[MOST_STATEMENTS];
};

/* `tables` is SQL that both databases read, and is not used on Redis. */
static inline void connection_open(struct connection *connection, const char *location,
                                   bool durable, const char *tables)
{
    struct error error;
    enum location_kind kind;
    CHECK(location_classify(location, &kind, &error));
    if (kind == LOCATION_REDIS) {
        connection->redis = redisConnect("127.0.0.1", atoi(strrchr(location, ':') + 1));
        CHECK(connection->redis && !connection->redis->err);
    } else if (kind == LOCATION_POSTGRES) {
        PGconn *postgres = connection->postgres = must(postgres_connect(location, &error));
        CHECK(durable || postgres_script(postgres, "SET synchronous_commit = off", &error));
        CHECK(postgres_script(postgres, tables, &error));
    } else {
        sqlite3 *sqlite = connection->sqlite =
            must(sqlite_open(location, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, HOUR, &error));
        CHECK(sqlite_exec(sqlite, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", &error));
        CHECK(durable || sqlite_exec(sqlite, "PRAGMA synchronous = OFF", &error));
        CHECK(sqlite_exec(sqlite, tables, &error));
    }
}

/* Ends a table's definition. */
static inline const char *clustered(const char *location)
{
    return strstr(location, "://") ? "" : " WITHOUT ROWID";
}

struct value {
    struct slice bytes;
    bool binary;
};

#define TEXT(text) ((struct value){slice_of(text)})
#define BLOB(slice) ((struct value){slice, true})

/* The rows found or written, and the size of the last column of the first. */
struct outcome {
    long rows;
    size_t size;
};

static inline struct outcome run_on_sqlite(sqlite3_stmt *statement, const struct value *values)
{
    for (int i = 0; values[i].bytes.data; i++)
        (values[i].binary ? sqlite_bind_blob : sqlite_bind_text)(statement, i + 1, values[i].bytes);
    int code = sqlite3_step(statement);
    int columns = sqlite3_column_count(statement);
    struct outcome outcome = {columns ? 0 : sqlite3_changes(sqlite3_db_handle(statement))};
    if (code == SQLITE_ROW) {
        /* The bytes would not outlast the reset. */
        struct slice last = sqlite_column(statement, columns - 1);
        idem_result copy = {0};
        idem_result_set(&copy, 0, (idem_bytes){last.data, last.size});
        outcome = (struct outcome){1, copy.size};
        idem_result_free(&copy);
    }
    CHECK(sqlite3_reset(statement) == SQLITE_OK);
    return outcome;
}

static inline struct outcome run_on_postgres(PGconn *postgres, const char *name,
                                             const struct value *values)
{
    const char *data[MOST_VALUES];
    int sizes[MOST_VALUES], formats[MOST_VALUES], count = 0;
    for (; values[count].bytes.data; count++) {
        data[count] = values[count].bytes.data;
        sizes[count] = (int)values[count].bytes.size;
        formats[count] = values[count].binary;
    }
    struct error error;
    PGresult *result = PQexecPrepared(postgres, name, count, data, sizes, formats, 1);
    CHECK(postgres_check(postgres, result, &error));
    struct outcome outcome = {atol(PQcmdTuples(result))};
    if (PQntuples(result))
        outcome.size = (size_t)PQgetlength(result, 0, PQnfields(result) - 1);
    PQclear(result);
    return outcome;
}

static inline struct outcome run_sql(struct connection *connection, const char *sql,
                                     const struct value *values)
{
    int i = 0;
    while (connection->statements[i] && connection->statements[i] != sql)
        CHECK(++i < MOST_STATEMENTS);
    const char name[] = {(char)('a' + i), '\0'};
    struct error error;
    if (!connection->statements[i] && connection->sqlite)
        connection->prepared[i] = must(sqlite_prepare(connection->sqlite, sql, &error));
    else if (!connection->statements[i])
        PQclear(PQprepare(connection->postgres, name, sql, 0, NULL));
    connection->statements[i] = sql;
    return connection->sqlite ? run_on_sqlite(connection->prepared[i], values)
                              : run_on_postgres(connection->postgres, name, values);
}

/* `sql` is a literal, in which $1, $2 and on first appear in that order. */
#define SQL(connection, sql, ...)                                                                  \
    run_sql(connection, sql, (struct value[MOST_VALUES + 1]){__VA_ARGS__})

/* SQLite has one writer. Threads that queue for it here beat those in its own busy sleeps. */
static inline void take_turn(const struct connection *connection, bool taking)
{
    static pthread_mutex_t writer = PTHREAD_MUTEX_INITIALIZER;
    if (connection->sqlite)
        (taking ? pthread_mutex_lock : pthread_mutex_unlock)(&writer);
}

/* Frees a reply from Redis. Nil and zero count as no rows. */
static inline struct outcome outcome_of(redisReply *reply)
{
    CHECK(reply && reply->type != REDIS_REPLY_ERROR);
    bool no = reply->type == REDIS_REPLY_NIL ||
              (reply->type == REDIS_REPLY_INTEGER && reply->integer == 0);
    struct outcome outcome = {!no, reply->len};
    freeReplyObject(reply);
    return outcome;
}
