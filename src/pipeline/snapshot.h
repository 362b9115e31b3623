/* The contents of the watched tables and files at one moment.
 *
 * A watched file or folder counts as a table of lines, so one comparison serves both. */
#pragma once

#include "pipeline/layout.h"
#include "pipeline/profile.h"
#include "pipeline/settings.h"
#include "pipeline/spool.h"
#include "table/catalog.h"

struct content {
    struct relation relation; /* for files, only the names are set */
    size_t position;          /* in its snapshot, and so most likely in the next */
    bool is_file;
    bool is_watched;
    struct name_list columns; /* those that are not ignored */
    struct name_list schema;  /* a line for each column, key and index */
    struct profile *profiles; /* left empty for files */
    struct rows rows;
};

/* A zeroed snapshot is empty. It points into itself, so it must not move. */
struct snapshot {
    struct arena arena;
    struct spool spool;
    struct content *contents;
    size_t count;
};

enum snapshot_depth {
    SNAPSHOT_BRIEF,  /* counts, hashes and profiles */
    SNAPSHOT_ROWS,   /* also the rows */
    SNAPSHOT_SURVEY, /* brief, of the tables that are not watched too */
};

/* Opens a database for looking only, in one transaction. Where a SQLite file is missing, it
 * succeeds and gives NULL. */
bool snapshot_connect(const char *location, struct database **database, struct error *error);

/* `location` may be NULL. Replaces what the snapshot held. `like` is NULL, or an earlier one
 * with rows, to be the twins of this one's. */
bool snapshot_take(struct snapshot *snapshot, const struct pipeline_settings *settings,
                   const char *location, struct layouts *layouts, enum snapshot_depth depth,
                   const struct snapshot *like, struct error *error);
void snapshot_free(struct snapshot *snapshot);

/* What has the same name as `like`, or NULL. */
const struct content *snapshot_find(const struct snapshot *snapshot, const struct content *like);
/* NULL is like a table without rows. */
bool content_has_same_rows(const struct content *a, const struct content *b);
/* Whether anything watched has other rows. */
bool snapshot_rows_differ(const struct snapshot *a, const struct snapshot *b);
