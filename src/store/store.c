/* Threads queue their batches. Whoever finds no commit under way leads: it takes the queue to the
 * backend as one batch, then wakes those it has answered and the first who still waits. A lone
 * thread therefore never hands off. */
#include "store/store.h"

#include "base/file.h"
#include "base/units.h"
#include "db/location.h"
#include "store/backend.h"

#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

/* Large replays from a file have no sync or round trip to share, and many at once fall out of the
 * processor's cache. */
enum { READ_PER_BATCH = 512 * KIB };

/* One call of store_apply, on its thread's stack. */
struct request {
    struct row_op *first;
    struct row_op *last;
    struct error *error;
    pthread_cond_t woken;
    bool answered;
    bool succeeded;
    struct request *next;
};

struct store {
    struct backend *backend;
    enum location_kind kind;
    struct location_name name;
    int64_t max_size;
    pthread_mutex_t backend_lock; /* taken before queue_lock */
    size_t usual_read;            /* bytes of bodies that the last batch found, for each request */

    pthread_mutex_t queue_lock;
    bool has_leader;
    struct request *queue;
    struct request **queue_end;
};

static bool append_state_folder(struct buffer *out, struct error *error)
{
    const char *state = getenv("XDG_STATE_HOME");
    if (state && state[0] == '/') {
        buffer_append_text(out, state);
        return true;
    }
    const char *home = getenv("HOME");
    char strings[4096];
    struct passwd entry, *user = NULL;
    if (!home || home[0] != '/') {
        getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user);
        if (!user)
            return error_set(error, "this user has no home folder for a store; pass --store");
        home = user->pw_dir;
    }
    buffer_format(out, "%s/.local/state", home);
    return true;
}

bool store_locate(const char *given, struct buffer *location, struct error *error)
{
    size_t start = location->size;
    if (!given && !append_state_folder(location, error))
        return false;
    buffer_append_text(location, given ? given : "/idem/keys.db");
    const char *text = buffer_try_text(location);
    if (!text)
        return error_set(error, "out of memory");
    return given || file_make_parents(text + start, error) ||
           error_prefix(error, "no place for the default store (choose one with --store)");
}

static struct backend *open_backend(enum location_kind kind, const struct store_settings *settings,
                                    struct error *error)
{
    if (kind == LOCATION_FILE)
        return file_backend_open(settings, error);
    if (kind == LOCATION_POSTGRES)
        return postgres_backend_open(settings, error);
    return redis_backend_open(settings, error);
}

static bool blame(const struct store *store, struct error *error)
{
    return error_prefix(error, "store %s", store->name.text);
}

