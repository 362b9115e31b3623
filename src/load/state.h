/* What loads remember, in two tables beside the user's and in the same transaction: each cursor's
 * mark, and the version at which each key was deleted. They are made when first needed. */
#pragma once

#include "load/plan.h"

#define STATE_MARKS "_idem_state"
#define STATE_DELETIONS "_idem_deleted"

struct state {
    struct destination *destination;
    const char *marks_table; /* quoted */
    const char *deletions_table;
    bool exists;
};

/* Refuses tables of another format. Forgets what was kept for a table that has been dropped. */
bool state_open(struct state *state, struct destination *destination, struct error *error);

/* `*mark` is NULL if there is none. */
bool state_read_mark(struct state *state, const char *name, const char **mark, struct error *error);
bool state_write_mark(struct state *state, const char *name, const char *mark, struct error *error);

/* The SQL with which a target remembers and honours deletions. All NULL if the load has no use for
 * them. */
struct deletions {
    const char *table;  /* with the columns row_key and version */
    const char *scope;  /* a condition that picks this table's rows of it */
    const char *insert; /* goes before the values of row_key and version */
    const char *on_conflict;
};

bool state_deletions(struct state *state, const struct plan *plan, struct deletions *deletions,
                     struct error *error);
