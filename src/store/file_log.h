/* Turns the writes of one commit into one write to the log. SQLite makes two for each page. */
#pragma once

#include "base/buffer.h"
#include "db/sqlite.h"

/* Zero it to begin with. */
struct log_writer {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    struct buffer held;
    int64_t held_at;
};

/* Runs the COMMIT statement, on a connection with a log and synchronous = FULL. */
bool log_writer_commit(struct log_writer *writer, sqlite3_stmt *commit, struct error *error);
void log_writer_free(struct log_writer *writer);
