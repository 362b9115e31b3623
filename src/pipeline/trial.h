/* What the steps of one check share, and the moves that all of them make. */
#pragma once

#include "pipeline/difference.h"
#include "pipeline/job.h"
#include "pipeline/lookout.h"
#include "pipeline/names.h"
#include "pipeline/scratch.h"
#include "pipeline/stash.h"

/* A table or a watched path that the command writes. */
struct output {
    const char *label;
    const char *sql; /* NULL for a path */
    bool is_watched;
};

struct outputs {
    struct output *items;
    size_t count;
    bool drop; /* the command rebuilds its tables only if they are gone, not if they are empty */
};

struct trial {
    const struct pipeline_settings *settings;
    struct arena *arena;
    struct report *report;
    int64_t started; /* by clock_wall */
    struct tolerance tolerance;
    struct named_columns *keys; /* one for each --key */

    const char *location; /* of the database that the command works on; may be NULL */
    struct layouts *layouts;
    struct job job;
    int64_t runs;
    int64_t last_ended; /* by clock_wall */

    /* Only on a scratch copy. */
    struct scratch scratch;
    struct lookout lookout;
    struct stash stash;
    struct relation *inputs; /* one for each --input */
    struct outputs outputs;
};

/* Every run goes between these two. The first counts it and says what it is for, or refuses it if
 * an earlier one reached the user's database. */
bool trial_before_run(struct trial *trial, const char *purpose, struct error *error);
bool trial_after_run(struct trial *trial, struct error *error);
/* Runs the command so. False only if the check cannot go on. */
bool trial_run(struct trial *trial, const char *purpose, struct job_result *result,
               struct error *error);
bool trial_snapshot(const struct trial *trial, struct snapshot *snapshot, enum snapshot_depth depth,
                    struct error *error);

/* Brings the copy and the watched files back to the start. */
bool trial_reset(struct trial *trial, struct error *error);
/* Empties these on the copy. */
bool trial_empty(const struct trial *trial, const struct outputs *outputs, struct error *error);

bool trial_is_input(const struct trial *trial, const struct content *content);
/* The columns that identify a row: --key, or else a declared key. May be empty. */
struct name_list trial_key(const struct trial *trial, const struct relation *relation);
