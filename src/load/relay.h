/* Fills a ring of batches on another thread, ahead of the caller who takes them in order.
 *
 * One thread lasts for all the batches, since a new one often starts on its parent's processor. An
 * input of one batch takes no thread. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>

enum { RELAY_SLOTS = 4 };

/* Zero it, and set the first two. */
struct relay {
    /* Gives false for the last batch. It may read the batch before. */
    bool (*fill)(void *argument, size_t slot);
    void *argument;

    size_t taken;
    bool is_last[RELAY_SLOTS];
    bool has_thread;
    _Atomic bool stops;
    pthread_t thread;
    sem_t filled, vacant;
};

/* The batch in `*slot` is the caller's until the next call. False after the last. */
bool relay_next(struct relay *relay, size_t *slot);
/* Returns once `fill` has stopped for good, and all that it wrote is visible. */
void relay_stop(struct relay *relay);
