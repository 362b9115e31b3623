/* Sets the changes of one trial against another's: is an effect more than one request's? */
#pragma once

#include "apicheck/change.h"

/* The part of `effect` that goes beyond each of the effects that single requests had. */
struct changes changes_beyond(const struct changes *effect, const struct changes *singles,
                              size_t single_count, struct arena *arena);
/* The pointer to an id that was replaced by another, or NULL. */
const char *changes_new_id(const struct changes *changes);
bool changes_share_a_place(const struct changes *a, const struct changes *b);
/* The changes in `a` whose place `b` moves by just as much. */
struct changes changes_in_step(const struct changes *a, const struct changes *b,
                               struct arena *arena);
