/* A loop gathers errands while it handles events, and posts them together just before it waits
 * again. A lane (a thread with a connection) takes all that is posted as one batch. Whatever
 * arrives during a commit therefore shares the next one: that is the group commit.
 *
 * A batch that fails comes back with ROW_FAILED like any other result; the claims decide what
 * follows. Each claim has one operation out at a time, so lanes need keep no order. */
#include "gateway/courier.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdlib.h>

enum {
    /* A second connection works while the first waits for the network. */
    REMOTE_LANES = 2,
    LARGEST_BATCH = 512,
    LARGEST_BATCH_BYTES = 16 * 1024 * 1024,
    /* Between steps of purging, in milliseconds: with a backlog, and without. */
    BUSY_PURGE_PAUSE = 2,
    IDLE_PURGE_PAUSE = 100,
};

struct lane {
    struct courier *courier;
    struct store *store;
    pthread_t thread;
    int64_t purge_at; /* only the first lane purges */
};

struct courier {
    pthread_mutex_t mutex;
    pthread_cond_t posted;
    struct errands waiting;
    bool closing;
    struct lane lanes[REMOTE_LANES];
    size_t lane_count;
    struct metrics *metrics;
    struct journal *journal;
};

/* Waits for errands, or for the time to purge. False when the courier closes. */
static bool take_batch(struct lane *lane, struct errands *batch)
{
    struct courier *courier = lane->courier;
    pthread_mutex_lock(&courier->mutex);
    if (STAILQ_EMPTY(&courier->waiting) && !courier->closing)
        thread_wait(&courier->posted, &courier->mutex, lane->purge_at);
    STAILQ_INIT(batch);
    size_t count = 0, bytes = 0;
    struct errand *errand = NULL;
    while (count++ < LARGEST_BATCH && bytes < LARGEST_BATCH_BYTES &&
           (errand = STAILQ_FIRST(&courier->waiting))) {
        STAILQ_REMOVE_HEAD(&courier->waiting, link);
        STAILQ_INSERT_TAIL(batch, errand, link);
        bytes += errand->op->row.body.size;
    }
    bool closing = courier->closing;
    pthread_mutex_unlock(&courier->mutex);
    return !closing;
}

/* Logs only the changes, since an outage fails every batch. */
static void note_health(struct lane *lane, bool answered, const struct error *error)
{
    struct courier *courier = lane->courier;
    courier->metrics->store_failures += !answered;
    if (atomic_exchange(&courier->metrics->store_down, !answered) == !answered)
        return;
    if (answered)
        journal_say(courier->journal, "the store %s answers again", store_name(lane->store));
    else
        journal_say(courier->journal, "the store failed, so keyed requests get 503: %s",
                    error->message);
}

static void apply_batch(struct lane *lane, struct errands *batch)
{
    for (struct errand *errand = STAILQ_FIRST(batch), *next; errand; errand = next) {
        next = STAILQ_NEXT(errand, link);
        errand->op->next = next ? next->op : NULL;
        errand->op->patient = true;
    }
    struct error error;
    uint64_t started = uv_hrtime();
    bool answered = store_apply(lane->store, STAILQ_FIRST(batch)->op, &error);
    histogram_add(&lane->courier->metrics->store_duration, uv_hrtime() - started);
    note_health(lane, answered, &error);
}

/* The bell is rung under the mutex, so that a loop cannot close its mailbox in between. */
static void return_batch(struct courier *courier, struct errands *batch)
{
    pthread_mutex_lock(&courier->mutex);
    for (struct errand *errand; (errand = STAILQ_FIRST(batch));) {
        STAILQ_REMOVE_HEAD(batch, link);
        STAILQ_INSERT_TAIL(&errand->sender->returned, errand, link);
        if (STAILQ_EMPTY(batch) || STAILQ_FIRST(batch)->sender != errand->sender)
            uv_async_send(&errand->sender->bell);
    }
    pthread_mutex_unlock(&courier->mutex);
}

static void purge(struct lane *lane)
{
    struct error error;
    bool more = false;
    bool answered = store_purge(lane->store, &more, &error);
    int64_t pause = !answered ? 5 * SECOND : more ? BUSY_PURGE_PAUSE : IDLE_PURGE_PAUSE;
    lane->purge_at = clock_steady() + pause;
    if (!answered)
        journal_say(lane->courier->journal, "cannot remove expired records: %s", error.message);
}

