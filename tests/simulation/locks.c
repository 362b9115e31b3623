/* Runs the library's locks through seeded schedules: simulate_locks FIRST_SEED COUNT
 *
 * All of src/lock is real, with its threads. The servers are models: one store of rows, or Redis
 * servers that do what the four scripts say. Messages are delayed, lost and delivered late, servers
 * go down, holders are paused or die, and in some schedules the servers' clocks jump. */
#include "base/clock.h"
#include "db/redis.h"
#include "idem.h"
#include "simulation/fibers.h"
#include "simulation/model.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdlib.h>

enum { HOLDERS = 3, TURNS = 4, MOST_SERVERS = 5, LEASE = SECOND, STORE_PATIENCE = 5 * SECOND };

struct server {
    int64_t down_until;
    int64_t ahead; /* of the true time */
    struct words owner;
    int64_t expires_at;
    int64_t counter;
};

struct holder {
    struct process process;
    bool dead; /* it runs on to free its memory, but nothing that it does is seen */
    idem_lock *lock;
};

static struct world {
    uint64_t seed;
    size_t redis_count; /* 0 for a store of rows */
    bool clocks_jump;
    int64_t mishaps; /* of each 100 messages */
    struct server servers[MOST_SERVERS];
    struct model rows;
    struct process network;
    struct holder holders[HOLDERS + 1];
    int at_work;
    uint64_t highest_fence;
    uint64_t *fences;
    size_t fence_count;
    struct arena memory;
} world;

enum sight { GRANT, TAKEOVER, BUSY, UNREACHABLE, LOSS, OUTLIVED, LATE, DEATH, SIGHTS };
static const char *const sight_names[SIGHTS] = {
    "grants", "grants past a stale holder", "busy",          "unreachable",
    "lost",   "held past the first lease",  "late messages", "deaths"};
static int64_t seen[SIGHTS];

static void require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "seed %" PRIu64 " breaks the rule that %s\n", world.seed, rule);
    _Exit(1);
}

/* The network */

struct message {
    struct server *server;
    void (*serve)(struct message *);
    const char *script;
    struct words owner;
    int64_t number; /* the script's argument, and then its reply */
    struct row_op op;
};

static bool deliver(struct message *message)
{
    bool up = fibers_now() >= message->server->down_until;
    if (up)
        message->serve(message);
    return up;
}

static void *deliver_late(void *message)
{
    fiber_sleep(fibers_pick(2 * LEASE));
    seen[LATE] += deliver(message);
    return NULL;
}

/* `message` must last as long as the world. False if no answer came. */
static bool exchange(struct message *message, int64_t patience, struct error *error)
{
    enum { DROPPED, HELD_UP, UNANSWERED, SLOW, MISHAPS };
    int64_t fate = fibers_pick(100) < world.mishaps ? fibers_pick(MISHAPS) : MISHAPS;
    int64_t longest_trip = fate == SLOW ? patience / 2 : 4;
    fiber_sleep(fibers_pick(longest_trip));
    bool dead = CONTAINER_OF(fiber_process(), struct holder, process)->dead;
    if (!dead && fate == HELD_UP)
        fiber_start(&world.network, deliver_late, message);
    bool answered =
        !dead && fate != DROPPED && fate != HELD_UP && deliver(message) && fate != UNANSWERED;
    fiber_sleep(fibers_pick(answered || fibers_pick(2) ? longest_trip : patience));
    return answered || error_set(error, "no answer");
}

/* A store of rows */

static void serve_row(struct message *message)
{
    world.rows.now = fibers_now() + message->server->ahead;
    model_apply(&world.rows, &message->op);
}

struct store *__wrap_store_open(const struct store_settings *settings, struct error *error)
{
    return (struct store *)world.servers;
}

void __wrap_store_close(struct store *store)
{
}

bool __wrap_store_apply(struct store *store, struct row_op *op, struct error *error)
{
    struct message *message = ARENA_NEW(&world.memory, struct message);
    *message = (struct message){world.servers, serve_row, .op = model_copy_op(op, &world.memory)};
    bool answered = exchange(message, STORE_PATIENCE, error);
    if (answered)
        *op = message->op;
    return answered;
}

