/* The mutex guards the list, and is never held while the store works. A hold that is in a batch
 * belongs to the thread until the batch ends. */
#include "once/keeper.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    RENEWALS_PER_LEASE = 3,
    RETRY_PAUSE = 250,
    PURGE_PAUSE = 10 * SECOND,
    /* Past this, a long outage leaves keys unknown and no longer costs memory. */
    MOST_UNWRITTEN = 4096,
};

struct hold *hold_new(struct keeper *keeper, const struct terms *terms)
{
    struct hold *hold = calloc(1, sizeof *hold);
    if (!hold)
        return NULL;
    hold->keeper = keeper;
    claim_init(&hold->claim, terms, random_seed());
    struct terms *kept = &hold->claim.terms;
    if (!arena_try_keep(&hold->memory, &kept->space) ||
        !arena_try_keep(&hold->memory, &kept->key) ||
        !arena_try_keep(&hold->memory, &kept->label) ||
        !arena_try_keep(&hold->memory, &kept->notes)) {
        hold_free(hold);
        return NULL;
    }
    hold->attempt.key = kept->key.data;
    return hold;
}

void hold_free(struct hold *hold)
{
    claim_free(&hold->claim);
    arena_free(&hold->memory);
    free(hold);
}

static void begin_duty(struct hold *hold)
{
    switch (hold->duty) {
    case DUTY_RENEW:
        claim_renew(&hold->claim);
        break;
    case DUTY_FINISH:
        claim_finish(&hold->claim, hold->result);
        break;
    case DUTY_ABANDON:
        claim_abandon(&hold->claim, SLICE("cannot_tell"), hold->result);
        break;
    case DUTY_RELEASE:
        claim_release(&hold->claim);
        break;
    }
}

static bool is_final(enum claim_verdict verdict)
{
    return verdict == CLAIM_WRITTEN || verdict == CLAIM_LOST;
}

static int64_t renewal_interval(const struct hold *hold)
{
    return hold->claim.terms.lease / RENEWALS_PER_LEASE;
}

/* The thread */

/* Renewals that are nearly due come along, so that many leases share few commits. */
static struct hold *gather(struct keeper *keeper)
{
    int64_t now = clock_steady();
    struct hold *batch = NULL;
    for (struct hold *hold = keeper->holds; hold; hold = hold->next) {
        hold->in_batch = hold->due <= now + renewal_interval(hold) / 4 || keeper->closing;
        if (hold->in_batch)
            LL_PREPEND2(batch, hold, next_in_batch);
    }
    return batch;
}

static void serve(struct store *store, struct hold *batch)
{
    for (struct hold *hold = batch; hold; hold = hold->next_in_batch)
        begin_duty(hold);
    for (;;) {
        struct row_op *ops = NULL;
        for (struct hold *hold = batch; hold; hold = hold->next_in_batch)
            if (claim_next(&hold->claim))
                LL_PREPEND(ops, &hold->claim.op);
        if (!ops)
            return;
        struct error unused; /* each claim gets its own verdict */
        store_apply(store, ops, &unused);
    }
}

static void plan_next(struct keeper *keeper, struct hold *hold, int64_t began)
{
    enum claim_verdict verdict = hold->claim.verdict;
    hold->in_batch = false;
    if (hold->duty != DUTY_RENEW && (is_final(verdict) || keeper->closing)) {
        DL_DELETE(keeper->holds, hold);
        keeper->unwritten--;
        keeper->came_too_late |= verdict == CLAIM_LOST;
        hold_free(hold);
    } else if (verdict == CLAIM_LOST) {
        hold->lost = true;
        hold->due = FOREVER;
    } else if (verdict == CLAIM_WRITTEN) {
        hold->due = began + renewal_interval(hold);
    } else {
        hold->due = clock_steady() + MINIMUM(RETRY_PAUSE, renewal_interval(hold));
    }
}

static void do_round(struct keeper *keeper)
{
    int64_t began = clock_steady();
    struct hold *batch = gather(keeper);
    pthread_mutex_unlock(&keeper->mutex);
    serve(keeper->store, batch);
    pthread_mutex_lock(&keeper->mutex);
    while (batch) {
        struct hold *hold = batch;
        batch = hold->next_in_batch;
        plan_next(keeper, hold, began);
    }
    keeper->wake_at = FOREVER;
    for (struct hold *hold = keeper->holds; hold; hold = hold->next)
        keeper->wake_at = MINIMUM(keeper->wake_at, hold->due);
    pthread_cond_broadcast(&keeper->batch_ended);
}

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    pthread_mutex_lock(&keeper->mutex);
    while (!keeper->closing || keeper->unwritten) {
        if (keeper->closing || clock_steady() >= keeper->wake_at)
            do_round(keeper);
        else
            thread_wait(&keeper->wake, &keeper->mutex, keeper->wake_at);
    }
    pthread_mutex_unlock(&keeper->mutex);
    return NULL;
}

