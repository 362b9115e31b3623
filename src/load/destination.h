/* The database and table that a load goes into: its transaction, and its schema. */
#pragma once

#include "load/new_file.h"
#include "load/settings.h"
#include "load/type.h"
#include "table/catalog.h"

struct destination {
    const struct load_settings *settings;
    struct arena *arena;
    struct database *database; /* NULL while a SQLite file does not exist */
    struct new_file new_file;
    bool on_postgres;
    bool has_turn;
    int64_t version; /* SQLite's data_version when the table was described, or 0 */
    bool exists;
    struct relation table; /* only its names, unless it exists */
    struct type *types;    /* of its columns */
};

/* Looks at the table without taking a lock, and creates no file. */
bool destination_open(struct destination *destination, struct error *error);
/* Begins the transaction once every earlier load has ended, and looks at the table again. */
bool destination_take_turn(struct destination *destination, struct error *error);
/* PostgreSQL: the turn keeps only other loads out. This fails if the table's columns have changed
 * since, and keeps them as they are from now on. */
bool destination_hold_columns(struct destination *destination, struct error *error);
/* Commits durably, and disconnects. A dry run only checks what the commit would. */
bool destination_commit(struct destination *destination, struct error *error);
/* Undoes whatever is not committed. */
void destination_close(struct destination *destination);

PRINTF_LIKE(3, 4)
bool destination_execute(struct destination *destination, struct error *error, const char *format,
                         ...);
/* The first cell of a query's first row. */
PRINTF_LIKE(4, 5)
bool destination_ask(struct destination *destination, int64_t *answer, struct error *error,
                     const char *format, ...);
bool destination_is_empty(struct destination *destination, bool *is_empty, struct error *error);
