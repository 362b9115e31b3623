/* The tables that keep rows in PostgreSQL, and the function that applies a batch to them.
 *
 * idem_store_apply takes one array for each field of the operations, whose slots must all differ.
 * It first takes an advisory lock on each slot, since no index can say "only if the slot holds no
 * row that I have not seen". It gives the time at place 0, and then for each operation whose
 * condition failed (its place counts from 1) the slot's rows, or one null. A get or an insert
 * that expects the stamp -1 lets it withhold a large body: that row then has no stamp, and its size
 * for a body. Revisions before 3 withhold nothing.
 *
 * Being a function, it keeps its plans behind a pooler that has no prepared statements. */
#pragma once

#include "db/postgres_link.h"

#define POSTGRES_FOREVER "4503599627370496"

/* Refuses a store that is newer, damaged or missing. With `may_change` it creates a missing one,
 * and brings the function up to date. Any number of processes may do so at once. */
bool postgres_schema_check(struct postgres_link *link, bool may_change, struct error *error);
