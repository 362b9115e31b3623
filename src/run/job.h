/* What `idem run` is asked to do, and the key and fingerprint that follow from it. */
#pragma once

#include "base/option.h"
#include "core/record.h"
#include "run/schedule.h"

#include <limits.h>
#include <sys/select.h>

enum job_on_unknown { JOB_REFUSE, JOB_RETRY };

struct job_settings {
    const char *key;
    const char *every;
    const char *zone;
    struct option_list inputs;
    const char *store;
    const char *space;
    int64_t ttl;
    int64_t lease;
    int64_t wait;
    bool no_wait;
    bool retry_failed;
    struct option_list free_on_exit;
    const char *probe;
    int64_t probe_timeout;
    enum job_on_unknown on_unknown;
    int64_t max_output;
    bool quiet;
    bool verbose;
};

struct job {
    const struct job_settings *settings;
    char *const *words;
    struct arena *arena;
    fd_set inherited;

    const char *name; /* the same in every slot of a schedule */
    const char *key;
    struct slot slot; /* with --every */
    int64_t wait;
    struct terms terms;
    bool frees_key[UCHAR_MAX + 1]; /* by exit status */
};

/* Checks the settings and reads the inputs. Call it before opening anything. */
bool job_prepare(struct job *job, const struct job_settings *settings, char *const *words,
                 struct arena *arena, struct error *error);

/* IDEM_KEY and IDEM_ATTEMPT, for the command and its probe. */
const char *const *job_environment(const struct job *job, int64_t attempt);

/* Whether a call that runs nothing should speak. Under a schedule that takes a terminal or
 * --verbose, so that cron sends one mail however many hosts there are. */
bool job_is_watched(const struct job *job);
/* The same, for what --quiet hides. */
bool job_is_chatty(const struct job *job);
