/* Asks a database what the columns of an existing table would do to a value. */
#pragma once

#include "load/type.h"
#include "table/catalog.h"

/* One for each of the table's columns, or NULL. */
struct type *table_types(struct database *database, const struct relation *table,
                         struct arena *arena, struct error *error);
