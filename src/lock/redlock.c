/* Redlock on one or more independent Redis servers, with fencing tokens.
 *
 * The lock is the bare name, set to random text with an expiry, as in other Redlock clients. The
 * counter is a second key that never expires. To acquire:
 *
 * 1. Set the lock where it is free, and add one to the counter there. It needs a majority. The
 *    fence is the highest of their counts.
 * 2. Unless a majority has that count already, raise the counter to it on those of the same servers
 *    that still hold our lock. It needs a majority too.
 *
 * Any two grants share a server that counted each one's fence while it held that one's lock. Their
 * holds there did not overlap, so the later one added to what the earlier one wrote. */
#include "base/clock.h"
#include "base/random.h"
#include "base/task.h"
#include "lock/arbiter.h"
#include "lock/voter.h"

#include <inttypes.h>
#include <stdlib.h>

enum step { STEP_TAKE, STEP_FENCE, STEP_EXTEND, STEP_FREE, STEP_COUNT };

/* KEYS are the lock and the counter, and ARGV the owner and a number. Below zero means no. */
#define IF_OURS "if redis.pcall('GET', KEYS[1]) ~= ARGV[1] then return -1 end "
#define READ_COUNTER                                                                               \
    "local counter = tonumber(redis.call('GET', KEYS[2]) or 0) "                                   \
    "if not (counter and counter >= 0 and counter < 2 ^ 52) then "                                 \
    "return redis.error_reply('the counter is damaged: ' .. KEYS[2]) end "

static const struct {
    const char *source;
    size_t key_count;
} steps[STEP_COUNT] = {
    [STEP_TAKE] = {READ_COUNTER
                   "if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return -1 "
                   "end redis.call('SET', KEYS[2], string.format('%.0f', counter + 1)) "
                   "return counter + 1",
                   2},
    [STEP_FENCE] = {IF_OURS READ_COUNTER "if counter > tonumber(ARGV[2]) then return -1 end "
                                         "redis.call('SET', KEYS[2], ARGV[2]) return 0",
                    2},
    [STEP_EXTEND] = {IF_OURS "return redis.call('PEXPIRE', KEYS[1], ARGV[2])", 1},
    [STEP_FREE] = {IF_OURS "return redis.call('DEL', KEYS[1])", 1},
};

struct redlock {
    struct arbiter arbiter;
    struct redis_script scripts[STEP_COUNT];
    size_t count;
    struct voter voters[];
};

struct ballot {
    struct redlock *redlock;
    struct vote votes[REDLOCK_MOST_SERVERS];
    size_t tally[CHOICES];
};

/* Ballots */

/* Short beside the lease, so that one silent server leaves time to use it. */
static int64_t patience_for(const struct redlock *redlock, const struct lease *lease)
{
    return redlock->count == 1 ? MINIMUM(lease->duration / 3, 5 * SECOND)
                               : MINIMUM(lease->duration / 5, SECOND);
}

/* Puts `words` to the servers at once. The fence goes only to those that have just said yes. */
static void poll_servers(struct ballot *ballot, enum step step, const struct slice *words,
                         int64_t patience)
{
    struct redlock *redlock = ballot->redlock;
    size_t key_count = steps[step].key_count;
    struct task tasks[REDLOCK_MOST_SERVERS] = {0};
    for (size_t i = 0; i < redlock->count; i++) {
        struct vote *vote = &ballot->votes[i];
        if (step == STEP_FENCE && vote->choice != VOTE_YES)
            continue;
        *vote = (struct vote){
            .voter = &redlock->voters[i],
            .call = {&redlock->scripts[step], words, key_count, key_count + 2, .by_source = true},
            .patience = patience,
        };
        if (i + 1 < redlock->count)
            task_start(&tasks[i], voter_cast, vote);
        else
            voter_cast(vote);
    }
    memset(ballot->tally, 0, sizeof ballot->tally);
    for (size_t i = 0; i < redlock->count; i++) {
        task_wait(&tasks[i]);
        ballot->tally[ballot->votes[i].choice]++;
    }
}

static bool is_majority(const struct ballot *ballot, size_t votes)
{
    return votes > ballot->redlock->count / 2;
}

/* Says what went wrong on the first server that made this choice. */
static void quote(const struct ballot *ballot, enum choice choice, struct error *error)
{
    const struct vote *vote = ballot->votes;
    while (vote->choice != choice)
        vote++;
    error_write(error, "store %s: %s", vote->voter->name.text, vote->error.message);
}

static enum lease_answer count_votes(const struct ballot *ballot, enum step step,
                                     struct error *error)
{
    const size_t *tally = ballot->tally;
    size_t count = ballot->redlock->count;
    size_t answers = tally[VOTE_YES] + tally[VOTE_NO];
    if (is_majority(ballot, tally[VOTE_YES]))
        return LEASE_DONE;
    /* A holder has not lost while the silent servers could still make up its majority. */
    bool holding = step == STEP_EXTEND || step == STEP_FREE;
    if (holding ? !is_majority(ballot, count - tally[VOTE_NO]) : is_majority(ballot, answers))
        return LEASE_TAKEN;
    quote(ballot, tally[VOTE_REFUSED] ? VOTE_REFUSED : VOTE_SILENT, error);
    if (count > 1)
        error_write_prefix(error, "only %zu of %zu servers answered", answers, count);
    return LEASE_UNREACHABLE;
}

