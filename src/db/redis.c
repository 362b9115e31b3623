/* A run goes in rounds. Each round writes every unfinished call to its node, and then reads the
 * replies. MOVED, ASK, TRYAGAIN and NOSCRIPT all say that the call did not run, so it joins the
 * next round. Any other error, and any broken connection, ends the call. */
#include "db/redis.h"

#include "base/clock.h"

#include <openssl/ssl.h>
#include <stdlib.h>

enum { SLOTS = 16384, ROUNDS_WITHOUT_PAUSE = 4, MOST_ROUNDS = 100 };

struct redis {
    struct arena arena;
    struct redis_url url;
    SSL_CTX *tls;
    int64_t patience;
    struct redis_node *nodes;   /* the URL's, then those that a cluster has named */
    struct redis_node **owners; /* for each slot of a cluster; NULL for a single server */
    bool map_is_stale;
    const struct redis_node *last_speaker;
};

bool redis_script_init(struct redis_script *script, const char *source)
{
    unsigned char sum[SHA_DIGEST_LENGTH];
    if (!SHA1((const unsigned char *)source, strlen(source), sum))
        return false;
    script->source = source;
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(script->digest + 2 * i, 3, "%02x", sum[i]);
    return true;
}

/* Nodes */

/* Finds or adds it. NULL without memory. */
static struct redis_node *node_at(struct redis *redis, const struct redis_address *address)
{
    struct redis_node **link = &redis->nodes;
    for (; *link; link = &(*link)->next)
        if ((*link)->address.port == address->port && !strcmp((*link)->address.host, address->host))
            return *link;
    *link = arena_try(&redis->arena, sizeof **link);
    if (*link)
        **link = (struct redis_node){.url = &redis->url,
                                     .tls = redis->tls,
                                     .address = *address,
                                     .stream.patience = redis->patience};
    return *link;
}

/* A cluster leaves out the host when it is that of the node that speaks. */
static struct redis_node *node_named(struct redis *redis, const struct redis_node *speaker,
                                     struct slice host, int64_t port)
{
    struct redis_address address;
    if (host.size == 0)
        host = slice_of(speaker->address.host);
    return redis_address_make(host, port, &address) ? node_at(redis, &address) : NULL;
}

static bool blame(struct redis *redis, const struct redis_node *node, struct error *error)
{
    redis->map_is_stale = true;
    if (node != redis->nodes || node->next)
        error_write_prefix(error, "node %s:%d", node->address.host, node->address.port);
    return false;
}

static bool configure(struct redis *redis, const char *text, struct error *error)
{
    const struct redis_url *url = &redis->url;
    if (!redis_url_parse(text, &redis->arena, &redis->url, error))
        return false;
    if (url->tls) {
        redis->tls = stream_tls_context(url->authorities, url->certificate, url->key, error);
        if (!redis->tls)
            return false;
    }
    for (size_t i = 0; i < url->seed_count; i++)
        if (!node_at(redis, &url->seeds[i]))
            return error_set(error, "out of memory");
    return true;
}

struct redis *redis_open(const char *url, struct error *error)
{
    struct redis *redis = calloc(1, sizeof *redis);
    if (!redis) {
        error_write(error, "out of memory");
        return NULL;
    }
    redis->patience = 5 * SECOND;
    if (configure(redis, url, error))
        return redis;
    redis_close(redis);
    return NULL;
}

void redis_doubt_map(struct redis *redis)
{
    redis->map_is_stale = true;
}

void redis_disconnect(struct redis *redis)
{
    for (struct redis_node *node = redis->nodes; node; node = node->next)
        redis_node_close(node);
    redis->map_is_stale = true;
}

void redis_close(struct redis *redis)
{
    if (!redis)
        return;
    redis_disconnect(redis);
    SSL_CTX_free(redis->tls);
    arena_free(&redis->arena);
    free(redis->owners);
    free(redis);
}

void redis_set_patience(struct redis *redis, int64_t patience)
{
    redis->patience = patience;
    for (struct redis_node *node = redis->nodes; node; node = node->next)
        node->stream.patience = patience;
}

bool redis_is_cluster(const struct redis *redis)
{
    return redis->owners != NULL;
}

bool redis_is_relaxed(const struct redis *redis)
{
    return redis->url.relaxed;
}

bool redis_waits_for_replicas(const struct redis *redis)
{
    return redis->url.replicas > 0;
}

bool redis_was_refused(const struct redis *redis)
{
    for (const struct redis_node *node = redis->nodes; node; node = node->next)
        if (node->refused)
            return true;
    return false;
}

const char *redis_identity(const struct redis *redis)
{
    return redis->last_speaker ? redis->last_speaker->identity.text : "";
}

struct redis_node *redis_next_primary(const struct redis *redis, const struct redis_node *previous)
{
    struct redis_node *node = previous ? previous->next : redis->nodes;
    while (node && redis->owners && !node->owns_slots)
        node = node->next;
    return node;
}

