/* idem sample */
#include "lab/sample.h"
#include "cli/command.h"
#include "cli/serve.h"

#include <stdlib.h>

struct settings {
    const char *listen;
};

static const struct option options[] = {
    {"listen", OPTION_TEXT, offsetof(struct settings, listen), "ADDRESS", "127.0.0.1:3000",
     "where to listen; port 0 takes a free one"},
    {0},
};

static void stop(void *sample)
{
    sample_close(sample);
}

static int run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    struct error error;
    http_prepare_process();
    uv_loop_t *loop = uv_default_loop();
    struct sample *sample = sample_start(loop, settings->listen, &error);
    if (!sample) {
        error_write_prefix(&error, "--listen");
        return command_fail(invocation, &error);
    }
    serve_until_signal(loop, "sample API", sample_url(sample), stop, sample);
    return EXIT_SUCCESS;
}

const struct command sample_command = {
    .name = "sample",
    .summary = "serve a naive API to try the other commands on",
    .usage = "[OPTION]...",
    .description =
        "Serves bank accounts, charges, notes and a URL shortener from memory. It ignores\n"
        "Idempotency-Key, so a repeated POST or credit acts twice, and the shortener has\n"
        "a race. It starts with the account acc_42. /openapi.json describes it.",
    .examples = "idem sample\n"
                "idem sample --listen 127.0.0.1:0",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