static void *serve(void *argument)
{
    struct lane *lane = argument;
    for (struct errands batch; take_batch(lane, &batch);) {
        if (!STAILQ_EMPTY(&batch)) {
            apply_batch(lane, &batch);
            return_batch(lane->courier, &batch);
        }
        if (clock_steady() >= lane->purge_at)
            purge(lane);
    }
    return NULL;
}

struct courier *courier_open(const struct store_settings *settings, struct metrics *metrics,
                             struct journal *journal, struct error *error)
{
    struct courier *courier = must(calloc(1, sizeof *courier));
    *courier = (struct courier){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .posted = PTHREAD_COND_INITIALIZER,
                                .metrics = metrics,
                                .journal = journal};
    STAILQ_INIT(&courier->waiting);
    for (size_t wanted = 1; courier->lane_count < wanted; courier->lane_count++) {
        struct lane *lane = &courier->lanes[courier->lane_count];
        *lane = (struct lane){courier, store_open(settings, error),
                              .purge_at = courier->lane_count ? FOREVER : 0};
        if (!lane->store) {
            courier_close(courier);
            return NULL;
        }
        wanted = store_is_remote(lane->store) ? REMOTE_LANES : 1;
        if (pthread_create(&lane->thread, NULL, serve, lane) != 0)
            check_out_of_memory();
    }
    return courier;
}

struct store *courier_store(struct courier *courier)
{
    return courier->lanes[0].store;
}

void courier_close(struct courier *courier)
{
    if (!courier)
        return;
    pthread_mutex_lock(&courier->mutex);
    courier->closing = true;
    pthread_cond_broadcast(&courier->posted);
    pthread_mutex_unlock(&courier->mutex);
    for (size_t i = 0; i < courier->lane_count; i++) {
        pthread_join(courier->lanes[i].thread, NULL);
        store_close(courier->lanes[i].store);
    }
    free(courier);
}

static void post(uv_prepare_t *handle)
{
    struct mailbox *mailbox = handle->data;
    struct courier *courier = mailbox->courier;
    if (STAILQ_EMPTY(&mailbox->outgoing))
        return;
    pthread_mutex_lock(&courier->mutex);
    STAILQ_CONCAT(&courier->waiting, &mailbox->outgoing);
    pthread_mutex_unlock(&courier->mutex);
    pthread_cond_signal(&courier->posted);
}

static void collect(uv_async_t *handle)
{
    struct mailbox *mailbox = handle->data;
    struct errands returned = STAILQ_HEAD_INITIALIZER(returned);
    pthread_mutex_lock(&mailbox->courier->mutex);
    STAILQ_CONCAT(&returned, &mailbox->returned);
    pthread_mutex_unlock(&mailbox->courier->mutex);
    for (struct errand *errand = STAILQ_FIRST(&returned), *next; errand; errand = next) {
        next = STAILQ_NEXT(errand, link);
        if (errand->op->result == ROW_PUT_OFF)
            mailbox_send(mailbox, errand);
        else
            errand->on_return(errand);
    }
}

void mailbox_open(struct mailbox *mailbox, struct courier *courier, uv_loop_t *loop)
{
    mailbox->courier = courier;
    STAILQ_INIT(&mailbox->outgoing);
    STAILQ_INIT(&mailbox->returned);
    uv_async_init(loop, &mailbox->bell, collect);
    uv_prepare_init(loop, &mailbox->before_waiting);
    mailbox->bell.data = mailbox->before_waiting.data = mailbox;
    uv_prepare_start(&mailbox->before_waiting, post);
}

void mailbox_send(struct mailbox *mailbox, struct errand *errand)
{
    errand->sender = mailbox;
    STAILQ_INSERT_TAIL(&mailbox->outgoing, errand, link);
}

void mailbox_close(struct mailbox *mailbox)
{
    uv_close((uv_handle_t *)&mailbox->bell, NULL);
    uv_close((uv_handle_t *)&mailbox->before_waiting, NULL);
}
