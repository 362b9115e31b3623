#include "pipeline/trial.h"

#include "base/clock.h"
#include "base/log.h"
#include "pipeline/path.h"
#include "pipeline/reshape.h"

bool trial_before_run(struct trial *trial, const char *purpose, struct error *error)
{
    if (trial->lookout.trodden.count)
        return error_set(error, "not run, since your real database changed");
    trial->runs++;
    if (!trial->settings->quiet)
        log_say("run %lld: %s", (long long)trial->runs, purpose);
    return !trial->scratch.kind || lookout_begin(&trial->lookout, &trial->scratch, error);
}

bool trial_after_run(struct trial *trial, struct error *error)
{
    trial->last_ended = clock_wall();
    return !trial->scratch.kind || lookout_end(&trial->lookout, &trial->scratch, error);
}

bool trial_run(struct trial *trial, const char *purpose, struct job_result *result,
               struct error *error)
{
    return trial_before_run(trial, purpose, error) &&
           job_run(&trial->job, NULL, NULL, result, trial->arena, error) &&
           trial_after_run(trial, error);
}

bool trial_snapshot(const struct trial *trial, struct snapshot *snapshot, enum snapshot_depth depth,
                    struct error *error)
{
    return snapshot_take(snapshot, trial->settings, trial->location, trial->layouts, depth, NULL,
                         error);
}

bool trial_reset(struct trial *trial, struct error *error)
{
    return trial->scratch.kind->reset(&trial->scratch, error) && stash_reset(&trial->stash, error);
}

bool trial_empty(const struct trial *trial, const struct outputs *outputs, struct error *error)
{
    struct name_list tables = {0};
    for (size_t i = 0; i < outputs->count; i++) {
        const struct output *output = &outputs->items[i];
        if (output->sql)
            name_list_add(&tables, output->sql, trial->arena);
        else if (!path_empty(stash_find(&trial->stash, output->label), error))
            return false;
    }
    return !tables.count || reshape_empty(&trial->scratch, tables, outputs->drop, error);
}

bool trial_is_input(const struct trial *trial, const struct content *content)
{
    return !content->is_file && names_include(&trial->settings->inputs, &content->relation);
}

struct name_list trial_key(const struct trial *trial, const struct relation *relation)
{
    for (size_t i = 0; i < trial->settings->keys.count; i++)
        if (name_means(trial->keys[i].table, relation))
            return trial->keys[i].columns;
    if (relation->primary_key.count || !relation->unique_key_count)
        return relation->primary_key;
    return relation->unique_keys[0];
}
