/* Keeps the user's watched files out of a scratch run's reach.
 *
 * A command writes files where it always does. So each watched path is renamed to a hidden sibling,
 * the command gets a copy in its place, and the original is renamed back at the end. The original
 * is never written to, and at every moment exists under one of its two names. */
#pragma once

#include "base/option.h"

struct stashed_path {
    const char *name; /* as the user gave it */
    const char *path;
    const char *original; /* NULL if there was nothing at `path` */
};

struct stash {
    struct stashed_path *paths;
    size_t count;
};

/* `database` must not lie among the paths. Follow it with stash_end, even after a failure. */
bool stash_begin(struct stash *stash, const struct option_list *paths, const char *database,
                 struct arena *arena, struct error *error);
/* Where the copy of the path given as `name` is. */
const char *stash_find(const struct stash *stash, const char *name);
/* Whether a resolved path is one of them, or lies under one. */
bool stash_holds(const struct stash *stash, const char *path);
/* Puts fresh copies in place. */
bool stash_reset(const struct stash *stash, struct error *error);
bool stash_end(struct stash *stash, struct error *error);
