/* Sends rows to PostgreSQL with COPY. */
#pragma once

#include "load/target.h"

/* With a column's position after it, names the check that its type keeps the value. */
#define KEEPS_VALUE "idem_keeps_"

enum {
    COPY_MARKED = 1, /* each row ends with whether it deletes, its key and its version */
    COPY_FROZEN = 2, /* the table was made in this transaction */
};

/* `into` is a table, with its columns if need be. An error names the line of the input. Sets the
 * target's contest. */
bool postgres_copy_winners(struct target *target, const char *into, unsigned options,
                           int64_t *count, struct error *error);
/* Into idem_partitions. */
bool postgres_copy_partitions(struct target *target, struct error *error);

/* Adds the likely cause to the error of a statement that broke a constraint. */
void postgres_explain(const struct plan *plan, const PGresult *result, bool in_update,
                      struct error *error);
