/* Keys a second: bench_once idem|hand STORE THREADS SECONDS [new|replay [RESULT_BYTES]]
 *
 * "hand" is what one would write instead: a durable claim before the work and a durable result
 * after it, with no lease. On a server each thread has a connection; on a file they share one. */
#include "base/hash.h"
#include "harness.h"
#include "idem.h"

enum { REPLAYED_KEYS = 256, REPLAYED_BYTES = 8 * MIB };

static const char request[100];
static struct slice reply;
static idem_store *store;
static struct connection connections[MOST_THREADS];
static bool (*once)(struct worker *worker, const char *key); /* true if the work ran */
static uint64_t first_seed;
static uint64_t key_count;

static idem_answer work(void *context, const idem_attempt *attempt, idem_result *result)
{
    idem_result_set(result, 0, (idem_bytes){reply.data, reply.size});
    return IDEM_YES;
}

static bool with_idem(struct worker *worker, const char *key)
{
    idem_result result;
    idem_status status = idem_once(store, key, (idem_bytes){request, sizeof request}, work, NULL,
                                   NULL, &result, NULL);
    CHECK(status >= 0 && result.size == reply.size);
    idem_result_free(&result);
    return status == IDEM_OK;
}

static bool with_sql(struct worker *worker, const char *key)
{
    struct connection *db = &connections[connections->sqlite ? 0 : worker->number];
    struct digest digest = hash_of(slice_make(request, sizeof request));
    take_turn(db, true);
    bool fresh = SQL(db, "INSERT INTO keys (key, request) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                     TEXT(key), BLOB(digest_slice(&digest)))
                     .rows;
    CHECK(fresh ||
          SQL(db, "SELECT request, result FROM keys WHERE key = $1", TEXT(key)).size == reply.size);
    take_turn(db, false);
    if (fresh) {
        take_turn(db, true);
        CHECK(SQL(db, "UPDATE keys SET result = $1 WHERE key = $2", BLOB(reply), TEXT(key)).rows);
        take_turn(db, false);
    }
    return fresh;
}

/* One value holds the request's digest and the result, for which the reply's first bytes stand. */
static bool with_redis(struct worker *worker, const char *key)
{
    redisContext *redis = connections[worker->number].redis;
    struct digest digest = hash_of(slice_make(request, sizeof request));
    struct outcome stored =
        outcome_of(redisCommand(redis, "SET %s %b NX GET", key, &digest, sizeof digest));
    if (stored.rows)
        CHECK(stored.size == reply.size);
    else
        outcome_of(redisCommand(redis, "SET %s %b", key, reply.data, reply.size));
    return !stored.rows;
}

static void new_key(struct worker *worker)
{
    CHECK(once(worker, random_key(&worker->random).text));
}

static bool known_key(struct worker *worker, uint64_t index)
{
    uint64_t seed = first_seed + index;
    return once(worker, random_key(&seed).text);
}

static void store_keys(struct worker *worker)
{
    for (uint64_t i = 0; i < key_count; i++)
        CHECK(known_key(worker, i));
}

static void replay(struct worker *worker)
{
    CHECK(!known_key(worker, random_below(&worker->random, key_count)));
}

static void open_by_hand(const char *location, int threads)
{
    /* SQLite advises against clustering large rows. */
    char table[128];
    snprintf(
        table, sizeof table,
        "CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, request BYTEA, result BYTEA)%s",
        reply.size < KIB ? clustered(location) : "");
    for (int i = 0; i < threads && !connections->sqlite; i++)
        connection_open(&connections[i], location, true, table);
    once = connections->redis ? with_redis : with_sql;
}

int main(int count, char **words)
{
    CHECK(count >= 5 && atoi(words[3]) <= MOST_THREADS);
    int threads = atoi(words[3]);
    bool replaying = count > 5 && strcmp(words[5], "replay") == 0;
    size_t size = count > 6 ? (size_t)atol(words[6]) : 100;
    char *bytes = must(malloc(size));
    random_fill(bytes, size);
    reply = slice_make(bytes, size);

    once = with_idem;
    if (strcmp(words[1], "hand") == 0)
        open_by_hand(words[2], threads);
    else
        CHECK(idem_store_open(words[2], &store, NULL) == IDEM_OK);

    /* All threads draw on the same keys, or one that kept a mutex would replay a single hot one. */
    first_seed = random_seed();
    key_count = replaying ? MINIMUM(REPLAYED_KEYS, REPLAYED_BYTES / size) : 0;
    steps_a_second(store_keys, 1, 0);

    /* Neither side is timed while it prepares, or while a new server process fills its caches. */
    void (*step)(struct worker *) = replaying ? replay : new_key;
    steps_a_second(step, threads, 0);
    printf("%.1f\n", steps_a_second(step, threads, atof(words[4])));
    idem_store_close(store);
    return 0;
}
