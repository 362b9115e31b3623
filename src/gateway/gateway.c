#include "gateway/gateway.h"

#include "gateway/admin.h"
#include "gateway/former.h"
#include "gateway/identity.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_DEFAULT_WORKERS = 8 };

struct gateway {
    struct commons commons;
    struct buffer location;
    char *url;
    struct tls *listener_tls; /* the first edition's, which later ones replace the content of */
    struct worker *workers;
    size_t worker_count;
    size_t workers_open;
    struct admin admin;
    int badge;
    bool stopping;
    uv_timer_t next_phase;
};

/* Half of the CPUs: the store's thread and the upstream need the rest. */
static size_t choose_worker_count(const struct proxy_settings *settings)
{
    if (settings->workers)
        return (size_t)settings->workers;
    cpu_set_t cpus;
    size_t half = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) / 2 : 1;
    return MAXIMUM(MINIMUM(half, (size_t)MOST_DEFAULT_WORKERS), 1);
}

static const struct policy *current_policy(const struct gateway *gateway)
{
    const struct edition *edition = gateway->commons.edition;
    return edition->policy;
}

static void say_warnings(const struct gateway *gateway)
{
    const struct option_list *warnings = &current_policy(gateway)->warnings;
    for (size_t i = 0; i < warnings->count; i++)
        journal_say(gateway->commons.journal, "%s", warnings->items[i]);
}

/* Stopping */

static void enter_phase(struct gateway *gateway, enum phase phase)
{
    gateway->commons.phase = phase;
    for (size_t i = 0; i < gateway->workers_open; i++)
        worker_notify(&gateway->workers[i]);
}

static void on_next_phase(uv_timer_t *timer)
{
    struct gateway *gateway = timer->data;
    if (gateway->commons.phase != PHASE_SERVING) {
        enter_phase(gateway, PHASE_CUTTING);
        return;
    }
    enter_phase(gateway, PHASE_DRAINING);
    uv_timer_start(timer, on_next_phase, (uint64_t)current_policy(gateway)->settings.drain_timeout,
                   0);
}

void gateway_stop(struct gateway *gateway)
{
    if (!gateway->workers_open)
        return;
    if (gateway->stopping) {
        enter_phase(gateway, PHASE_CUTTING);
        return;
    }
    gateway->stopping = true;
    gateway->admin.ready = false;
    uv_timer_start(&gateway->next_phase, on_next_phase,
                   (uint64_t)current_policy(gateway)->settings.drain_delay, 0);
}

static void on_worker_stopped(uv_async_t *handle)
{
    struct gateway *gateway = handle->data;
    if (gateway->commons.workers_running)
        return;
    for (size_t i = 0; i < gateway->workers_open; i++)
        worker_join(&gateway->workers[i]);
    gateway->workers_open = 0;
    admin_stop(&gateway->admin);
    uv_close((uv_handle_t *)&gateway->next_phase, NULL);
    uv_close((uv_handle_t *)handle, NULL);
}

void gateway_free(struct gateway *gateway)
{
    struct commons *commons = &gateway->commons;
    if (gateway->badge >= 0)
        close(gateway->badge);
    admin_free(&gateway->admin);
    courier_close(commons->courier);
    journal_close(commons->journal);
    edition_free(commons->edition);
    metrics_free(&commons->metrics);
    buffer_free(&gateway->location);
    free(gateway->url);
    free(gateway->workers);
    free(gateway);
}

/* Starting */

static bool suits_store(struct gateway *gateway, const struct policy *policy, struct error *error)
{
    struct store *store = courier_store(gateway->commons.courier);
    return identity_check_upstream(store, policy, error) &&
           former_check_policy(store, buffer_text(&gateway->location), policy, error);
}

static bool open_store(struct gateway *gateway, struct error *error)
{
    struct commons *commons = &gateway->commons;
    const struct policy *policy = current_policy(gateway);
    if (!store_locate(policy->settings.store, &gateway->location, error))
        return false;
    struct store_settings settings = {.location = buffer_text(&gateway->location),
                                      .resident = true,
                                      .max_size = policy->settings.max_store_size};
    commons->courier = courier_open(&settings, &commons->metrics, commons->journal, error);
    return commons->courier && suits_store(gateway, policy, error);
}

static struct digest badge_for(struct gateway *gateway, int port)
{
    return identity_badge(courier_store(gateway->commons.courier), buffer_text(&gateway->location),
                          current_policy(gateway), port);
}

