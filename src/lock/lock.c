/* The public locks: waiting for a lease, and a thread that renews it until it is released.
 *
 * A holder trusts its own clock alone. It counts the lease from before the write that began it,
 * less an allowance for drift, so it gives up before any store lets another in. Loss is final. */
#include "base/clock.h"
#include "base/random.h"
#include "base/status.h"
#include "base/thread.h"
#include "db/location.h"
#include "lock/arbiter.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_LEASE = 10 * SECOND,
    SHORTEST_LEASE = 100,
    LONGEST_LEASE = DAY,
    LONGEST_NAME = 1024,
    FIRST_PAUSE = 10,
    LONGEST_PAUSE = 250,
};

struct idem_locker {
    struct arbiter *arbiter;
};

struct idem_lock {
    struct arbiter *arbiter;
    struct lease lease; /* the renewer's, while it runs */
    pthread_t renewer;

    pthread_mutex_t mutex; /* for what follows, up to the name */
    pthread_cond_t releasing;
    bool released;
    int64_t valid_until;
    enum lease_answer last_renewal;
    struct error trouble; /* why that failed */

    char name[LONGEST_NAME + 1];
};

/* Lockers */

static bool check_locations(const char *const *locations, size_t count, enum location_kind *kind,
                            struct error *error)
{
    if (!locations || count == 0 || count > REDLOCK_MOST_SERVERS)
        return error_set(error, "locks need one store, or up to %d Redis servers",
                         REDLOCK_MOST_SERVERS);
    for (size_t i = 0; i < count; i++) {
        if (!locations[i] || !*locations[i])
            return error_set(error, "the location of a store is empty");
        if (!location_classify(locations[i], kind, error))
            return false;
        if (count > 1 && *kind != LOCATION_REDIS)
            return error_set(error,
                             "%s is not Redis; several stores mean Redlock, so give one only",
                             location_name(locations[i]).text);
    }
    return true;
}

idem_status idem_locker_open(const char *const *locations, size_t count, idem_locker **locker,
                             idem_error *out)
{
    if (!locker)
        return status_fail(out, IDEM_INVALID, "there is no place to put the locker");
    *locker = NULL;
    struct error error;
    enum location_kind kind = LOCATION_FILE;
    if (!check_locations(locations, count, &kind, &error))
        return status_from(out, IDEM_INVALID, &error);
    idem_locker *opened = malloc(sizeof *opened);
    if (!opened)
        return status_no_memory(out);
    opened->arbiter = kind == LOCATION_REDIS ? redlock_open(locations, count, &error)
                                             : row_lease_open(locations[0], &error);
    if (!opened->arbiter) {
        free(opened);
        return status_from(out, IDEM_STORE_FAILED, &error);
    }
    *locker = opened;
    return IDEM_OK;
}

void idem_locker_close(idem_locker *locker)
{
    if (locker)
        locker->arbiter->close(locker->arbiter);
    free(locker);
}

/* Holding */

static int64_t end_of(const struct lease *lease)
{
    int64_t drift = lease->duration / 100 + 2;
    return lease->started_at + lease->duration - drift;
}

/* With the mutex held. */
static int64_t time_left(const idem_lock *lock)
{
    int64_t left = lock->valid_until - clock_steady();
    return left > 0 && lock->last_renewal != LEASE_TAKEN ? left : 0;
}

static void renew_once(idem_lock *lock)
{
    struct error trouble = {""};
    pthread_mutex_unlock(&lock->mutex);
    enum lease_answer answer = lock->arbiter->renew(lock->arbiter, &lock->lease, &trouble);
    pthread_mutex_lock(&lock->mutex);
    if (answer == LEASE_DONE && time_left(lock) > 0)
        lock->valid_until = end_of(&lock->lease);
    lock->last_renewal = answer;
    lock->trouble = trouble;
}

static void *keep_renewing(void *argument)
{
    idem_lock *lock = argument;
    const struct lease *lease = &lock->lease;
    int64_t tried_at = 0;
    pthread_mutex_lock(&lock->mutex);
    while (!lock->released && time_left(lock) > 0) {
        int64_t due =
            MAXIMUM(lease->started_at + lease->duration / 4, tried_at + lease->duration / 20);
        int64_t now = clock_steady();
        if (now < due) {
            thread_wait(&lock->releasing, &lock->mutex, due);
        } else {
            tried_at = now;
            renew_once(lock);
        }
    }
    pthread_mutex_unlock(&lock->mutex);
    return NULL;
}

uint64_t idem_lock_fence(const idem_lock *lock)
{
    return lock->lease.fence;
}

int64_t idem_lock_remaining(idem_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
    int64_t left = time_left(lock);
    pthread_mutex_unlock(&lock->mutex);
    return left;
}

idem_status idem_lock_check(idem_lock *lock, int64_t needed, idem_error *out)
{
    pthread_mutex_lock(&lock->mutex);
    int64_t left = time_left(lock);
    bool held = left > 0 && left >= needed;
    if (!held && lock->last_renewal == LEASE_TAKEN)
        status_write(out, "lost the lock \"%s\": it was removed, or another holder has it",
                     lock->name);
    else if (!held)
        status_write(out, "lost the lock \"%s\": its lease was not renewed in time: %s", lock->name,
                     lock->last_renewal == LEASE_DONE
                         ? "the store was too slow, or this process was paused"
                         : lock->trouble.message);
    pthread_mutex_unlock(&lock->mutex);
    return held ? IDEM_OK : IDEM_LOST;
}

/* Acquiring and releasing */

