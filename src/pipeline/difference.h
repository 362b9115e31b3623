/* How two states of one table differ, as multisets of rows. */
#pragma once

#include "pipeline/residue.h"
#include "pipeline/snapshot.h"
#include "pipeline/tolerance.h"

enum change { CHANGE_ADDED, CHANGE_CHANGED, CHANGE_DELETED, CHANGES };
enum { EXAMPLES = 5 };

struct comparison {
    const struct content *sides[SIDES]; /* one may be NULL */
    struct name_list key;               /* pairs changed rows; may be empty */
    struct name_list left_out;
    struct tolerance tolerance;
};

struct example {
    const char **cells[SIDES]; /* NULL for the side that lacks the row */
    bool *differs;             /* by column, for a changed row */
};

struct difference {
    struct name_list columns; /* that both sides have */
    int64_t counts[CHANGES];
    int64_t tolerated;
    int64_t *changes_by_column;
    bool *is_key; /* by column */
    struct example examples[CHANGES][EXAMPLES];
    struct name_list schema; /* lines that start with "+" or "-" */
};

bool difference_find(const struct comparison *comparison, struct difference *difference,
                     struct arena *arena, struct error *error);
bool difference_is_empty(const struct difference *difference);
