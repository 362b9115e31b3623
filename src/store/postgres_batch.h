/* Operations as the arguments of idem_store_apply, and its answers as rows. */
#pragma once

#include "db/postgres_link.h"
#include "store/remote.h"

/* The statement that the link must have been given. */
extern const char postgres_batch_statement[];

struct postgres_batch {
    struct postgres_link *link;
    struct arena *scratch;
    bool full;
    enum remote_round round;
};

/* As remote.h's apply_part, in one transaction. */
bool postgres_batch_apply(const struct postgres_batch *batch, struct row_op **ops, size_t count,
                          struct error *error);

/* Reads a line that holds any number, the time, and then the columns of idem_store_rows. The row
 * points into `result`. */
bool postgres_batch_read_row(const PGresult *result, int line, struct row *row, int64_t *now,
                             struct error *error);
