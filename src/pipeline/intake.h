/* Takes in one table's rows. While the caller reads on, another thread hashes, profiles and spools
 * the batch before. A table of one batch takes no thread. */
#pragma once

#include "base/task.h"
#include "pipeline/snapshot.h"

struct intake {
    struct content *content;
    struct buffer filling;
    size_t next_column; /* of a row that comes in pieces */
    struct task worker;

    /* The worker's, on a cache line of their own. */
    _Alignas(64) struct buffer full;
    struct row_reader twin;
    bool failed;
    struct error failure;
};

/* Leave the content alone until intake_finish. */
void intake_begin(struct intake *intake, struct content *content);
/* As many cells as the content has columns. False means stop: intake_finish says why. */
bool intake_add(struct intake *intake, const struct cell *cells);
/* Adds every row of the content's table. */
bool intake_scan(struct intake *intake, struct database *database, struct error *error);
bool intake_finish(struct intake *intake, struct error *error);
