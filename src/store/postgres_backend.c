/* Rows in PostgreSQL: connecting, and upkeep. Behind a pooler, nothing outlives a transaction, so
 * it may move the session. */
#include "db/location.h"
#include "store/postgres_batch.h"
#include "store/postgres_schema.h"
#include "store/remote.h"

#include <stdlib.h>

#define SAMPLE "1000"
#define PURGE_STEP "500"

struct postgres_store {
    struct remote remote;
    char *url;
    bool relaxed;
    bool may_create;
    struct postgres_link link;
};

static struct postgres_store *store_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct postgres_store, remote.backend);
}

/* Connecting */

/* libpq would refuse ?durability, so this takes it out of the URL. */
static bool take_durability(struct postgres_store *store, struct error *error)
{
    struct location_url parts = {0};
    location_split(store->url, &parts);
    for (struct slice rest = parts.query; rest.size > 0;) {
        char *start = store->url + (rest.data - store->url);
        struct slice value = slice_cut(&rest, '&');
        if (!slice_is(slice_cut(&value, '='), "durability"))
            continue;
        if (!location_durability(value, &store->relaxed, error))
            return false;
        if (rest.size > 0)
            memmove(start, rest.data, rest.size + 1);
        else
            start[-1] = '\0';
        break;
    }
    return true;
}

static bool start_session(struct postgres_store *store, struct error *error)
{
    enum { SYNCS, PROCESS, FACTS };
    struct postgres_link *link = &store->link;
    int64_t facts[FACTS];
    if (!postgres_link_ask(link, "SELECT current_setting('fsync')::boolean::int, pg_backend_pid()",
                           facts, FACTS, error))
        return false;
    if (!facts[SYNCS] && !store->relaxed)
        return location_refuse_forgetful("it runs with fsync off", "set fsync = on", error);
    return postgres_schema_check(link, store->may_create, error) &&
           postgres_link_prepare(link, postgres_batch_statement,
                                 postgres_is_direct(link->connection, facts[PROCESS]), error);
}

static bool connect_postgres(struct remote *remote, struct error *error)
{
    struct postgres_store *store = store_of(&remote->backend);
    if (postgres_link_is_open(&store->link))
        return true;
    if (!postgres_link_open(&store->link, store->url, error) || !start_session(store, error))
        return postgres_link_close(&store->link);
    /* Tables that are gone after a reconnection mean lost keys, and must not be made anew. */
    store->may_create = false;
    return true;
}

static bool apply_part(struct remote *remote, enum remote_round round, struct row_op **ops,
                       size_t count, struct error *error)
{
    const struct postgres_batch batch = {&store_of(&remote->backend)->link, &remote->scratch,
                                         remote->full, round};
    return postgres_batch_apply(&batch, ops, count, error);
}

/* Upkeep */

#define SCAN                                                                                       \
    "SELECT 0, at, stamp, written_at, expires_at, unsettled, slot, caller, head, ''::bytea "       \
    "FROM idem_store_rows, (SELECT idem_store_now()) clock(at) WHERE expires_at > at"

/* Every finished key leaves a dead entry in the index. A plain index scan marks those, so that the
 * next passes over them, and a bitmap scan does not. A limit that it cannot foresee has the planner
 * choose the first. */
#define SCAN_UNSETTLED SCAN " AND unsettled ORDER BY written_at LIMIT (SELECT NULL::bigint)"

struct scan {
    store_visitor *visit;
    void *context;
    struct error *error;
    bool readable;
};

static bool visit_line(void *context, const PGresult *line)
{
    struct scan *scan = context;
    struct row row;
    int64_t now;
    scan->readable = postgres_batch_read_row(line, 0, &row, &now, scan->error);
    return scan->readable && scan->visit(scan->context, &row, now);
}

static bool scan_rows(struct backend *backend, bool only_unsettled, store_visitor *visit,
                      void *context, struct error *error)
{
    struct postgres_store *store = store_of(backend);
    struct scan scan = {visit, context, error, .readable = true};
    return remote_connect(&store->remote, error) &&
           postgres_link_walk(&store->link, only_unsettled ? SCAN_UNSETTLED : SCAN, visit_line,
                              &scan, error) &&
           scan.readable;
}

/* The table's files do not shrink after a purge, so the size is that of a sample, scaled up. */
static bool measure(struct backend *backend, struct store_usage *usage, struct error *error)
{
    struct postgres_store *store = store_of(backend);
    int64_t numbers[2];
    if (!remote_connect(&store->remote, error) ||
        !postgres_link_ask(&store->link,
                           "SELECT total, (total * size)::bigint FROM (SELECT avg(size) AS size, "
                           "CASE WHEN count(*) < " SAMPLE " THEN count(*) ELSE greatest(count(*), "
                           "pg_stat_get_live_tuples('idem_store_rows'::regclass)) END AS total "
                           "FROM (SELECT 256 + pg_column_size(head) + pg_column_size(body) AS size "
                           "FROM idem_store_rows LIMIT " SAMPLE ") sample) estimate",
                           numbers, 2, error))
        return false;
    *usage = (struct store_usage){.rows = numbers[0], .bytes = numbers[1]};
    return true;
}

/* It skips rows that are being written, so it never waits and cannot deadlock. */
static bool purge(struct backend *backend, bool *more, struct error *error)
{
    struct postgres_store *store = store_of(backend);
    int64_t filled = 0;
    bool purged =
        remote_connect(&store->remote, error) &&
        postgres_link_ask(
            &store->link,
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
            "WITH gone AS (DELETE FROM idem_store_rows WHERE ctid = ANY (ARRAY("
            "SELECT ctid FROM idem_store_rows WHERE expires_at < " POSTGRES_FOREVER
            " AND expires_at <= (SELECT idem_store_now()) ORDER BY expires_at LIMIT " PURGE_STEP
            " FOR UPDATE SKIP LOCKED)) RETURNING 1) SELECT count(*) / " PURGE_STEP " FROM gone",
            &filled, 1, error);
    *more = filled > 0;
    return purged;
}

static void close_postgres(struct backend *backend)
{
    struct postgres_store *store = store_of(backend);
    postgres_link_close(&store->link);
    arena_free(&store->remote.scratch);
    free(store->url);
    free(store);
}

struct backend *postgres_backend_open(const struct store_settings *settings, struct error *error)
{
    static const struct backend_calls calls = {
        .apply = remote_apply,
        .scan = scan_rows,
        .measure = measure,
        .purge = purge,
        .close = close_postgres,
    };
    struct postgres_store *store = malloc(sizeof *store);
    if (!store) {
        error_write(error, "out of memory");
        return NULL;
    }
    *store = (struct postgres_store){
        .remote = {{&calls}, connect_postgres, apply_part, settings->max_size},
        .url = strdup(settings->location),
        .may_create = !settings->must_exist,
    };
    if ((store->url || error_set(error, "out of memory")) && take_durability(store, error) &&
        remote_connect(&store->remote, error))
        return &store->remote.backend;
    close_postgres(&store->remote.backend);
    return NULL;
}