static idem_lock *lock_new(struct arbiter *arbiter, const char *name, int64_t duration)
{
    idem_lock *lock = malloc(sizeof *lock);
    if (!lock)
        return NULL;
    *lock = (idem_lock){.arbiter = arbiter,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .releasing = PTHREAD_COND_INITIALIZER};
    snprintf(lock->name, sizeof lock->name, "%s", name);
    lock->lease = (struct lease){.name = slice_of(lock->name), .duration = duration};
    return lock;
}

static void lock_free(idem_lock *lock)
{
    pthread_cond_destroy(&lock->releasing);
    pthread_mutex_destroy(&lock->mutex);
    free(lock);
}

/* A grant that has used up half of its lease on the way is given back. */
static enum lease_answer try_once(idem_lock *lock, struct error *error)
{
    struct lease *lease = &lock->lease;
    enum lease_answer answer = lock->arbiter->acquire(lock->arbiter, lease, error);
    int64_t spent = clock_steady() - lease->started_at;
    if (answer != LEASE_DONE || spent < lease->duration / 2)
        return answer;
    lock->arbiter->release(lock->arbiter, lease, error);
    error_write(error, "the store took %s to grant a lease of %s; ask for a longer one",
                duration_words(spent).text, duration_words(lease->duration).text);
    return LEASE_UNREACHABLE;
}

/* The pauses are random, so that rivals who split the votes do not meet again. */
static enum lease_answer try_until(idem_lock *lock, int64_t deadline, struct error *error)
{
    uint64_t random = random_seed();
    for (uint64_t pause = FIRST_PAUSE;; pause = MINIMUM(2 * pause, (uint64_t)LONGEST_PAUSE)) {
        enum lease_answer answer = try_once(lock, error);
        int64_t left = deadline - clock_steady();
        if (answer == LEASE_DONE || answer == LEASE_REFUSED || left <= 0)
            return answer;
        int64_t jittered = (int64_t)(pause / 2 + random_below(&random, pause));
        clock_sleep(MINIMUM(jittered, left));
    }
}

static bool check_request(const char *name, const idem_lock_options *options, struct error *error)
{
    if (!name || !*name || strlen(name) > LONGEST_NAME)
        return error_set(error, "a lock's name must have 1 to %d bytes", LONGEST_NAME);
    if (slice_starts_with(slice_of(name), "idem:"))
        return error_set(error, "names that start with \"idem:\" are idem's own; choose another");
    if (options->lease < SHORTEST_LEASE || options->lease > LONGEST_LEASE)
        return error_set(error, "the lease must be from 100ms to 1d; it is renewed while held");
    return options->wait >= 0 || error_set(error, "the wait cannot be negative");
}

idem_status idem_lock_acquire(idem_locker *locker, const char *name,
                              const idem_lock_options *options, idem_lock **acquired,
                              idem_error *out)
{
    if (acquired)
        *acquired = NULL;
    if (!locker || !acquired)
        return status_fail(out, IDEM_INVALID, "a locker and a place for the lock are needed");
    idem_lock_options terms = options ? *options : (idem_lock_options){0};
    terms.lease = terms.lease ? terms.lease : DEFAULT_LEASE;
    struct error error;
    if (!check_request(name, &terms, &error))
        return status_from(out, IDEM_INVALID, &error);
    idem_lock *lock = lock_new(locker->arbiter, name, terms.lease);
    if (!lock)
        return status_no_memory(out);

    enum lease_answer answer =
        try_until(lock, clock_steady() + MINIMUM(terms.wait, FOREVER), &error);
    lock->valid_until = end_of(&lock->lease);
    if (answer == LEASE_DONE && thread_start(&lock->renewer, keep_renewing, lock, &error)) {
        *acquired = lock;
        return IDEM_OK;
    }
    if (answer == LEASE_DONE)
        lock->arbiter->release(lock->arbiter, &lock->lease, &error);
    lock_free(lock);
    if (answer == LEASE_DONE)
        return status_fail(out, IDEM_NO_MEMORY, "cannot start a thread to renew the lock");
    if (answer == LEASE_TAKEN)
        return status_fail(out, IDEM_BUSY, "the lock \"%s\" is busy: another holder has it", name);
    return status_fail(out, IDEM_STORE_FAILED, "cannot %s the lock \"%s\": %s",
                       answer == LEASE_REFUSED ? "use" : "reach", name, error.message);
}

idem_status idem_lock_release(idem_lock *lock, idem_error *out)
{
    if (!lock)
        return IDEM_OK;
    idem_status status = idem_lock_check(lock, 0, out);
    pthread_mutex_lock(&lock->mutex);
    lock->released = true;
    pthread_cond_signal(&lock->releasing);
    pthread_mutex_unlock(&lock->mutex);
    pthread_join(lock->renewer, NULL);

    struct error error;
    enum lease_answer answer = lock->arbiter->release(lock->arbiter, &lock->lease, &error);
    /* Once the lease has run out, another holder says nothing about the time before this call. */
    if (status == IDEM_OK && answer == LEASE_TAKEN && clock_steady() < lock->valid_until) {
        lock->last_renewal = LEASE_TAKEN;
        status = idem_lock_check(lock, 0, out);
    } else if (status == IDEM_OK && answer != LEASE_DONE && answer != LEASE_TAKEN) {
        status = status_fail(out, IDEM_STORE_FAILED,
                             "cannot release the lock \"%s\", so it stays taken for up to %s: %s",
                             lock->name, duration_words(lock->lease.duration).text, error.message);
    }
    lock_free(lock);
    return status;
}
