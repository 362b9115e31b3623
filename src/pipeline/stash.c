#include "pipeline/stash.h"

#include "pipeline/job.h"
#include "pipeline/path.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool set_aside(struct stash *stash, const char *given, const char *path, struct arena *arena,
                      struct error *error)
{
    const char *name = strrchr(path, '/') + 1;
    const char *original =
        arena_format(arena, "%.*s.%s.idem-original", (int)(name - path), path, name);
    struct stat status;
    if (lstat(original, &status) == 0)
        return error_set(error,
                         "%s is your %s, set aside by a check that is still running or was killed;"
                         " once none is running, move it back",
                         original, name);
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_set(error, "--file %s is neither a file nor a folder", path);
    if (exists ? rename(path, original) != 0 : errno != ENOENT)
        return error_errno(error, "cannot set %s aside for the scratch runs", path);
    *ARENA_PUSH(arena, stash->paths, stash->count) =
        (struct stashed_path){given, path, exists ? original : NULL};
    return true;
}

bool stash_begin(struct stash *stash, const struct option_list *paths, const char *database,
                 struct arena *arena, struct error *error)
{
    const char **real = arena_array(arena, paths->count + 1, sizeof *real);
    for (size_t i = 0; i < paths->count; i++) {
        real[i] = path_resolve(paths->items[i], arena);
        if (path_holds(real[i], path_resolve(".", arena)) ||
            path_holds(real[i], path_resolve(database, arena)))
            return error_set(error,
                             "--file %s holds the current folder or the database; name only the"
                             " files that the command writes",
                             paths->items[i]);
        for (size_t j = 0; j < i; j++)
            if (path_holds(real[i], real[j]) || path_holds(real[j], real[i]))
                return error_set(error, "--file %s and --file %s overlap; give one of them",
                                 paths->items[j], paths->items[i]);
    }
    for (size_t i = 0; i < paths->count; i++)
        if (!set_aside(stash, paths->items[i], real[i], arena, error))
            return false;
    return true;
}

const char *stash_find(const struct stash *stash, const char *name)
{
    size_t i = 0;
    while (i < stash->count && strcmp(stash->paths[i].name, name) != 0)
        i++;
    CHECK(i < stash->count);
    return stash->paths[i].path;
}

bool stash_holds(const struct stash *stash, const char *path)
{
    for (size_t i = 0; i < stash->count; i++)
        if (path_holds(stash->paths[i].path, path))
            return true;
    return false;
}

/* Links are copied as what they lead to, or the command would write through them. */
bool stash_reset(const struct stash *stash, struct error *error)
{
    for (size_t i = 0; i < stash->count; i++) {
        const struct stashed_path *each = &stash->paths[i];
        const char *copy[] = {"cp", "-RLp", each->original, each->path, NULL};
        if (!path_remove(each->path, error) || (each->original && !job_run_tool(copy, NULL, error)))
            return false;
    }
    return true;
}

bool stash_end(struct stash *stash, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; i < stash->count; i++) {
        const struct stashed_path *each = &stash->paths[i];
        ok &= path_remove(each->path, error);
        if (each->original && rename(each->original, each->path) != 0)
            ok = error_errno(error, "your %s is at %s, and cannot be moved back", each->path,
                             each->original);
    }
    stash->count = 0;
    return ok;
}
