/* A SQLite table as a load works it: read in key order, and written row by row. */
#pragma once

#include "load/target.h"

enum { MOST_ROWS_IN_INSERT = 128 };

struct pending_update {
    const struct winner *winner;
    struct cell *locator;
};

struct sqlite_table {
    const struct plan *plan;
    sqlite3 *db;
    /* The rowid, or else the primary key: what finds one row again. */
    struct name_list locator;
    size_t rowid; /* its place among the plan's columns, or their count */
    const char *on_conflict;
    sqlite3_stmt *insert_one, *insert_many, *update, *delete;
    size_t rows_in_insert;
    const struct winner *pending[MOST_ROWS_IN_INSERT];
    size_t pending_count;
    struct pending_update *updates;
    size_t update_count;
    struct arena arena; /* of the updates */
    bool has_triggers;
    bool has_written;

    sqlite3_stmt *scan;
    bool can_seek;
    bool at_row;
    struct buffer key;  /* of the scan's row */
    struct cell *cells; /* the plan's columns and then the locator's */
};

/* Close it even after a failure. */
bool sqlite_table_open(struct sqlite_table *table, const struct plan *plan, struct error *error);
void sqlite_table_close(struct sqlite_table *table);

/* Begins at the first row that meets `scope`. With a NULL scope, begins at the first seek. */
bool sqlite_table_scan(struct sqlite_table *table, const char *scope, struct error *error);
/* Goes to the first row at or after the winner's key. */
bool sqlite_table_seek(struct sqlite_table *table, const struct winner *winner,
                       struct error *error);
/* These three fill `key` and the key's cells; sqlite_table_read fills the other cells. */
bool sqlite_table_step(struct sqlite_table *table, struct error *error);
void sqlite_table_read(struct sqlite_table *table);

/* Both may wait for the next flush, until which the winner must stay valid. */
bool sqlite_table_insert(struct sqlite_table *table, const struct winner *winner,
                         struct error *error);
/* Of the scan's row. An update could move it ahead in an index, so the scan must leave its key
 * before the next insertion or flush. */
void sqlite_table_update(struct sqlite_table *table, const struct winner *winner);
bool sqlite_table_flush(struct sqlite_table *table, struct error *error);
/* Deletes the scan's row. */
bool sqlite_table_delete(struct sqlite_table *table, struct error *error);

/* The cell's bytes are borrowed. */
void sqlite_bind_cell(sqlite3_stmt *statement, int parameter, const struct cell *cell);