/* The map of a cluster */

/* CRC-16/XMODEM of the key's tag, as the cluster specification has it. */
static size_t slot_of(struct slice key)
{
    struct slice tag = redis_key_tag(key);
    unsigned sum = 0;
    for (size_t i = 0; i < tag.size; i++) {
        sum ^= (unsigned)(unsigned char)tag.data[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            sum = sum << 1 ^ (sum & 0x8000 ? 0x1021 : 0);
    }
    return sum % SLOTS;
}

/* One item of CLUSTER SLOTS: [first, last, [host, port, ...], replicas...]. */
static bool map_range(struct redis *redis, const struct redis_node *speaker,
                      const redisReply *range)
{
    if (!redis_has_items(range, 3) || !redis_has_items(range->element[2], 2))
        return false;
    long long first = range->element[0]->integer;
    long long last = range->element[1]->integer;
    redisReply *const *primary = range->element[2]->element;
    struct redis_node *owner =
        node_named(redis, speaker, redis_text(primary[0]), primary[1]->integer);
    if (!owner || first < 0 || last >= SLOTS)
        return false;
    owner->owns_slots = true;
    for (long long slot = first; slot <= last; slot++)
        redis->owners[slot] = owner;
    return true;
}

static bool read_map(struct redis *redis, struct redis_node *speaker, struct error *error)
{
    if (!redis->owners)
        redis->owners = calloc(SLOTS, sizeof *redis->owners);
    if (!redis->owners)
        return error_set(error, "out of memory");
    redisReply *ranges = redis_node_ask(speaker, "CLUSTER SLOTS", error);
    if (!ranges)
        return false;
    bool whole = redis_has_items(ranges, 1);
    for (struct redis_node *node = redis->nodes; whole && node; node = node->next)
        node->owns_slots = false;
    for (size_t i = 0; whole && i < ranges->elements; i++)
        whole = map_range(redis, speaker, ranges->element[i]);
    freeReplyObject(ranges);
    redis->map_is_stale = !whole;
    return whole || error_set(error, "the cluster gave no usable map of its slots");
}

static bool start_from(struct redis *redis, struct redis_node *node, struct error *error)
{
    if (!redis_node_ready(node, error))
        return false;
    if (node->clustered)
        return read_map(redis, node, error);
    node->refused = redis->nodes->next != NULL;
    return !node->refused || error_set(error, "it is not in a cluster, so name one host only");
}

bool redis_ready(struct redis *redis, struct error *error)
{
    for (struct redis_node *node = redis->nodes; node; node = node->next)
        node->refused = false;
    if (redis->owners && !redis->map_is_stale)
        return true;
    /* A node that is connected goes first, since the others may be the ones that are down. */
    struct redis_node *first = redis->nodes;
    CHECK(first);
    for (struct redis_node *node = first; node && !first->stream.open; node = node->next)
        if (node->stream.open)
            first = node;
    struct redis_node *node = first;
    do {
        if (start_from(redis, node, error))
            return true;
        blame(redis, node, error);
        if (node->refused)
            return false;
        node = node->next ? node->next : redis->nodes;
    } while (node != first);
    return false;
}

/* Running calls */

struct run {
    struct redis *redis;
    struct redis_call *calls;
    size_t count;
    struct error *error;
};

static void queue_call(struct redis_call *call)
{
    struct redis_node *node = call->node;
    if (call->asking) {
        redis_node_begin(node, 1);
        redis_node_add(node, SLICE("ASKING"));
    }
    if (!call->script) {
        redis_node_begin(node, 2);
        redis_node_add(node, SLICE("GET"));
        redis_node_add(node, call->words[0]);
        return;
    }
    redis_node_begin(node, 3 + call->word_count);
    redis_node_add(node, call->by_source ? SLICE("EVAL") : SLICE("EVALSHA"));
    redis_node_add(node, slice_of(call->by_source ? call->script->source : call->script->digest));
    redis_node_add_number(node, (int64_t)call->key_count);
    for (size_t i = 0; i < call->word_count; i++)
        redis_node_add(node, call->words[i]);
}

static bool send_to(const struct run *run, struct redis_node *node)
{
    const struct redis *redis = run->redis;
    if ((redis->owners || !node->stream.open) && !redis_node_ready(node, run->error))
        return false;
    for (size_t i = 0; i < run->count; i++)
        if (run->calls[i].node == node)
            queue_call(&run->calls[i]);
    if (redis->url.replicas > 0) {
        redis_node_begin(node, 3);
        redis_node_add(node, SLICE("WAIT"));
        redis_node_add_number(node, redis->url.replicas);
        redis_node_add_number(node, redis->patience / 2 + 1);
    }
    return redis_node_flush(node, run->error);
}

static bool confirm_replicas(const struct run *run, struct redis_node *node)
{
    long long wanted = run->redis->url.replicas;
    if (wanted == 0)
        return true;
    redisReply *reply = redis_node_receive(node, run->error);
    if (!reply)
        return false;
    bool enough = reply->type == REDIS_REPLY_INTEGER && reply->integer >= wanted;
    if (reply->type == REDIS_REPLY_ERROR)
        error_write(run->error, "cannot wait for replicas: %s", reply->str);
    else if (!enough)
        error_write(run->error,
                    "only %lld of %lld replicas confirmed the write; bring the others back, or "
                    "lower ?replicas",
                    reply->integer, wanted);
    freeReplyObject(reply);
    return enough;
}

static bool receive_from(const struct run *run, struct redis_node *node)
{
    for (size_t i = 0; i < run->count; i++) {
        struct redis_call *call = &run->calls[i];
        if (call->node != node)
            continue;
        for (int replies = call->asking ? 2 : 1; replies > 0; replies--) {
            freeReplyObject(call->reply);
            call->reply = redis_node_receive(node, run->error);
            if (!call->reply)
                return false;
        }
    }
    run->redis->last_speaker = node;
    return confirm_replicas(run, node);
}

static void fail_calls_to(const struct run *run, struct redis_node *node)
{
    node->involved = blame(run->redis, node, run->error);
    for (size_t i = 0; i < run->count; i++) {
        struct redis_call *call = &run->calls[i];
        if (call->node == node) {
            freeReplyObject(call->reply);
            *call = (struct redis_call){0};
        }
    }
}

/* `target` is "SLOT HOST:PORT", where the host may hold colons. */
static struct redis_node *redirection(struct redis *redis, const struct redis_node *speaker,
                                      struct slice target)
{
    slice_cut(&target, ' ');
    size_t digits_at = target.size;
    while (digits_at > 0 && target.data[digits_at - 1] != ':')
        digits_at--;
    int64_t port;
    if (digits_at == 0 || !slice_to_integer(slice_from(target, digits_at), &port))
        return NULL;
    return node_named(redis, speaker, slice_first(target, digits_at - 1), port);
}

/* Where a call that got an error reply goes next; NULL if it has failed. */
static struct redis_node *next_stop(struct redis *redis, struct redis_call *call)
{
    struct slice rest = redis_text(call->reply);
    struct slice code = slice_cut(&rest, ' ');
    if (slice_is(code, "NOSCRIPT")) {
        call->by_source = true;
        return call->node;
    }
    call->asking = slice_is(code, "ASK");
    if (slice_is(code, "TRYAGAIN"))
        return call->node;
    if (!redis->owners || (!call->asking && !slice_is(code, "MOVED")))
        return NULL;
    redis->map_is_stale |= !call->asking;
    return redirection(redis, call->node, rest);
}

static bool is_lasting(struct slice reply)
{
    return slice_starts_with(reply, "NOPERM") || slice_starts_with(reply, "CROSSSLOT");
}

/* True if the call goes into another round. */
static bool follow_up(const struct run *run, struct redis_call *call, bool last_round)
{
    struct redis_node *speaker = call->node;
    if (!speaker || !call->reply || call->reply->type != REDIS_REPLY_ERROR ||
        (!call->script && slice_starts_with(redis_text(call->reply), "WRONGTYPE"))) {
        call->node = NULL;
        return false;
    }
    call->node = last_round ? NULL : next_stop(run->redis, call);
    if (!call->node) {
        error_write(run->error, "%s", call->reply->str);
        speaker->refused = is_lasting(redis_text(call->reply));
        blame(run->redis, speaker, run->error);
        redis_node_close(speaker);
    }
    freeReplyObject(call->reply);
    call->reply = NULL;
    return call->node != NULL;
}

static bool play_round(const struct run *run, bool last_round)
{
    for (size_t i = 0; i < run->count; i++)
        if (run->calls[i].node)
            run->calls[i].node->involved = true;
    for (struct redis_node *node = run->redis->nodes; node; node = node->next)
        if (node->involved && !send_to(run, node))
            fail_calls_to(run, node);
    for (struct redis_node *node = run->redis->nodes; node; node = node->next) {
        if (node->involved && !receive_from(run, node))
            fail_calls_to(run, node);
        node->involved = false;
    }
    bool again = false;
    for (size_t i = 0; i < run->count; i++)
        again |= follow_up(run, &run->calls[i], last_round);
    return again;
}

bool redis_run(struct redis *redis, struct redis_call *calls, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct redis_node *owner = redis->owners ? redis->owners[slot_of(calls[i].words[0])] : NULL;
        calls[i].node = owner ? owner : redis->nodes;
        calls[i].reply = NULL;
    }
    struct run run = {redis, calls, count, error};
    for (int round = 1; play_round(&run, round == MOST_ROUNDS); round++)
        if (round >= ROUNDS_WITHOUT_PAUSE)
            clock_sleep(redis->patience / MOST_ROUNDS / 2);
    for (size_t i = 0; i < count; i++)
        if (!calls[i].reply)
            return false;
    return true;
}
