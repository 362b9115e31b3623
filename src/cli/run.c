/* idem run */
#include "run/run.h"
#include "cli/command.h"

#define AT(field) offsetof(struct job_settings, field)

static const struct option options[] = {
    {"key", OPTION_TEXT, AT(key), "KEY", NULL, "names the work; with --every, names the job", 'k'},
    {"every", OPTION_TEXT, AT(every), "PERIOD", NULL, "run once in each slot: 10m, 1d, 1w, 1mo"},
    {"tz", OPTION_TEXT, AT(zone), "ZONE", NULL, "whose days --every follows: Europe/Berlin, UTC"},
    {"input", OPTION_LIST, AT(inputs), "FILE", NULL, "refuse the key if this file has changed"},
    {"store", OPTION_TEXT, AT(store), "STORE", NULL,
     "a SQLite file, or a postgres:// or redis:// URL; else a file in your state folder",
     .from_environment = true},
    {"namespace", OPTION_TEXT, AT(space), "NAME", "run", "keeps these keys apart from others"},
    {"ttl", OPTION_DURATION, AT(ttl), "DURATION", "forever", "how long a result is kept",
     .positive = true},
    {"lease", OPTION_DURATION, AT(lease), "DURATION", "10s", "how soon a crash is noticed"},
    {"wait", OPTION_DURATION, AT(wait), "DURATION", "forever",
     "how long to wait for a call that is running"},
    {"no-wait", OPTION_FLAG, AT(no_wait), NULL, NULL, "exit 75 at once if another call is running"},
    {"retry-failed", OPTION_FLAG, AT(retry_failed), NULL, NULL,
     "run again after a recorded failure"},
    {"free-on-exit", OPTION_LIST, AT(free_on_exit), "N[,N]", NULL,
     "exit statuses that mean nothing happened"},
    {"probe", OPTION_TEXT, AT(probe), "COMMAND", NULL,
     "settles an unknown outcome: exit 0 if done, 1 if not"},
    {"probe-timeout", OPTION_DURATION, AT(probe_timeout), "DURATION", "1m",
     "after this, the probe cannot tell", .positive = true},
    {"on-unknown", OPTION_CHOICE, AT(on_unknown), "refuse|retry", "refuse",
     "exit 76, or risk doing the work twice"},
    {"max-output", OPTION_SIZE, AT(max_output), "SIZE", "1MiB", "how much output is recorded",
     .positive = true},
    {"quiet", OPTION_FLAG, AT(quiet), NULL, NULL, "do not mention waiting or replaying", 'q'},
    {"verbose", OPTION_FLAG, AT(verbose), NULL, NULL,
     "with --every, replay even without a terminal", 'v'},
    {0},
};

static int run(const struct invocation *invocation)
{
    /* Without "--", an option that was meant for the command could be taken as idem's. */
    if (!invocation->saw_separator || invocation->before_separator == invocation->operand_count)
        return command_misuse(invocation, "put the command to run after --");
    if (invocation->before_separator)
        return command_misuse(invocation,
                              "only options may stand before --; a key goes after --key");
    struct job job;
    struct error error;
    if (!job_prepare(&job, invocation->settings, invocation->operands, invocation->arena, &error))
        return command_fail(invocation, &error);
    return run_job(&job);
}

const struct command run_command = {
    .name = "run",
    .summary = "run a command once per key, and replay its result after that",
    .usage = "(--key KEY | --every PERIOD) [OPTION]... -- COMMAND [ARGUMENT]...",
    .description =
        "The first call runs the command and records its output and exit status. Later\n"
        "calls replay them, and simultaneous calls wait and then replay. If a call died\n"
        "while its command ran, the outcome is unknown, and the command is not run again\n"
        "until that is settled.\n"
        "\n"
        "The exit status is the command's, or 75 if another call is running, 76 if the\n"
        "outcome is unknown, 125 if idem failed or refused, and 126 or 127 if the command\n"
        "could not be started.",
    .examples = "idem run --key welcome-42 -- ./send-mail 42\n"
                "idem run --key payout-7 --input payout.csv -- ./pay payout.csv\n"
                "idem run --every 1d --tz UTC --store postgres://db/ops -- ./nightly-invoices",
    .options = options,
    .settings_size = sizeof(struct job_settings),
    .takes_operands = true,
    .wraps_child = true,
    .run = run,
};
