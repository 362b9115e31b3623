/* The rows that a load applies, in key order: one for each key, with values in the table's types.
 * Later batches are prepared on another thread while the caller writes this one. */
#pragma once

#include "load/sortable.h"
#include "load/stage.h"

struct winner {
    struct slice key; /* see load/sortable.h */
    row_place place;
    bool deletes;
    struct cell *cells; /* one for each of the plan's columns */
};

struct winner_batch {
    const struct winner *rows;
    size_t count;
};

/* What became of the other rows. */
struct contest {
    int64_t duplicates;
    int64_t ties; /* keys whose best rows differ */
    row_place tie_winner, tie_loser;
    enum order_kind *kinds; /* of each ordering column */
};

/* Each start goes through all the rows again. */
struct winners *winners_start(struct stage *stage, struct error *error);
/* The batch is valid until the next call. False at the end, and on a failure. */
bool winners_next(struct winners *winners, struct winner_batch *batch);
/* Frees it all. If `ok` is false, gives false and leaves the error as it is. */
bool winners_finish(struct winners *winners, bool ok, struct contest *contest, struct error *error);

/* Says why a cell cannot be the value of an ordering column. */
bool order_fail(const struct plan_column *column, const struct cell *cell, struct error *error);
