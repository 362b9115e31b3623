/* Lua scripts and plain reads, on one Redis server or a cluster. One thread at a time may use it.
 */
#pragma once

#include "db/redis_node.h"

struct redis;

struct redis_script {
    const char *source;
    char digest[41];
};

/* False without memory. */
bool redis_script_init(struct redis_script *script, const char *source);

struct redis_call {
    /* NULL for a GET of the one key. If that holds no string, its reply is nil or WRONGTYPE. */
    const struct redis_script *script;
    const struct slice *words; /* at least one key, and then the arguments */
    size_t key_count;
    size_t word_count;

    /* For the caller to free. NULL if the call failed, and then it may have run all the same. */
    redisReply *reply;

    /* The client's own. */
    struct redis_node *node; /* NULL once the call is over */
    bool asking;
    bool by_source;
};

/* Reads the URL, and does not connect yet. Errors here and below do not name the URL. */
struct redis *redis_open(const char *url, struct error *error);
void redis_close(struct redis *redis);

/* The longest wait for a silent server. It starts at 5 seconds. */
void redis_set_patience(struct redis *redis, int64_t patience);

/* Connects if need be, or brings the map of a cluster up to date. Call it before each use. */
bool redis_ready(struct redis *redis, struct error *error);

/* Sends all the calls before it reads any reply, in no promised order, and follows a cluster's
 * redirections. It never repeats a call that may have run. False if any has failed. */
bool redis_run(struct redis *redis, struct redis_call *calls, size_t count, struct error *error);

/* Has the next redis_ready read the map of a cluster again. */
void redis_doubt_map(struct redis *redis);
/* Drops the connections, as after an error that a failover would explain. */
void redis_disconnect(struct redis *redis);

/* In a cluster, the keys of one call must share their tag. */
bool redis_is_cluster(const struct redis *redis);
bool redis_is_relaxed(const struct redis *redis);
bool redis_waits_for_replicas(const struct redis *redis);
/* Whether, since redis_ready began, a server failed for a reason that waiting will not cure. */
bool redis_was_refused(const struct redis *redis);
/* Of the server that last answered a call: the same for two URLs that lead to it. */
const char *redis_identity(const struct redis *redis);

/* The servers that hold keys: the first after `previous`, which starts as NULL. */
struct redis_node *redis_next_primary(const struct redis *redis, const struct redis_node *previous);
