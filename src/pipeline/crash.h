/* Runs the command on a scratch copy, and kills it at a point that is known by its writes. */
#pragma once

#include "pipeline/trial.h"

enum crash_source { CRASH_DATABASE, CRASH_FILES, CRASH_SOURCES };

struct crash {
    enum crash_source source;
    int64_t point; /* from 1; 0 lets the command finish, to count the points */

    int64_t points_seen[CRASH_SOURCES];
    bool happened;
    bool was_outrun; /* see struct tripwire */
    struct job_result result;
};

/* "after commit 2" */
const char *crash_words(const struct crash *crash, struct arena *arena);

bool crash_run(struct trial *trial, struct crash *crash, struct error *error);
