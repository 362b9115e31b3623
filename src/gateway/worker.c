#include "gateway/worker.h"

#include "base/clock.h"
#include "base/random.h"
#include "gateway/arrival.h"
#include "gateway/attempt.h"

/* Most attempts end long before anything of theirs is due, so one timer that looks at them all
 * costs less than a timer for each. */
enum { TICK_MILLISECONDS = 20 };

static void stop(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    worker->stopped = true;
    pthread_mutex_unlock(&worker->mutex);
    if (worker->server)
        http_server_close(worker->server);
    edition_close_clients(worker->commons->edition, worker->number);
    mailbox_close(&worker->mailbox);
    uv_close((uv_handle_t *)&worker->tick, NULL);
    uv_close((uv_handle_t *)&worker->phase_changed, NULL);
}

static void on_tick(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    attempts_tick(worker, clock_steady());
    if (!LIST_EMPTY(&worker->attempts))
        return;
    uv_timer_stop(timer);
    if (worker->drained || worker->phase == PHASE_CUTTING)
        stop(worker);
}

void worker_keep_ticking(struct worker *worker)
{
    if (!uv_is_active((uv_handle_t *)&worker->tick))
        uv_timer_start(&worker->tick, on_tick, TICK_MILLISECONDS, TICK_MILLISECONDS);
}

static void on_drained(void *context)
{
    struct worker *worker = context;
    worker->drained = true;
    if (!worker->stopped)
        worker_keep_ticking(worker);
}

static void on_phase_changed(uv_async_t *handle)
{
    struct worker *worker = handle->data;
    bool was_serving = worker->phase == PHASE_SERVING;
    worker->phase = worker->commons->phase;
    if (was_serving && worker->server)
        http_server_drain(worker->server, on_drained);
    worker_keep_ticking(worker);
}

bool worker_open(struct worker *worker, struct commons *commons, size_t number,
                 struct http_server_options options, struct error *error)
{
    *worker = (struct worker){.commons = commons,
                              .number = number,
                              .random = random_seed(),
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (uv_loop_init(&worker->loop) != 0)
        check_out_of_memory();
    mailbox_open(&worker->mailbox, commons->courier, &worker->loop);
    uv_timer_init(&worker->loop, &worker->tick);
    uv_async_init(&worker->loop, &worker->phase_changed, on_phase_changed);
    worker->tick.data = worker->phase_changed.data = worker;

    options.limits = &commons->limits;
    options.context = worker;
    options.on_request = arrival_admit;
    options.on_response = visit_on_response;
    options.on_finish = visit_on_finish;
    worker->server = http_server_start(&worker->loop, &options, error);
    return worker->server;
}

static void *run(void *argument)
{
    struct worker *worker = argument;
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    worker->commons->workers_running--;
    uv_async_send(&worker->commons->worker_stopped);
    return NULL;
}

void worker_start(struct worker *worker)
{
    worker->commons->workers_running++;
    if (pthread_create(&worker->thread, NULL, run, worker) != 0)
        check_out_of_memory();
}

void worker_notify(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    if (!worker->stopped)
        uv_async_send(&worker->phase_changed);
    pthread_mutex_unlock(&worker->mutex);
}

void worker_join(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    uv_loop_close(&worker->loop);
    buffer_free(&worker->log_line);
}