/* Redis servers */

struct redis {
    struct server *server;
    int64_t patience;
};

static void serve_script(struct message *message)
{
    struct server *server = message->server;
    int64_t now = fibers_now() + server->ahead, argument = message->number;
    bool held = now <= server->expires_at;
    bool ours = held && strcmp(server->owner.text, message->owner.text) == 0;
    bool agreed = ours;
    message->number = 0;
    if (strstr(message->script, "'NX'")) {
        if ((agreed = !held))
            *server = (struct server){server->down_until, server->ahead, message->owner,
                                      now + argument, message->number = server->counter + 1};
    } else if (strstr(message->script, "'SET'")) {
        if ((agreed = ours && argument >= server->counter))
            server->counter = argument;
    } else if (ours) {
        server->expires_at = strstr(message->script, "'DEL'") ? 0 : now + argument;
    }
    if (!agreed)
        message->number = -1;
}

struct redis *__wrap_redis_open(const char *url, struct error *error)
{
    struct redis *redis = ARENA_NEW(&world.memory, struct redis);
    redis->server = &world.servers[url[strlen(url) - 1] - 'a'];
    return redis;
}

void __wrap_redis_close(struct redis *redis)
{
}

void __wrap_redis_set_patience(struct redis *redis, int64_t patience)
{
    redis->patience = patience;
}

bool __wrap_redis_ready(struct redis *redis, struct error *error)
{
    return true;
}

bool __wrap_redis_was_refused(const struct redis *redis)
{
    return false;
}

const char *__wrap_redis_identity(const struct redis *redis)
{
    return "";
}

bool __wrap_redis_run(struct redis *redis, struct redis_call *call, size_t count,
                      struct error *error)
{
    const struct slice *arguments = call->words + call->key_count;
    struct message *message = ARENA_NEW(&world.memory, struct message);
    *message = (struct message){redis->server, serve_script, call->script->source};
    snprintf(message->owner.text, sizeof message->owner.text, "%.*s", SLICE_ARGS(arguments[0]));
    CHECK(slice_to_integer(arguments[1], &message->number));
    if (!exchange(message, redis->patience, error))
        return false;
    call->reply = must(malloc(sizeof *call->reply));
    *call->reply = (redisReply){.type = REDIS_REPLY_INTEGER, .integer = message->number};
    return true;
}

/* Holders */

static void note_grant(uint64_t fence, uint64_t highest_before_asking)
{
    require(fence > highest_before_asking, "a fence is above all granted before it was asked for");
    require(fence > world.highest_fence || world.clocks_jump, "fences only rise");
    for (size_t i = 0; i < world.fence_count; i++)
        require(world.fences[i] != fence, "no fence is granted twice");
    *ARENA_PUSH(&world.memory, world.fences, world.fence_count) = fence;
    world.highest_fence = MAXIMUM(world.highest_fence, fence);
    seen[GRANT]++;
    for (struct holder *other = world.holders; other < world.holders + HOLDERS; other++)
        seen[TAKEOVER] += other->lock != NULL;
}

static idem_status take_turn(struct holder *holder, int64_t wait)
{
    static const char *const urls[] = {"redis://a", "redis://b", "redis://c", "redis://d",
                                       "redis://e"};
    idem_locker *locker;
    CHECK(idem_locker_open(world.redis_count ? urls : &(const char *){"rows"},
                           MAXIMUM(world.redis_count, 1), &locker, NULL) == IDEM_OK);
    uint64_t highest = world.highest_fence;
    idem_lock *lock;
    idem_status status =
        idem_lock_acquire(locker, "job", &(idem_lock_options){LEASE, wait}, &lock, NULL);
    seen[BUSY] += status == IDEM_BUSY;
    seen[UNREACHABLE] += status == IDEM_STORE_FAILED;
    if (lock && !holder->dead) {
        note_grant(idem_lock_fence(lock), highest);
        holder->lock = lock;
        int64_t work = fibers_pick(fibers_pick(2) ? 2 * LEASE : 10);
        fiber_sleep(work);
        seen[OUTLIVED] += work > LEASE && idem_lock_remaining(lock) > 0;
        holder->lock = NULL;
    }
    idem_status released = idem_lock_release(lock, NULL);
    seen[LOSS] += released == IDEM_LOST;
    idem_locker_close(locker);
    holder->dead = false;
    return status == IDEM_OK ? released : status;
}

