/* A SQLite file that appears whole or not at all. It is written as a draft beside its place, and
 * renamed once it is durable. Creating it in place and deleting it after a failure would lose the
 * writes of any program that had opened it meanwhile.
 *
 * Loads take turns by a lock on the draft, and each removes one that a kill has left behind. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/task.h"

/* A zeroed one holds no draft. */
struct new_file {
    const char *path;
    const char *draft; /* NULL unless this load holds it */
    int descriptor;
    struct task writeback;
    int64_t next_writeback;
};

enum new_file_claim {
    NEW_FILE_DRAFTED,
    NEW_FILE_TAKEN, /* the file, or a journal of one, is there by now: leave it to SQLite */
    NEW_FILE_BUSY,  /* another load held the draft for all of `wait` */
    NEW_FILE_FAILED,
};

enum new_file_claim new_file_claim(struct new_file *file, const char *path, int64_t wait,
                                   struct arena *arena, struct error *error);
/* Call it often: now and then it sets the disk writing, which leaves less for the final sync. */
void new_file_write_back(struct new_file *file);
/* SQLite must have closed the draft. Never replaces a file. */
bool new_file_install(struct new_file *file, struct error *error);
/* Removes the draft, if there still is one. */
void new_file_discard(struct new_file *file);
