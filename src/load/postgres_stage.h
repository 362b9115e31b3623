/* Puts the input into temporary tables of PostgreSQL: the winners into idem_input, and their
 * partitions into idem_partitions. A column is called "c" and its position in the plan. */
#pragma once

#include "load/target.h"

/* `is_marked` adds the columns deletes, row_key and version. */
bool postgres_stage(struct target *target, bool is_marked, struct error *error);

/* Whether some column's values can be checked only on their way through idem_input. */
bool postgres_must_stage(const struct plan *plan);