static void *take_turns(void *holder)
{
    for (int turn = 0; turn < TURNS; turn++) {
        fiber_sleep(fibers_pick(2) ? fibers_pick(LEASE) : 0);
        take_turn(holder, fibers_pick(2 * LEASE));
    }
    world.at_work--;
    return NULL;
}

static void *take_last_turn(void *holder)
{
    require(take_turn(holder, 0) == IDEM_OK, "the lock works once the faults are over");
    return NULL;
}

static bool is_lease_running(void)
{
    for (const struct model_row *at = world.rows.rows; at < world.rows.rows + MODEL_ROWS; at++)
        if (at->used)
            return fibers_now() <= at->row.written_at + LEASE;
    size_t running = 0;
    for (size_t i = 0; i < world.redis_count; i++)
        running += fibers_now() <= world.servers[i].expires_at;
    return running > world.redis_count / 2;
}

/* A dead holder counts too: its command may run until the lease ends. */
static void check_exclusion(void)
{
    int sure = 0;
    for (struct holder *holder = world.holders; holder <= world.holders + HOLDERS; holder++) {
        fibers_use_clock_of(&holder->process);
        sure += holder->lock && idem_lock_remaining(holder->lock) > 0;
    }
    if (sure == 0 || world.clocks_jump)
        return;
    require(sure == 1, "one holder at most is sure of the lock");
    require(is_lease_running(), "a holder gives up before the servers do");
}

/* Faults */

static void cause_a_fault(void)
{
    struct holder *holder = &world.holders[fibers_pick(HOLDERS)];
    struct server *server = &world.servers[fibers_pick((int64_t)MAXIMUM(world.redis_count, 1))];
    int64_t span = fibers_pick(2 * LEASE), kind = fibers_pick(8);
    if (kind < 2) {
        holder->process.paused_until = fibers_now() + span;
    } else if (kind == 2) {
        holder->dead = true;
        seen[DEATH] += holder->lock != NULL;
    } else if (kind < 5 && world.clocks_jump) {
        server->ahead += span;
    } else {
        server->down_until = fibers_now() + (world.redis_count > 1 ? span : span / 4);
    }
}

static void *direct(void *unused)
{
    static const size_t redis_counts[] = {0, 0, 1, 2, 3, 4, 5, 5};
    world.redis_count = redis_counts[fibers_pick(COUNT_OF(redis_counts))];
    world.clocks_jump = fibers_pick(3) == 0;
    world.mishaps = fibers_pick(25);
    /* Counters that differ, as after outages, call for the second ballot. */
    for (size_t i = 0; i < world.redis_count; i++)
        world.servers[i].counter = fibers_pick(100);
    for (; world.at_work < HOLDERS; world.at_work++) {
        struct holder *holder = &world.holders[world.at_work];
        holder->process.slowness = fibers_pick(10);
        fiber_start(&holder->process, take_turns, holder);
    }
    for (int64_t longest_calm = 100 + fibers_pick(LEASE); world.at_work > 0;) {
        cause_a_fault();
        fiber_sleep(fibers_pick(longest_calm) + 100);
    }
    world.mishaps = 0;
    fiber_sleep(4 * LEASE);
    fiber_start(&world.holders[HOLDERS].process, take_last_turn, &world.holders[HOLDERS]);
    return NULL;
}

int main(int count, char **words)
{
    CHECK(count == 3);
    uint64_t first = strtoull(words[1], NULL, 10), seeds = strtoull(words[2], NULL, 10);
    for (uint64_t seed = first; seed < first + seeds; seed++) {
        world = (struct world){.seed = seed};
        fibers_run(seed, direct, check_exclusion);
        model_free(&world.rows);
        arena_free(&world.memory);
    }
    printf("{\"seeds\": %" PRIu64, seeds);
    for (size_t i = 0; i < SIGHTS; i++)
        printf(", \"%s\": %" PRId64, sight_names[i], seen[i]);
    puts("}");
    return 0;
}
