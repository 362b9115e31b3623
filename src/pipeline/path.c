#include "pipeline/path.h"

#include "base/buffer.h"

#include <errno.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_has_sibling(const char *path, const char *suffix)
{
    struct buffer name = {0};
    buffer_format(&name, "%s%s", path, suffix);
    bool exists = access(buffer_text(&name), F_OK) == 0;
    buffer_free(&name);
    return exists;
}

const char *path_resolve(const char *path, struct arena *arena)
{
    const char *missing = "";
    char *real;
    while (!(real = realpath(path, NULL))) {
        const char *parent = dirname(arena_text(arena, slice_of(path)));
        if (strcmp(parent, path) == 0)
            return arena_format(arena, "%s%s", path, missing);
        missing =
            arena_format(arena, "/%s%s", basename(arena_text(arena, slice_of(path))), missing);
        path = parent;
    }
    const char *whole = arena_format(arena, "%s%s", real, missing);
    free(real);
    return whole;
}

bool path_holds(const char *folder, const char *path)
{
    size_t size = strlen(folder);
    return strncmp(folder, path, size) == 0 && (size == 1 || !path[size] || path[size] == '/');
}

static bool remove_tree(const char *path, bool keep_root, struct error *error)
{
    char *roots[] = {must(strdup(path)), NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    bool ok = walk || error_errno(error, "cannot remove %s", path);
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, entry->fts_statp->st_mode | S_IRWXU);
        else if (!(keep_root && entry->fts_info == FTS_DP && entry->fts_level == 0))
            ok = remove(entry->fts_path) == 0 || errno == ENOENT ||
                 error_errno(error, "cannot remove %s", entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    free(roots[0]);
    return ok;
}

bool path_remove(const char *path, struct error *error)
{
    return remove_tree(path, false, error);
}

bool path_empty(const char *path, struct error *error)
{
    return remove_tree(path, true, error);
}
