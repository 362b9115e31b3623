/* idem wire */
#include "wire/wire.h"
#include "base/log.h"
#include "base/random.h"
#include "cli/command.h"
#include "cli/serve.h"

#include <inttypes.h>
#include <stdlib.h>

struct settings {
    const char *upstream;
    const char *listen;
    struct option_list faults;
    int64_t seed;
    const char *key_header;
    int64_t timeout;
    const char *upstream_ca;
    bool json;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {"upstream", OPTION_TEXT, FIELD(upstream), "URL", NULL, "the server to stand in front of"},
    {"listen", OPTION_TEXT, FIELD(listen), "ADDRESS", "127.0.0.1:8081",
     "where to listen; port 0 takes a free one"},
    {"fault", OPTION_LIST, FIELD(faults), "RULE", NULL, "a fault, and which requests get it"},
    {"seed", OPTION_NUMBER, FIELD(seed), "N", NULL, "repeat the draws of an earlier run"},
    {"key-header", OPTION_TEXT, FIELD(key_header), "NAME", "Idempotency-Key",
     "the header that carries the client's key"},
    {"timeout", OPTION_DURATION, FIELD(timeout), "DURATION", "60s",
     "how long to wait for the server", .positive = true},
    {"upstream-ca", OPTION_TEXT, FIELD(upstream_ca), "FILE", NULL,
     "the authorities to trust for an https server"},
    {"json", OPTION_FLAG, FIELD(json), NULL, NULL, "print one JSON object for each request"},
    {0},
};

struct tally {
    bool json;
    int64_t requests;
    int64_t faults;
    int64_t findings;
};

static void print_entry(void *context, const struct wire_entry *entry)
{
    struct tally *tally = context;
    tally->requests++;
    tally->faults += entry->trip->fault != WIRE_NONE;
    tally->findings += entry->finding != WIRE_FINE;
    struct buffer line = {0};
    (tally->json ? wire_entry_json : wire_entry_text)(entry, &line);
    puts(buffer_text(&line));
    buffer_free(&line);
}

static void flush_lines(uv_prepare_t *before_waiting)
{
    (void)before_waiting;
    fflush(stdout);
}

static bool read_rules(const struct invocation *invocation, struct wire_options *wiring,
                       struct error *error)
{
    const struct settings *settings = invocation->settings;
    struct wire_rule *rules = arena_array(invocation->arena, settings->faults.count, sizeof *rules);
    bool draws = false;
    for (size_t i = 0; i < settings->faults.count; i++) {
        if (!wire_rule_parse(slice_of(settings->faults.items[i]), &rules[i], invocation->arena,
                             error))
            return error_prefix(error, "--fault");
        draws |= rules[i].chance > 0;
    }
    wiring->rules = rules;
    wiring->rule_count = settings->faults.count;
    wiring->seed = (uint64_t)settings->seed;
    if (draws && !command_was_given(invocation, "seed")) {
        wiring->seed = random_seed() % 1000000;
        log_say("--seed %" PRIu64 " repeats this run's faults", wiring->seed);
    }
    return true;
}

static bool read_upstream(const struct invocation *invocation, struct http_client_options *upstream,
                          struct error *error)
{
    const struct settings *settings = invocation->settings;
    if (!url_parse(slice_of(settings->upstream), &upstream->url, invocation->arena, error))
        return error_prefix(error, "--upstream");
    /* A server elsewhere would not know the wire's address as its own name. */
    upstream->outbound = upstream->url.secure || !url_is_loopback(&upstream->url);
    return !settings->upstream_ca || (upstream->tls = tls_for_client(settings->upstream_ca, error));
}

static void stop(void *wire)
{
    wire_close(wire);
}

/* The lines of one turn of the loop share a write. */
static void serve(uv_loop_t *loop, struct wire *wire)
{
    uv_prepare_t before_waiting;
    uv_prepare_init(loop, &before_waiting);
    uv_prepare_start(&before_waiting, flush_lines);
    uv_unref((uv_handle_t *)&before_waiting);
    serve_until_signal(loop, "wire", wire_url(wire), stop, wire);
    uv_close((uv_handle_t *)&before_waiting, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    fflush(stdout);
}

static int conclude(const struct tally *tally, bool has_rules)
{
    log_say("requests: %" PRId64 ", faults: %" PRId64 ", unsafe retries: %" PRId64, tally->requests,
            tally->faults, tally->findings);
    if (tally->findings)
        return EXIT_VIOLATED;
    if (tally->requests && (tally->faults || !has_rules))
        return EXIT_SUCCESS;
    log_say("nothing was tested: %s", tally->requests
                                          ? "no request got a fault; check the rules"
                                          : "no request came; point the client at the wire");
    return EXIT_INCONCLUSIVE;
}

static int run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (!settings->upstream)
        return command_misuse(
            invocation,
            "say which server to stand in front of, as in --upstream http://127.0.0.1:3000");
    if (!http_is_token(slice_of(settings->key_header)))
        return command_misuse(invocation, "--key-header: \"%s\" is not the name of a header",
                              settings->key_header);
    struct tally tally = {.json = settings->json};
    struct wire_options wiring = {.listen = settings->listen,
                                  .key_header = settings->key_header,
                                  .timeout = settings->timeout,
                                  .context = &tally,
                                  .on_entry = print_entry};
    struct error error;
    if (!read_rules(invocation, &wiring, &error) ||
        !read_upstream(invocation, &wiring.upstream, &error))
        return command_fail(invocation, &error);

    http_prepare_process();
    struct wire *wire = wire_start(uv_default_loop(), &wiring, &error);
    if (wire)
        serve(uv_default_loop(), wire);
    else
        error_write_prefix(&error, "--listen");
    tls_free(wiring.upstream.tls);
    return wire ? conclude(&tally, settings->faults.count) : command_fail(invocation, &error);
}

const struct command wire_command = {
    .name = "wire",
    .summary = "lose, repeat and delay requests, to see how a client retries",
    .usage = "--upstream URL [--fault RULE]... [OPTION]...",
    .description =
        "Stands between a client and its server, and prints what each of them saw. It\n"
        "flags a POST or PATCH that is retried without a key, or under another key.\n"
        "When stopped, it exits with 1 if it flagged any, or 3 if nothing was tested.\n"
        "\n"
        "A rule is a fault, then any of a method, a path in which * is any text, and\n"
        "first=N, nth=N, every=N or chance=P%. The first rule that fires wins. The faults\n"
        "are lose-request, lose-response, error-after (500 after the server has acted),\n"
        "duplicate, delay-request=TIME, delay-response=TIME and none.",
    .examples = "idem wire --upstream http://127.0.0.1:3000 --fault 'lose-response POST first=1'\n"
                "idem wire --upstream http://127.0.0.1:3000 --fault 'duplicate /pay/* chance=10%'",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
