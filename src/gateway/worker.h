/* A thread with an event loop, a listener and the requests that arrive on it. */
#pragma once

#include "gateway/courier.h"
#include "gateway/edition.h"
#include "http/server.h"

enum phase {
    PHASE_SERVING,
    PHASE_DRAINING, /* accept nothing, and finish what has begun */
    PHASE_CUTTING,  /* record what is still running as unknown */
};

/* What all workers have in common. */
struct commons {
    _Atomic(struct edition *) edition;
    _Atomic(enum phase) phase;
    struct courier *courier;
    struct journal *journal;
    struct metrics metrics;
    struct http_limits limits;
    _Atomic size_t workers_running;
    uv_async_t worker_stopped; /* on the main loop */
};

LIST_HEAD(attempts, attempt);

struct worker {
    struct commons *commons;
    size_t number;
    uv_loop_t loop;
    struct http_server *server;
    struct mailbox mailbox;
    uint64_t random;

    struct attempts attempts;
    struct attempts parked[UINT8_MAX + 1];  /* by one byte of the slot */
    struct attempts leading[UINT8_MAX + 1]; /* likewise: those whose read others may share */
    struct buffer log_line;

    /* The rest is the worker's own. */
    uv_timer_t tick;
    uv_async_t phase_changed;
    enum phase phase;
    bool drained;
    bool stopped; /* under `mutex` */
    pthread_mutex_t mutex;
    pthread_t thread;
};

/* Binds the listener. Whatever the result, the worker must then be started and joined. */
bool worker_open(struct worker *worker, struct commons *commons, size_t number,
                 struct http_server_options options, struct error *error);
void worker_start(struct worker *worker);
/* From any thread, after commons->phase has moved on. */
void worker_notify(struct worker *worker);
void worker_join(struct worker *worker);

/* Call after adding to `attempts`. While there are any, attempts_tick is called. */
void worker_keep_ticking(struct worker *worker);
