/* How two readings of state differ, and whether an effect is more than one request's.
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
};

struct changes {
    struct change *items; /* the first CHANGE_MOST */
    size_t count;
    const char *bookkeeping; /* a field such as updated_at that moved too, or NULL */
};

/* The places that move on their own. Start with {arena, patterns, clock_steady()}. */
struct noise {
    struct arena *arena;
    const struct option_list *ignored;
    int64_t since;
    const char **places;
    size_t count;
};

/* Views that either reading lacks are passed over. */
struct changes changes_between(const struct views *views, const struct reading *before,
                               const struct reading *after, const struct noise *noise,
                               struct arena *arena);
/* For two readings with no write between them. */
void noise_learn(struct noise *noise, const struct views *views, const struct reading *before,
                 const struct reading *after, struct arena *arena);

/* The part of `effect` that goes beyond each of the effects that single requests had. */
struct changes changes_beyond(const struct changes *effect, const struct changes *singles,
                              size_t single_count, struct arena *arena);
/* The pointer to an id that was replaced by another, or NULL. */
const char *changes_new_id(const struct changes *changes);
bool changes_share_a_place(const struct changes *a, const struct changes *b);
/* The changes in `a` whose place `b` moves by just as much. */
struct changes changes_in_step(const struct changes *a, const struct changes *b,
                               struct arena *arena);

/* Lines that start with "+", "-" or "~", under the label of each view. */
const char *changes_words(const struct changes *changes, const struct report *report,
                          struct arena *arena);
