#include "pipeline/crash.h"

#include "pipeline/gate.h"
#include "pipeline/tripwire.h"

struct observer {
    struct crash *crash;
    struct tripwire tripwire;
    struct gate gate;
};

const char *crash_words(const struct crash *crash, struct arena *arena)
{
    if (crash->source == CRASH_FILES)
        return arena_format(arena, "after write %lld to its files", (long long)crash->point);
    if (crash->point == 1)
        return "at its first write";
    return arena_format(arena, "after commit %lld", (long long)crash->point - 1);
}

static bool observe(void *context, struct child *child)
{
    struct observer *observer = context;
    struct crash *crash = observer->crash;
    tripwire_step(&observer->tripwire, child);
    crash->points_seen[CRASH_DATABASE] = observer->tripwire.database_points;
    crash->points_seen[CRASH_FILES] = observer->tripwire.file_points;
    if (!crash->point)
        return false;
    if (observer->gate.keeper && crash->source == CRASH_DATABASE)
        crash->happened = gate_is_reached(&observer->gate);
    else
        crash->happened = crash->points_seen[crash->source] >= crash->point;
    return crash->happened;
}

bool crash_run(struct trial *trial, struct crash *crash, struct error *error)
{
    bool on_postgres = trial->scratch.kind == &scratch_postgres;
    struct observer observer = {
        .crash = crash,
        .tripwire = {trial->arena, on_postgres ? NULL : trial->location, &trial->stash},
    };
    struct job job = trial->job;
    job.words = tripwire_words(job.words, trial->arena);
    const char *purpose = crash->point ? arena_format(trial->arena, "to be killed %s",
                                                      crash_words(crash, trial->arena))
                                       : "to see when it writes";
    if (!trial_before_run(trial, purpose, error))
        return false;
    int64_t held_at = crash->source == CRASH_DATABASE ? crash->point : 0;
    bool ok = tripwire_begin(&observer.tripwire, error) &&
              (!on_postgres || gate_begin(&observer.gate, &trial->scratch, held_at, error)) &&
              job_run(&job, observe, &observer, &crash->result, trial->arena, error);
    tripwire_end(&observer.tripwire);
    crash->was_outrun = observer.tripwire.was_outrun;
    return gate_end(&observer.gate, &crash->points_seen[CRASH_DATABASE], error) && ok &&
           trial_after_run(trial, error);
}
