/* Rows in Redis: opening, scanning and upkeep. Redis removes expired keys by itself. */
#include "base/clock.h"
#include "store/redis_batch.h"
#include "store/redis_script.h"
#include "store/remote.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#define FORMAT "1"

enum { WARINESS = 10 * SECOND };

struct redis_store {
    struct remote remote;
    struct redis *redis;
    struct redis_script script;
    uint64_t purge_cursor;
    int64_t wary_until; /* of large values, since one was met */
};

static struct redis_store *store_of(struct backend *backend)
{
    return CONTAINER_OF(backend, struct redis_store, remote.backend);
}

static bool connect_redis(struct remote *remote, struct error *error)
{
    return redis_ready(store_of(&remote->backend)->redis, error);
}

static struct redis_batch batch_for(struct redis_store *store)
{
    return (struct redis_batch){store->redis, &store->script, &store->remote.scratch,
                                store->remote.full, .wary = clock_steady() < store->wary_until};
}

static bool met_large_body(const struct row_op *op)
{
    const struct row *own = op->result == ROW_FOUND ? row_op_own(op) : NULL;
    return op->result == ROW_PUT_OFF || (own && own->body.size > REMOTE_LARGE);
}

static bool apply_part(struct remote *remote, enum remote_round round, struct row_op **ops,
                       size_t count, struct error *error)
{
    struct redis_store *store = store_of(&remote->backend);
    struct redis_batch batch = batch_for(store);
    batch.round = round;
    if (round == REMOTE_SECOND_ROUND)
        return redis_batch_fetch(&batch, ops, count, error) &&
               redis_batch_apply(&batch, ops, remote_keep_unanswered(ops, count), error);
    bool answered = redis_batch_apply(&batch, ops, count, error);
    for (size_t i = 0; i < count; i++)
        if (met_large_body(ops[i]))
            store->wary_until = clock_steady() + WARINESS;
    return answered;
}

/* Scanning */

struct scan {
    struct redis_store *store;
    bool only_unsettled;
    store_visitor *visit;
    void *context;
    bool stopped;
    void *seen; /* a tree of the slots visited, since SCAN may give a key twice */
};

