/* Asks a database what the columns of an existing table would do to a value. */
#pragma once

#include "load/type.h"
#include "table/catalog.h"

/* One for each of the table's columns, or NULL. */
struct type *table_types(struct database *database, const struct relation *table,
                         struct arena *arena, struct error *error);
/* For a table that was altered after it had been described. Gives false. */
bool table_types_fail_changed(const struct relation *table, struct error *error);
