/* Steps a second: bench_lock idem|hand cycle|renew THREADS SECONDS STORE...
 *
 * A cycle acquires a lock and releases it. Each thread has a name of its own. "hand" makes one
 * durable call for each move, raises a counter as it acquires, and starts nothing that would renew.
 * It sends to all Redis servers before it reads from any, and does not reconcile their counters. */
#include "harness.h"
#include "idem.h"
#include "lock/arbiter.h"

enum { LEASE = MINUTE };

static const char *const *stores;
static size_t store_count;
static struct words names[MOST_THREADS];

static idem_locker *locker;
static struct arbiter *arbiter;
static struct lease leases[MOST_THREADS];

static void cycle_with_idem(struct worker *worker)
{
    idem_lock *lock;
    CHECK(idem_lock_acquire(locker, names[worker->number].text, NULL, &lock, NULL) == IDEM_OK);
    CHECK(idem_lock_release(lock, NULL) == IDEM_OK);
}

/* The library renews by itself, so these two go beneath its public calls. */
static void acquire_with_idem(struct worker *worker)
{
    struct lease *lease = &leases[worker->number];
    *lease = (struct lease){slice_of(names[worker->number].text), LEASE};
    CHECK(arbiter->acquire(arbiter, lease, &(struct error){""}) == LEASE_DONE);
}

static void renew_with_idem(struct worker *worker)
{
    CHECK(arbiter->renew(arbiter, &leases[worker->number], &(struct error){""}) == LEASE_DONE);
}

enum move { ACQUIRE, RENEW, RELEASE };

static struct connection connections[MOST_THREADS][REDLOCK_MOST_SERVERS];
static struct words owners[MOST_THREADS];

static void move_on_redis(struct connection *servers, enum move move, const char *name,
                          const char *owner)
{
    static const char *const scripts[] = {
        [ACQUIRE] = "return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) "
                    "and redis.call('INCR', KEYS[2])",
        [RENEW] = "return redis.call('GET', KEYS[1]) == ARGV[1] "
                  "and redis.call('PEXPIRE', KEYS[1], ARGV[2])",
        [RELEASE] = "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])",
    };
    for (size_t i = 0; i < store_count; i++) {
        redisAppendCommand(servers[i].redis, "EVAL %s 2 %s %s:fence %s %d", scripts[move], name,
                           name, owner, LEASE);
        CHECK(redisBufferWrite(servers[i].redis, NULL) == REDIS_OK);
    }
    for (size_t i = 0; i < store_count; i++) {
        void *reply;
        CHECK(redisGetReply(servers[i].redis, &reply) == REDIS_OK && outcome_of(reply).rows);
    }
}

static void move_in_sql(struct connection *db, enum move move, const char *name, const char *owner)
{
    static const char *const statements[] = {
        [ACQUIRE] =
            "INSERT INTO locks AS held (expires_at, name, owner, fence) "
            "VALUES ($1, $2, $3, 1) ON CONFLICT (name) DO UPDATE SET fence = held.fence + 1,"
            " owner = excluded.owner, expires_at = excluded.expires_at "
            "WHERE held.expires_at < excluded.expires_at - 60000000 RETURNING fence",
        [RENEW] = "UPDATE locks SET expires_at = $1 WHERE name = $2 AND owner = $3",
        [RELEASE] = "UPDATE locks SET expires_at = $1 WHERE name = $2 AND owner = $3",
    };
    /* In microseconds, of which the lease is the 60000000 above, since SQLite skips an update that
     * changes nothing. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char expiry[24];
    snprintf(expiry, sizeof expiry, "%ld",
             move == RELEASE ? 0 : (now.tv_sec + LEASE / SECOND) * 1000000 + now.tv_nsec / 1000);
    take_turn(db, true);
    CHECK(SQL(db, statements[move], TEXT(expiry), TEXT(name), TEXT(owner)).rows);
    take_turn(db, false);
}

static void move_by_hand(struct worker *worker, enum move move)
{
    struct connection *own = connections[connections[0]->sqlite ? 0 : worker->number];
    if (move == ACQUIRE)
        owners[worker->number] = random_key(&worker->random);
    (own->redis ? move_on_redis : move_in_sql)(own, move, names[worker->number].text,
                                               owners[worker->number].text);
}

static void acquire_by_hand(struct worker *worker)
{
    move_by_hand(worker, ACQUIRE);
}

static void renew_by_hand(struct worker *worker)
{
    move_by_hand(worker, RENEW);
}

static void cycle_by_hand(struct worker *worker)
{
    move_by_hand(worker, ACQUIRE);
    move_by_hand(worker, RELEASE);
}

static void open_by_hand(int threads)
{
    char table[160];
    snprintf(table, sizeof table,
             "CREATE TABLE IF NOT EXISTS locks (name TEXT PRIMARY KEY, owner TEXT, fence BIGINT, "
             "expires_at BIGINT)%s",
             clustered(stores[0]));
    for (int i = 0; i < threads && !connections[0]->sqlite; i++)
        for (size_t server = 0; server < store_count; server++)
            connection_open(&connections[i][server], stores[server], true, table);
}

int main(int count, char **words)
{
    CHECK(count >= 6 && count - 5 <= REDLOCK_MOST_SERVERS && atoi(words[3]) <= MOST_THREADS);
    bool hand = strcmp(words[1], "hand") == 0;
    bool renewing = strcmp(words[2], "renew") == 0;
    int threads = atoi(words[3]);
    stores = (const char *const *)words + 5;
    store_count = (size_t)count - 5;
    uint64_t random = random_seed();
    for (int i = 0; i < threads; i++)
        names[i] = random_key(&random);

    struct error error;
    if (hand)
        open_by_hand(threads);
    else if (!renewing)
        CHECK(idem_locker_open(stores, store_count, &locker, NULL) == IDEM_OK);
    else if (strncmp(stores[0], "redis:", 6) == 0)
        arbiter = must(redlock_open(stores, store_count, &error));
    else
        arbiter = must(row_lease_open(stores[0], &error));

    void (*cycle)(struct worker *) = hand ? cycle_by_hand : cycle_with_idem;
    void (*acquire)(struct worker *) = hand ? acquire_by_hand : acquire_with_idem;
    void (*renew)(struct worker *) = hand ? renew_by_hand : renew_with_idem;
    steps_a_second(renewing ? acquire : cycle, threads, 0);
    printf("%.1f\n", steps_a_second(renewing ? renew : cycle, threads, atof(words[4])));
    return 0;
}