static enum lease_answer hold_ballot(struct ballot *ballot, enum step step,
                                     const struct lease *lease, struct error *error)
{
    /* The counter has the lock's tag, so that a cluster keeps the two together. */
    struct buffer counter = {0};
    buffer_format(&counter, "idem:fence:{%.*s}:%.*s", SLICE_ARGS(redis_key_tag(lease->name)),
                  SLICE_ARGS(lease->name));
    if (counter.failed) {
        buffer_free(&counter);
        error_write(error, "out of memory");
        return LEASE_REFUSED;
    }
    char owner[40];
    char number[24];
    snprintf(owner, sizeof owner, "%016" PRIx64 "%016" PRIx64, lease->owner, lease->stamp);
    snprintf(number, sizeof number, "%" PRIu64,
             step == STEP_FENCE ? lease->fence : (uint64_t)lease->duration);

    struct slice words[4] = {lease->name, buffer_slice(&counter)};
    words[steps[step].key_count] = slice_of(owner);
    words[steps[step].key_count + 1] = slice_of(number);
    poll_servers(ballot, step, words, patience_for(ballot->redlock, lease));
    buffer_free(&counter);
    return count_votes(ballot, step, error);
}

/* The arbiter's calls */

static struct redlock *redlock_of(struct arbiter *arbiter)
{
    return CONTAINER_OF(arbiter, struct redlock, arbiter);
}

/* A majority would hide these faults until the day when it is needed. */
static bool check_servers(const struct ballot *ballot, struct error *error)
{
    if (ballot->tally[VOTE_REFUSED] > 0) {
        quote(ballot, VOTE_REFUSED, error);
        return false;
    }
    const struct vote *end = ballot->votes + ballot->redlock->count;
    for (const struct vote *a = ballot->votes; a < end; a++)
        for (const struct vote *b = a + 1; b < end; b++)
            if (a->identity.text[0] && strcmp(a->identity.text, b->identity.text) == 0)
                return error_set(
                    error, "%s and %s are one server or cluster; Redlock needs independent ones",
                    a->voter->name.text, b->voter->name.text);
    return true;
}

/* Gives the highest count of those that said yes, and how many of them have it. */
static uint64_t highest_count(const struct ballot *ballot, size_t *holders)
{
    uint64_t highest = 0;
    for (size_t i = 0; i < ballot->redlock->count; i++) {
        const struct vote *vote = &ballot->votes[i];
        if (vote->choice != VOTE_YES || vote->number < highest)
            continue;
        *holders = vote->number == highest ? *holders + 1 : 1;
        highest = vote->number;
    }
    return highest;
}

static enum lease_answer acquire(struct arbiter *arbiter, struct lease *lease, struct error *error)
{
    /* A new value each time, so that what is left of an earlier attempt counts for nothing. */
    lease->owner = random_seed();
    lease->stamp = random_seed();
    lease->started_at = clock_steady();
    struct ballot ballot = {redlock_of(arbiter)};
    enum lease_answer answer = hold_ballot(&ballot, STEP_TAKE, lease, error);
    if (!check_servers(&ballot, error))
        answer = LEASE_REFUSED;

    size_t holders = 0;
    lease->fence = highest_count(&ballot, &holders);
    if (answer == LEASE_DONE && !is_majority(&ballot, holders))
        answer = hold_ballot(&ballot, STEP_FENCE, lease, error);
    if (answer != LEASE_DONE && ballot.tally[VOTE_NO] < ballot.redlock->count)
        hold_ballot(&ballot, STEP_FREE, lease, &(struct error){""});
    return answer;
}

static enum lease_answer renew(struct arbiter *arbiter, struct lease *lease, struct error *error)
{
    int64_t sent_at = clock_steady();
    struct ballot ballot = {redlock_of(arbiter)};
    enum lease_answer answer = hold_ballot(&ballot, STEP_EXTEND, lease, error);
    if (answer == LEASE_DONE)
        lease->started_at = sent_at;
    return answer;
}

static enum lease_answer release(struct arbiter *arbiter, struct lease *lease, struct error *error)
{
    struct ballot ballot = {redlock_of(arbiter)};
    return hold_ballot(&ballot, STEP_FREE, lease, error);
}

static void close_redlock(struct arbiter *arbiter)
{
    struct redlock *redlock = redlock_of(arbiter);
    for (size_t i = 0; i < redlock->count; i++)
        voter_close(&redlock->voters[i]);
    free(redlock);
}

struct arbiter *redlock_open(const char *const *urls, size_t count, struct error *error)
{
    CHECK(count >= 1 && count <= REDLOCK_MOST_SERVERS);
    struct redlock *redlock = calloc(1, sizeof *redlock + count * sizeof(struct voter));
    if (!redlock) {
        error_write(error, "out of memory");
        return NULL;
    }
    redlock->arbiter = (struct arbiter){acquire, renew, release, close_redlock};
    /* They are short, so they go by source: one round trip even to a server that is new. */
    for (size_t i = 0; i < STEP_COUNT; i++)
        redlock->scripts[i].source = steps[i].source;
    for (size_t i = 0; i < count; i++) {
        if (!voter_open(&redlock->voters[redlock->count++], urls[i], error)) {
            close_redlock(&redlock->arbiter);
            return NULL;
        }
    }
    return &redlock->arbiter;
}
