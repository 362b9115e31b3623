/* The columns, keys and indexes of tables, from snapshot to snapshot.
 *
 * Describing a table takes several queries, and most are defined as they were. So one query gives
 * every definition, and only a table whose definition is new is described. */
#pragma once

#include "table/catalog.h"

struct layout {
    struct relation relation;
    struct name_list schema; /* a line for each column, key and index */
};

/* Start with {arena}. What is read lives there. */
struct layouts {
    struct arena *arena;
    struct known_layout *known;
};

/* Completes `count` layouts whose relations are from catalog_list, in the same arena. */
bool layouts_read(struct layouts *layouts, struct database *database, struct layout *wanted,
                  size_t count, struct error *error);
void layouts_close(struct layouts *layouts);
