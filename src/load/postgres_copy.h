/* Sends rows to PostgreSQL with COPY. `command` is the whole COPY ... FROM STDIN. */
#pragma once

#include "load/target.h"

#define UNIQUE_VIOLATION "23505"
/* With a column's position after it, names the check that its type keeps the value. */
#define KEEPS_VALUE "idem_keeps_"

/* Each winner's cells, and with `marked` three more: whether it deletes, its key and its version.
 * An error names the line of the input. Sets the target's contest. */
bool postgres_copy_winners(struct target *target, const char *command, bool marked, int64_t *count,
                           struct error *error);
bool postgres_copy_partitions(struct target *target, const char *command, struct error *error);