static bool open_listeners(struct gateway *gateway, uv_loop_t *loop, struct error *error)
{
    const struct policy *policy = current_policy(gateway);
    struct digest badge = badge_for(gateway, policy->listen.port);
    struct http_server_options options = {.listen = policy->settings.listen,
                                          .share_port = identity_has_sibling(&badge),
                                          .tls = gateway->listener_tls};
    gateway->admin = (struct admin){&gateway->commons, buffer_text(&gateway->location),
                                    options.share_port, .ready = true};
    gateway->workers = must(calloc(gateway->worker_count, sizeof *gateway->workers));
    while (gateway->workers_open < gateway->worker_count) {
        size_t number = gateway->workers_open++;
        if (!worker_open(&gateway->workers[number], &gateway->commons, number, options, error))
            return error_set(error, "%s%s", error->message,
                             strstr(error->message, "in use")
                                 ? "\nA second gateway may share a port only with the same --store "
                                   "and --namespace."
                                 : "");
        options.beside = gateway->workers[0].server;
    }
    gateway->url = must(strdup(http_server_url(options.beside)));
    badge = badge_for(gateway, http_server_port(options.beside));
    gateway->badge = identity_wear(&badge);
    return !policy->settings.admin ||
           admin_start(&gateway->admin, loop, policy->settings.admin, error);
}

static bool start_serving(struct gateway *gateway, uv_loop_t *loop, struct error *error)
{
    uv_timer_init(loop, &gateway->next_phase);
    uv_async_init(loop, &gateway->commons.worker_stopped, on_worker_stopped);
    gateway->next_phase.data = gateway->commons.worker_stopped.data = gateway;

    bool listening = open_listeners(gateway, loop, error);
    if (!listening)
        enter_phase(gateway, PHASE_CUTTING);
    for (size_t i = 0; i < gateway->workers_open; i++)
        worker_start(&gateway->workers[i]);
    while (!listening && gateway->workers_open)
        uv_run(loop, UV_RUN_ONCE);
    return listening;
}

struct gateway *gateway_start(uv_loop_t *loop, struct policy *policy, struct error *error)
{
    const struct proxy_settings *settings = &policy->settings;
    size_t worker_count = choose_worker_count(settings);
    struct edition *edition = edition_open(policy, worker_count, error);
    if (!edition)
        return NULL;

    struct gateway *gateway = must(malloc(sizeof *gateway));
    *gateway = (struct gateway){
        .commons = {.edition = edition,
                    .journal = journal_open(STDERR_FILENO),
                    .metrics = {.mutex = PTHREAD_MUTEX_INITIALIZER},
                    .limits = {.connections = settings->max_connections,
                               .memory.limit = settings->max_buffered,
                               .client_timeout = settings->client_timeout}},
        .listener_tls = edition->listener_tls,
        .worker_count = worker_count,
        .badge = -1,
    };
    edition_count_in(edition, &gateway->commons.metrics);
    if (open_store(gateway, error) && start_serving(gateway, loop, error))
        return gateway;
    gateway_free(gateway);
    return NULL;
}

const char *gateway_url(const struct gateway *gateway)
{
    return gateway->url;
}

void gateway_announce(const struct gateway *gateway)
{
    const struct policy *policy = current_policy(gateway);
    const struct url *upstream = &policy->routes[policy->route_count - 1].upstream;
    say_warnings(gateway);
    if (gateway->admin.share_port)
        journal_say(gateway->commons.journal,
                    "another gateway has this port and these keys, and gets some of the "
                    "connections; if this one replaces it, send it SIGTERM");
    journal_say(gateway->commons.journal, "listening on %s in front of %s, %s keys in %s",
                gateway_url(gateway), upstream->authority.data,
                policy->settings.mode == MODE_OBSERVE ? "only observing, with" : "with",
                store_name(courier_store(gateway->commons.courier)));
}

bool gateway_check(struct policy *policy, struct error *error)
{
    struct edition *edition = edition_open(policy, 1, error);
    bool usable = edition;
    edition_free(edition);
    return usable;
}

/* Reloading */

static struct edition *open_next_edition(struct gateway *gateway, struct policy *policy,
                                         struct error *error)
{
    const char *fixed = policy_needs_restart(current_policy(gateway), policy);
    if (fixed)
        error_write(error, "changing %s needs a restart", fixed);
    else if (suits_store(gateway, policy, error))
        return edition_open(policy, gateway->worker_count, error);
    policy_free(policy);
    return NULL;
}

void gateway_reload(struct gateway *gateway, struct policy *policy, struct error *error)
{
    struct commons *commons = &gateway->commons;
    struct edition *edition = policy ? open_next_edition(gateway, policy, error) : NULL;
    if (!edition) {
        commons->metrics.failed_reloads++;
        journal_say(commons->journal, "kept the old configuration: %s", error->message);
        return;
    }
    if (edition->listener_tls && gateway->listener_tls) {
        tls_replace(gateway->listener_tls, edition->listener_tls);
        edition->listener_tls = NULL;
    }
    edition_count_in(edition, &commons->metrics);
    edition->older = commons->edition;
    commons->edition = edition;
    say_warnings(gateway);
    journal_say(commons->journal, "reloaded the configuration");
}