static bool slot_of_key(struct slice key, struct digest *slot)
{
    struct slice digits = slice_from(key, sizeof REDIS_ROW_PREFIX - 1);
    if (digits.size != 2 * sizeof *slot)
        return false;
    for (size_t i = 0; i < sizeof *slot; i++) {
        int high = ascii_hex_value(digits.data[2 * i]);
        int low = ascii_hex_value(digits.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        slot->bytes[i] = (unsigned char)(high << 4 | low);
    }
    return true;
}

static int compare_slots(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

/* False without memory. */
static bool visit_slot(struct scan *scan, const struct row_op *op)
{
    if (op->found_count == 0 || tfind(&op->row.slot, &scan->seen, compare_slots))
        return true;
    bool visited = false;
    for (size_t i = 0; i < op->found_count && !scan->stopped; i++) {
        if (op->found[i].unsettled || !scan->only_unsettled) {
            scan->stopped = !scan->visit(scan->context, &op->found[i], op->now);
            visited = true;
        }
    }
    if (!visited)
        return true;
    struct digest *slot = malloc(sizeof *slot);
    if (slot)
        *slot = op->row.slot;
    if (slot && tsearch(slot, &scan->seen, compare_slots))
        return true;
    free(slot);
    return false;
}

static bool visit_keys(struct scan *scan, const redisReply *keys, struct error *error)
{
    struct arena *scratch = &scan->store->remote.scratch;
    struct row_op *room = arena_try(scratch, (keys->elements + 1) * sizeof *room);
    struct row_op **ops = arena_try(scratch, (keys->elements + 1) * sizeof *ops);
    if (!room || !ops)
        return error_set(error, "out of memory");
    size_t count = 0;
    for (size_t i = 0; i < keys->elements; i++) {
        room[count] = (struct row_op){.verb = ROW_GET, .arena = scratch};
        ops[count] = &room[count];
        count += slot_of_key(redis_text(keys->element[i]), &room[count].row.slot);
    }
    struct redis_batch batch = batch_for(scan->store);
    batch.listing = true;
    if (!redis_batch_apply(&batch, ops, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!visit_slot(scan, ops[i]))
            return error_set(error, "out of memory");
    return true;
}

/* Visits one page of keys, and moves `cursor` on. It is 0 at the start and at the end. */
static bool scan_page(struct scan *scan, struct redis_node *node, uint64_t *cursor,
                      struct error *error)
{
    char command[96];
    snprintf(command, sizeof command, "%s %" PRIu64 " MATCH " REDIS_ROW_PREFIX "* COUNT 256",
             scan->only_unsettled && redis_batch_has_index(scan->store->redis)
                 ? "SSCAN " REDIS_UNSETTLED_KEY
                 : "SCAN",
             *cursor);
    redisReply *page = redis_node_ready(node, error) ? redis_node_ask(node, command, error) : NULL;
    if (!page)
        return false;
    bool visited = redis_has_items(page, 2) && page->element[0]->str
                       ? visit_keys(scan, page->element[1], error)
                       : error_set(error, "the server's reply to SCAN is not a page of keys");
    if (visited)
        *cursor = strtoull(page->element[0]->str, NULL, 10);
    freeReplyObject(page);
    arena_reset(&scan->store->remote.scratch);
    return visited;
}

static bool scan_node(struct scan *scan, struct redis_node *node, struct error *error)
{
    uint64_t cursor = 0;
    do {
        if (!scan_page(scan, node, &cursor, error))
            return false;
    } while (cursor && !scan->stopped);
    return true;
}

/* A cluster's map may have aged unnoticed, and a walk over its nodes must miss none. */
static bool connect_for_walk(struct redis_store *store, struct error *error)
{
    redis_doubt_map(store->redis);
    return remote_connect(&store->remote, error);
}

static bool scan_rows(struct backend *backend, bool only_unsettled, store_visitor *visit,
                      void *context, struct error *error)
{
    struct redis_store *store = store_of(backend);
    struct scan scan = {store, only_unsettled, visit, context};
    bool healthy = connect_for_walk(store, error);
    for (struct redis_node *node = NULL;
         healthy && !scan.stopped && (node = redis_next_primary(store->redis, node));)
        healthy = scan_node(&scan, node, error);
    tdestroy(scan.seen, free);
    return healthy;
}

/* Upkeep */

static bool measure_node(struct redis_node *node, struct store_usage *usage, struct error *error)
{
    redisReply *keys = redis_node_ready(node, error) ? redis_node_ask(node, "DBSIZE", error) : NULL;
    redisReply *info = keys ? redis_node_ask(node, "INFO memory", error) : NULL;
    int64_t bytes = 0;
    if (info) {
        usage->rows += keys->integer;
        if (slice_to_integer(redis_info_value(info, "used_memory_dataset"), &bytes))
            usage->bytes += bytes;
    }
    freeReplyObject(keys);
    freeReplyObject(info);
    return info != NULL;
}

static bool measure(struct backend *backend, struct store_usage *usage, struct error *error)
{
    struct redis_store *store = store_of(backend);
    *usage = (struct store_usage){0};
    bool healthy = connect_for_walk(store, error);
    for (struct redis_node *node = NULL;
         healthy && (node = redis_next_primary(store->redis, node));)
        healthy = measure_node(node, usage, error);
    usage->rows -= usage->rows > 0; /* the format's key */
    return healthy;
}

/* All that expiry leaves behind is an unsettled row's place in the index, which listing removes. */
static bool purge(struct backend *backend, bool *more, struct error *error)
{
    struct redis_store *store = store_of(backend);
    struct scan scan = {store, .only_unsettled = true, .stopped = true};
    *more = false;
    return !redis_batch_has_index(store->redis) ||
           (remote_connect(&store->remote, error) &&
            scan_page(&scan, redis_next_primary(store->redis, NULL), &store->purge_cursor, error));
}

static bool check_format(struct redis_store *store, bool must_exist, struct error *error)
{
    struct redis_script script;
    const struct slice words[] = {SLICE(REDIS_FORMAT_KEY), must_exist ? SLICE("") : SLICE(FORMAT)};
    struct redis_call call = {&script, words, 1, COUNT_OF(words), .by_source = true};
    if (!redis_script_init(&script, redis_format_script))
        return error_set(error, "out of memory");
    if (!redis_run(store->redis, &call, 1, error))
        return error_prefix(error, "cannot read " REDIS_FORMAT_KEY);

    struct slice format = redis_text(call.reply);
    bool ours = slice_is(format, FORMAT);
    int64_t number;
    if (call.reply->type == REDIS_REPLY_NIL)
        error_write(error, "this database holds no store; check the host and the database number");
    else if (!slice_to_integer(format, &number))
        error_write(error, REDIS_FORMAT_KEY " is damaged or not idem's; use another database");
    else if (!ours)
        error_write(error,
                    "the store has format %lld, from a newer idem; this one reads format " FORMAT
                    ", so upgrade it",
                    (long long)number);
    freeReplyObject(call.reply);
    return ours;
}

static void close_redis(struct backend *backend)
{
    struct redis_store *store = store_of(backend);
    redis_close(store->redis);
    arena_free(&store->remote.scratch);
    free(store);
}

struct backend *redis_backend_open(const struct store_settings *settings, struct error *error)
{
    static const struct backend_calls calls = {
        .apply = remote_apply,
        .scan = scan_rows,
        .measure = measure,
        .purge = purge,
        .close = close_redis,
    };
    struct redis_store *store = calloc(1, sizeof *store);
    if (!store || !redis_script_init(&store->script, redis_rows_script)) {
        free(store);
        error_write(error, "out of memory");
        return NULL;
    }
    store->remote = (struct remote){{&calls}, connect_redis, apply_part, settings->max_size};
    store->redis = redis_open(settings->location, error);
    if (store->redis && remote_connect(&store->remote, error) &&
        check_format(store, settings->must_exist, error))
        return &store->remote.backend;
    close_redis(&store->remote.backend);
    return NULL;
}
