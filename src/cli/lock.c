/* idem lock: a command under a lock that hosts share. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"
#include "idem.h"
#include "process/child.h"

#include <inttypes.h>

struct settings {
    struct option_list stores;
    int64_t lease;
    int64_t wait;
    bool no_wait;
};

static const struct option options[] = {
    {"store", OPTION_LIST, offsetof(struct settings, stores), "STORE", NULL,
     "a SQLite file, or a postgres:// or redis:// URL; several Redis URLs mean Redlock",
     .from_environment = true},
    {"lease", OPTION_DURATION, offsetof(struct settings, lease), "DURATION", "10s",
     "how long the lock outlives a holder that has died", .positive = true},
    {"wait", OPTION_DURATION, offsetof(struct settings, wait), "DURATION", "30s",
     "how long to wait for the lock; 0 tries once"},
    {"no-wait", OPTION_FLAG, offsetof(struct settings, no_wait), NULL, NULL,
     "exit 75 at once if it is busy"},
    {0},
};

/* One variable has to hold all the URLs for Redlock, so spaces part them. */
static struct option_list split_urls(const struct option_list *given, struct arena *arena)
{
    struct slice rest = slice_of(given->items[0]);
    if (given->count > 1 ||
        !(slice_starts_with(rest, "redis") || slice_starts_with(rest, "valkey")) ||
        slice_search(rest, SLICE("://")) == rest.size)
        return *given;
    struct option_list urls = {0};
    while (rest.size > 0) {
        struct slice word = slice_trim(slice_cut(&rest, ' '));
        /* It may be the rest of a password, which must not be shown as a store's name. */
        if (word.size > 0 && slice_search(word, SLICE("://")) == word.size)
            return *given;
        if (word.size > 0)
            *ARENA_PUSH(arena, urls.items, urls.count) = arena_text(arena, word);
    }
    return urls;
}

/* The command gets SIGTERM when a quarter of the lease is left, and SIGKILL when a twentieth is.
 * False if nothing is left. */
static bool plan_stop(idem_lock *lock, int64_t lease, struct child_spec *spec)
{
    int64_t now = clock_steady();
    int64_t left = idem_lock_remaining(lock);
    spec->term_at = now + left - lease / 4;
    spec->kill_at = now + left - lease / 20;
    return left > 0;
}

/* Runs the command to its end. False if the lock did not last. */
static bool supervise(struct child *child, struct child_spec *spec, idem_lock *lock, int64_t lease)
{
    struct error error;
    if (!plan_stop(lock, lease, spec))
        return false;
    if (!child_start(child, spec, &error)) {
        bool in_time = clock_steady() < spec->term_at;
        if (in_time)
            log_say("%s", error.message);
        return in_time;
    }
    while (!child_wait(child, MINIMUM(lease / 20, SECOND))) {
        if (!plan_stop(lock, lease, spec)) {
            child_stop(child, lease / 20);
            return false;
        }
        child_set_deadline(child, spec->term_at, spec->kill_at);
    }
    return !child->overdue;
}

/* Releases the lock, and returns idem's exit status. */
static int run_holding(idem_lock *lock, int64_t lease, struct child_spec *spec)
{
    struct child child = {0};
    idem_error reason;
    bool held = supervise(&child, spec, lock, lease);
    if (!held) {
        idem_lock_check(lock, FOREVER, &reason);
        log_say("%s; the command was %s", reason.message, child.pid ? "stopped" : "not started");
    }

    idem_status released = idem_lock_release(lock, &reason);
    child_free(&child);
    if (held && released != IDEM_OK)
        log_say("%s", reason.message);
    return held && released != IDEM_LOST ? child_pass_on_status(&child) : EXIT_WRAPPER;
}

static int run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (!invocation->saw_separator || invocation->before_separator != 1 ||
        invocation->operand_count < 2)
        return command_misuse(invocation, "give the lock's name, then --, then the command");
    if (settings->stores.count == 0)
        return command_misuse(invocation, "name the store with --store or IDEM_STORE; there is no "
                                          "default, which would give each host its own lock");
    fd_set inherited;
    child_note_inherited(&inherited);

    struct option_list stores = split_urls(&settings->stores, invocation->arena);
    idem_lock_options terms = {.lease = settings->lease,
                               .wait = settings->no_wait ? 0 : settings->wait};
    idem_locker *locker;
    idem_lock *lock = NULL;
    idem_error error;
    idem_status status = idem_locker_open(stores.items, stores.count, &locker, &error);
    if (status == IDEM_OK)
        status = idem_lock_acquire(locker, invocation->operands[0], &terms, &lock, &error);

    int exit_status = status == IDEM_BUSY ? EXIT_BUSY : EXIT_WRAPPER;
    if (status == IDEM_OK) {
        const char *environment[] = {
            arena_format(invocation->arena, "IDEM_FENCE=%" PRIu64, idem_lock_fence(lock)), NULL};
        exit_status = run_holding(lock, settings->lease,
                                  &(struct child_spec){.words = invocation->operands + 1,
                                                       .environment = environment,
                                                       .inherited = &inherited,
                                                       .foreground = true});
    } else {
        log_say("%s", error.message);
    }
    idem_locker_close(locker);
    return exit_status;
}

const struct command lock_command = {
    .name = "lock",
    .summary = "run a command under a lock that hosts share",
    .usage = "NAME --store STORE... [OPTION]... -- COMMAND [ARGUMENT]...",
    .description =
        "Takes the lock NAME, renews it while COMMAND runs, and releases it. With several\n"
        "Redis URLs it needs a majority of them (Redlock). COMMAND gets IDEM_FENCE, a\n"
        "number above that of every earlier holder. If the lease cannot be renewed,\n"
        "COMMAND and all that it started are stopped before the lease runs out.\n"
        "\n"
        "Exits with the status of COMMAND, with 75 if the lock stayed busy, or with 125\n"
        "if the lock could not be reached or was lost.",
    .examples = "idem lock migrate --store postgres://db/app -- ./migrate.sh\n"
                "idem lock backup --store /var/lib/locks.db --wait 0 -- ./backup.sh\n"
                "idem lock job --store redis://a --store redis://b --store redis://c -- ./job",
    .options = options,
    .settings_size = sizeof(struct settings),
    .takes_operands = true,
    .wraps_child = true,
    .run = run,
};