/* Its callers */

bool keeper_open(struct keeper *keeper, const char *location, struct error *error)
{
    *keeper = (struct keeper){
        .store = store_open(&(struct store_settings){.location = location}, error),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
        .batch_ended = PTHREAD_COND_INITIALIZER,
        .wake_at = FOREVER,
    };
    if (!keeper->store)
        return false;
    if (thread_start(&keeper->thread, keep, keeper, error))
        return true;
    store_close(keeper->store);
    return error_prefix(error, "cannot renew leases");
}

void keeper_close(struct keeper *keeper)
{
    pthread_mutex_lock(&keeper->mutex);
    keeper->closing = true;
    pthread_cond_signal(&keeper->wake);
    pthread_mutex_unlock(&keeper->mutex);
    pthread_join(keeper->thread, NULL);
    store_close(keeper->store);
}

/* The thread is woken only if it would otherwise be late, so about once in an interval. */
static void enlist(struct hold *hold, int64_t delay)
{
    struct keeper *keeper = hold->keeper;
    hold->due = clock_steady() + delay;
    pthread_mutex_lock(&keeper->mutex);
    bool refused = hold->duty != DUTY_RENEW && keeper->unwritten == MOST_UNWRITTEN;
    if (!refused) {
        keeper->unwritten += hold->duty != DUTY_RENEW;
        DL_APPEND(keeper->holds, hold);
    }
    if (hold->due < keeper->wake_at) {
        keeper->wake_at = hold->due;
        pthread_cond_signal(&keeper->wake);
    }
    pthread_mutex_unlock(&keeper->mutex);
    if (refused)
        hold_free(hold);
}

static void withdraw(struct hold *hold)
{
    struct keeper *keeper = hold->keeper;
    pthread_mutex_lock(&keeper->mutex);
    while (hold->in_batch)
        pthread_cond_wait(&keeper->batch_ended, &keeper->mutex);
    DL_DELETE(keeper->holds, hold);
    pthread_mutex_unlock(&keeper->mutex);
}

void keeper_renew(struct hold *hold)
{
    hold->duty = DUTY_RENEW;
    enlist(hold, renewal_interval(hold));
}

/* Whoever adds rows also removes some, since a short-lived program has no later chance. */
static void purge_if_due(struct keeper *keeper)
{
    int64_t now = clock_steady();
    int64_t due = keeper->purge_at;
    if (now < due || !atomic_compare_exchange_strong(&keeper->purge_at, &due, now + PURGE_PAUSE))
        return;
    bool more = false;
    struct error unused; /* the next purge makes up for it */
    if (store_purge(keeper->store, &more, &unused) && more)
        keeper->purge_at = now;
}

enum claim_verdict keeper_end(struct hold *hold, enum duty duty, struct result result,
                              struct error *error)
{
    struct keeper *keeper = hold->keeper;
    withdraw(hold);
    hold->duty = duty;
    hold->result = result;
    begin_duty(hold);
    enum claim_verdict verdict = store_serve(keeper->store, &hold->claim, error);
    if (is_final(verdict)) {
        hold_free(hold);
        purge_if_due(keeper);
        return verdict;
    }
    if (!arena_try_keep(&hold->memory, &hold->result.bytes))
        hold->result = (struct result){.status = result.status, .form = RECORD_DROPPED};
    enlist(hold, 0);
    return verdict;
}

void keeper_disown(struct hold *hold)
{
    hold->duty = DUTY_RELEASE;
    enlist(hold, 0);
}

enum claim_verdict keeper_flush(struct keeper *keeper, int64_t patience)
{
    int64_t until = clock_steady() + patience;
    pthread_mutex_lock(&keeper->mutex);
    while (keeper->unwritten && clock_steady() < until)
        thread_wait(&keeper->batch_ended, &keeper->mutex, until);
    enum claim_verdict verdict = keeper->unwritten       ? CLAIM_STORE_FAILED
                                 : keeper->came_too_late ? CLAIM_LOST
                                                         : CLAIM_WRITTEN;
    pthread_mutex_unlock(&keeper->mutex);
    return verdict;
}
