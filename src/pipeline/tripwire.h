/* Stops a command at each write to a SQLite file or to watched files, and counts the points at
 * which killing it would leave something new behind.
 *
 * inotify is told to signal the command's process group with SIGSTOP. So the kernel stops the
 * writer as its system call returns, and no commit slips by however slowly idem is scheduled. */
#pragma once

#include "pipeline/stash.h"
#include "process/child.h"

struct watched_folder {
    int watch;
    const char *path;
};

struct tripwire {
    struct arena *arena;
    const char *database; /* a SQLite file, alone in its folder, or NULL */
    const struct stash *files;
    int64_t database_points; /* its first write, and then each commit */
    int64_t file_points;     /* each write */
    bool was_outrun; /* a process had left the group, and so could be neither stopped nor killed */

    int descriptor;
    bool is_armed;
    bool is_stopped;
    int64_t quiet_steps;
    uint64_t version;
    struct watched_folder *folders;
    size_t folder_count;
};

/* The command, made to wait until the tripwire is armed. */
const char *const *tripwire_words(const char *const *words, struct arena *arena);

/* Set the first three fields before. Follow it with tripwire_end, even after a failure. */
bool tripwire_begin(struct tripwire *tripwire, struct error *error);
/* Lets the command go on until its next write, or for a moment, and updates the counts. */
void tripwire_step(struct tripwire *tripwire, const struct child *child);
void tripwire_end(struct tripwire *tripwire);
