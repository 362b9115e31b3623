/* Values as a report's example rows show them. */
#pragma once

#include "table/database.h"

/* Like cell_text, but cut short. */
const char *cell_excerpt(struct cell cell, struct arena *arena);

/* Replaces the excerpts of two different values if they read alike, as 2 and '2' do, or long texts
 * that differ near their ends. */
void cells_tell_apart(struct cell a, struct cell b, const char **a_text, const char **b_text,
                      struct arena *arena);