struct store *store_open(const struct store_settings *settings, struct error *error)
{
    enum location_kind kind;
    if (!location_classify(settings->location, &kind, error))
        return NULL;
    struct store *store = malloc(sizeof *store);
    if (!store) {
        error_write(error, "out of memory");
        return NULL;
    }
    *store = (struct store){
        .backend = open_backend(kind, settings, error),
        .kind = kind,
        .name = location_name(settings->location),
        .max_size = settings->max_size,
        .backend_lock = PTHREAD_MUTEX_INITIALIZER,
        .queue_lock = PTHREAD_MUTEX_INITIALIZER,
        .queue_end = &store->queue,
    };
    if (store->backend)
        return store;
    blame(store, error);
    free(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->backend->calls->close(store->backend);
    pthread_mutex_destroy(&store->queue_lock);
    pthread_mutex_destroy(&store->backend_lock);
    free(store);
}

const char *store_name(const struct store *store)
{
    return store->name.text;
}

bool store_is_remote(const struct store *store)
{
    return store->kind != LOCATION_FILE;
}

static bool has_failure(const struct row_op *op)
{
    while (op && op->result != ROW_FAILED)
        op = op->next;
    return op != NULL;
}

static size_t bytes_found(const struct row_op *op)
{
    size_t bytes = 0;
    for (; op; op = op->next)
        for (size_t i = 0; i < op->found_count; i++)
            bytes += op->found[i].body.size;
    return bytes;
}

static void apply_together(struct store *store, struct request *first)
{
    size_t count = 1;
    for (struct request *request = first; request->next; request = request->next, count++)
        request->last->next = request->next->first;
    struct error error;
    bool applied =
        store->backend->calls->apply(store->backend, first->first, &error) || blame(store, &error);
    /* In an outage everyone goes together, so that nobody sits out one time-out after another. */
    store->usual_read = applied && !store_is_remote(store) ? bytes_found(first->first) / count : 0;
    for (struct request *request = first; request; request = request->next) {
        request->last->next = NULL;
        request->succeeded = applied || !has_failure(request->first);
        if (!request->succeeded)
            *request->error = error;
    }
}

static struct request *take_batch(struct store *store)
{
    pthread_mutex_lock(&store->queue_lock);
    struct request *taken = store->queue, *last = taken;
    for (size_t read = store->usual_read; last->next && read < READ_PER_BATCH; last = last->next)
        read += store->usual_read;
    store->queue = last->next;
    last->next = NULL;
    if (!store->queue)
        store->queue_end = &store->queue;
    pthread_mutex_unlock(&store->queue_lock);
    return taken;
}

/* Called, and returns, with queue_lock held. */
static void lead(struct store *store)
{
    store->has_leader = true;
    pthread_mutex_unlock(&store->queue_lock);
    pthread_mutex_lock(&store->backend_lock);
    struct request *taken = take_batch(store);
    apply_together(store, taken);
    pthread_mutex_unlock(&store->backend_lock);

    pthread_mutex_lock(&store->queue_lock);
    store->has_leader = false;
    if (store->queue)
        pthread_cond_signal(&store->queue->woken);
    for (; taken; taken = taken->next) {
        taken->answered = true;
        pthread_cond_signal(&taken->woken);
    }
}

bool store_apply(struct store *store, struct row_op *first, struct error *error)
{
    if (!first)
        return true;
    struct request request = {.first = first, .error = error, .woken = PTHREAD_COND_INITIALIZER};
    for (struct row_op *op = first; op; op = op->next) {
        op->result = ROW_FAILED;
        op->found_count = 0;
        request.last = op;
    }
    pthread_mutex_lock(&store->queue_lock);
    *store->queue_end = &request;
    store->queue_end = &request.next;
    while (!request.answered) {
        if (store->has_leader)
            pthread_cond_wait(&request.woken, &store->queue_lock);
        else
            lead(store);
    }
    pthread_mutex_unlock(&store->queue_lock);
    pthread_cond_destroy(&request.woken);
    return request.succeeded;
}

enum claim_verdict store_serve(struct store *store, struct claim *claim, struct error *error)
{
    bool answered = true;
    while (claim_next(claim))
        answered = store_apply(store, &claim->op, error);

    if (claim->verdict == CLAIM_STORE_FAILED && answered)
        error_write(error, "out of memory, or the record kept changing; try again");
    else if (claim->verdict == CLAIM_STORE_FULL && store->max_size)
        error_write(error, "it has reached its limit of %s; raise that, or wait for keys to expire",
                    size_words(store->max_size).text);
    else if (claim->verdict == CLAIM_STORE_FULL)
        error_write(error, "it is full; give it more room, or wait for keys to expire");
    else if (claim->verdict == CLAIM_DAMAGED)
        error_write(error, "the record of this key is damaged, or was written by a newer idem");
    else
        return claim->verdict;
    blame(store, error);
    return claim->verdict;
}

bool store_scan(struct store *store, bool only_unsettled, store_visitor *visit, void *context,
                struct error *error)
{
    pthread_mutex_lock(&store->backend_lock);
    bool done = store->backend->calls->scan(store->backend, only_unsettled, visit, context, error);
    pthread_mutex_unlock(&store->backend_lock);
    return done || blame(store, error);
}

bool store_measure(struct store *store, struct store_usage *usage, struct error *error)
{
    pthread_mutex_lock(&store->backend_lock);
    bool done = store->backend->calls->measure(store->backend, usage, error);
    pthread_mutex_unlock(&store->backend_lock);
    return done || blame(store, error);
}

bool store_purge(struct store *store, bool *more, struct error *error)
{
    *more = false;
    pthread_mutex_lock(&store->backend_lock);
    bool done = store->backend->calls->purge(store->backend, more, error);
    pthread_mutex_unlock(&store->backend_lock);
    return done || blame(store, error);
}
