/* Finding and removing files and trees. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Whether something exists whose name is the path's and then `suffix`. */
bool path_has_sibling(const char *path, const char *suffix);
/* Absolute and without links, as far as it exists. */
const char *path_resolve(const char *path, struct arena *arena);
/* Whether the second of two resolved paths is the first, or lies below it. */
bool path_holds(const char *folder, const char *path);
/* Removes a file or a tree, following no link. A missing one is no failure. */
bool path_remove(const char *path, struct error *error);
/* The same, but a folder is left standing, empty. */
bool path_empty(const char *path, struct error *error);
