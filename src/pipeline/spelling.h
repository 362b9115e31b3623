/* Checks the names in the options against the database and the files. A mistyped one would be
 * watched in vain, or be noticed only after every run. */
#pragma once

#include "pipeline/rules.h"

/* Before the first run. The command may yet create what is missing, so this only warns, and only of
 * a name that is close to another. */
void spelling_warn(const struct rules *rules, const struct trial *trial);

/* Once everything should be there. `state` is the latest snapshot. */
bool spelling_check(const struct rules *rules, const struct trial *trial,
                    const struct snapshot *state, struct error *error);

/* Fills trial->inputs. */
bool spelling_find_inputs(struct trial *trial, struct error *error);
