/* idem proxy */
#include "base/log.h"
#include "cli/command.h"
#include "db/location.h"
#include "gateway/gateway.h"
#include "http/server.h"
#include "store/file_site.h"

#include <stdlib.h>

struct proxy {
    const struct invocation *invocation;
    struct gateway *gateway;
};

static void on_signal(uv_signal_t *handle, int number)
{
    const struct proxy *proxy = handle->data;
    if (number != SIGHUP) {
        gateway_stop(proxy->gateway);
        return;
    }
    struct error error;
    const struct invocation *invocation = proxy->invocation;
    gateway_reload(proxy->gateway, policy_build(invocation->settings, invocation->given, &error),
                   &error);
}

static void serve(uv_loop_t *loop, struct proxy *proxy)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    uv_signal_t signals[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(loop, &signals[i]);
        signals[i].data = proxy;
        uv_signal_start(&signals[i], on_signal, numbers[i]);
        uv_unref((uv_handle_t *)&signals[i]);
    }
    gateway_announce(proxy->gateway);
    uv_run(loop, UV_RUN_DEFAULT);
    gateway_free(proxy->gateway);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        uv_close((uv_handle_t *)&signals[i], NULL);
    uv_run(loop, UV_RUN_DEFAULT);
}

/* Looks at the file's place, and leaves the store itself to whoever is using it. */
static bool check_store(const char *location, struct error *error)
{
    enum location_kind kind = LOCATION_FILE;
    if (!location || !location_classify(location, &kind, error) || kind != LOCATION_FILE)
        return true;
    struct site site;
    bool exists = false;
    return site_find(&site, location, &exists, error) ||
           error_prefix(error, "store %s", location_name(location).text);
}

static int check(const struct invocation *invocation, struct policy *policy)
{
    for (size_t i = 0; i < policy->warnings.count; i++)
        log_say("%s", policy->warnings.items[i]);
    size_t routes = policy->route_count - 1;
    struct error error;
    if (!check_store(policy->settings.store, &error)) {
        policy_free(policy);
        return command_fail(invocation, &error);
    }
    if (!gateway_check(policy, &error))
        return command_fail(invocation, &error);
    printf("The configuration is valid, with %zu route%s.\n", routes, routes == 1 ? "" : "s");
    return EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    struct error error;
    struct policy *policy = policy_build(invocation->settings, invocation->given, &error);
    if (!policy)
        return command_fail(invocation, &error);
    if (policy->settings.check)
        return check(invocation, policy);

    http_prepare_process();
    signal(SIGXFSZ, SIG_IGN); /* a store that cannot grow is an outage, not the end */
    uv_loop_t *loop = uv_default_loop();
    struct proxy proxy = {invocation, gateway_start(loop, policy, &error)};
    if (!proxy.gateway)
        return command_fail(invocation, &error);
    serve(loop, &proxy);
    return EXIT_SUCCESS;
}

const struct command proxy_command = {
    .name = "proxy",
    .summary = "make an HTTP API safe to retry, with Idempotency-Key",
    .usage = "--upstream URL [OPTION]...",
    .description =
        "Stands in front of an HTTP API. A request with an Idempotency-Key is forwarded\n"
        "at most once, and its retries get the stored response. Others pass through.\n"
        "\n"
        "Each option is also a variable (IDEM_DRAIN_DELAY) and a key of the --config\n"
        "file (drain_delay); flags win. SIGHUP reloads the file and certificates.\n"
        "SIGTERM drains and stops.",
    .examples = "idem proxy --upstream http://127.0.0.1:3000\n"
                "idem proxy --config idem.yaml --check\n"
                "idem proxy --config idem.yaml --store postgres://db.internal/keys --admin :9090",
    .options = proxy_options,
    .settings_size = sizeof(struct proxy_settings),
    .run = run,
};
