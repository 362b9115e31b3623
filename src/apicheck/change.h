/* How two readings of state differ, and which differences are noise.
 *
 * A place is a view's role, a line end and a pointer with "*" for each item of a list, so it means
 * the same thing in every trial, whichever resource that trial made. */
#pragma once

#include "apicheck/view.h"

enum { CHANGE_MOST = 2000 };

struct change {
    const struct view *view;
    const char *pointer; /* "/items/7/balance", where 7 is the item's id if it has one */
    const char *place;
    const struct json *before; /* NULL if it was added */
    const struct json *after;  /* NULL if it was removed */
    double slack;              /* how much of a number's move may be its own doing */
};

struct changes {
    struct change *items; /* the first CHANGE_MOST */
    size_t count;
    const char *bookkeeping; /* a field such as updated_at that moved too, or NULL */
    struct change *drifts;   /* the numbers that moved and were left out as noise */
    size_t drift_count;
};

struct noisy_place {
    const char *place;
    double wander; /* the furthest that a number there has moved with no write */
    double slack;  /* a longer move is no noise; infinite until a request's own move is known */
};

/* The places that move on their own. Start with {arena, patterns, clock_steady()}. */
struct noise {
    struct arena *arena;
    const struct option_list *ignored;
    int64_t since;
    struct noisy_place *places;
    size_t count;
};

struct noisy_place *noise_at(const struct noise *noise, const char *place);

/* How far a number moved, with its sign; 0 for any other change. */
double change_move(const struct change *change);

/* Views that either reading lacks are passed over. */
struct changes changes_between(const struct views *views, const struct reading *before,
                               const struct reading *after, const struct noise *noise,
                               struct arena *arena);
/* For two readings with no write between them. */
void noise_learn(struct noise *noise, const struct views *views, const struct reading *before,
                 const struct reading *after, struct arena *arena);

/* Lines that start with "+", "-" or "~", under the label of each view. */
const char *changes_words(const struct changes *changes, const struct report *report,
                          struct arena *arena);
