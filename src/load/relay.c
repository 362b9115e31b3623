#include "load/relay.h"

#include "base/check.h"

#include <errno.h>

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        CHECK(errno == EINTR);
}

static void *fill_ahead(void *argument)
{
    struct relay *relay = argument;
    bool more = true;
    for (size_t slot = 1; more; slot = (slot + 1) % RELAY_SLOTS) {
        await(&relay->vacant);
        if (relay->stops)
            break;
        more = relay->fill(relay->argument, slot);
        relay->is_last[slot] = !more;
        sem_post(&relay->filled);
    }
    return NULL;
}

bool relay_next(struct relay *relay, size_t *slot)
{
    if (relay->taken > 0 && relay->is_last[(relay->taken - 1) % RELAY_SLOTS])
        return false;
    *slot = relay->taken++ % RELAY_SLOTS;
    if (relay->has_thread) {
        sem_post(&relay->vacant);
        await(&relay->filled);
        return true;
    }
    relay->is_last[*slot] = !relay->fill(relay->argument, *slot);
    if (relay->taken == 1 && !relay->is_last[0]) {
        sem_init(&relay->filled, false, 0);
        sem_init(&relay->vacant, false, RELAY_SLOTS - 1);
        relay->has_thread = pthread_create(&relay->thread, NULL, fill_ahead, relay) == 0;
    }
    return true;
}

void relay_stop(struct relay *relay)
{
    if (!relay->has_thread)
        return;
    relay->stops = true;
    sem_post(&relay->vacant);
    CHECK(pthread_join(relay->thread, NULL) == 0);
    relay->has_thread = false;
}
