/* The mark of an incremental load: which rows to read this time, and where the next load starts. */
#pragma once

#include "load/sortable.h"
#include "table/database.h"

/* The highest value of one class, and how many values the class had. */
struct cursor_peak {
    struct buffer order, text;
    int64_t votes;
    bool has_mark; /* the saved mark is of this class */
};

/* Numbers that could be Unix times until now, in seconds, milliseconds or microseconds. */
enum { EPOCH_UNITS = 3 };

struct cursor {
    const struct load_settings *settings;
    struct arena *arena;
    const char *name; /* of the mark: it changes with the source, the query and the column */
    const char *saved;
    enum order_kind kind;
    int64_t lag;
    int64_t now;
    struct buffer lowest; /* the least value to read, in sortable form; empty for no limit */
    /* At or a little under it, for the source to filter by, or NULL. */
    const char *bound;
    struct buffer horizon, value;
    struct cursor_peak all, epochs[EPOCH_UNITS];
    int64_t future; /* rows that were kept from moving the mark */
};

void cursor_begin(struct cursor *cursor, const struct load_settings *settings,
                  const struct database *source, struct arena *arena);
/* `saved` may be NULL. */
bool cursor_resume(struct cursor *cursor, const char *saved, struct error *error);
void cursor_free(struct cursor *cursor);

/* Notes a row's value, and says whether the row is to be loaded. */
bool cursor_admit(struct cursor *cursor, const struct cell *cell, bool *wanted,
                  struct error *error);
/* The mark to save, or NULL if it has not moved. */
const char *cursor_next_mark(struct cursor *cursor);
