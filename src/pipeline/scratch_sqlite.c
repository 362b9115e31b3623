#include "pipeline/scratch.h"

#include "base/file.h"
#include "pipeline/interrupt.h"
#include "pipeline/path.h"
#include "pipeline/snapshot.h"

#include <limits.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

static bool back_up(struct database *source, struct database *target, struct error *error)
{
    enum { PAGES_A_STEP = 4096 };
    if (!database_execute(target, "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF", error))
        return false;
    sqlite3_backup *backup = sqlite3_backup_init(target->sqlite, "main", source->sqlite, "main");
    if (!backup)
        return database_fail(target, error);
    int code = SQLITE_OK;
    while (code == SQLITE_OK && interrupt_check(error))
        code = sqlite3_backup_step(backup, PAGES_A_STEP);
    sqlite3_backup_finish(backup);
    return code == SQLITE_DONE ||
           (code != SQLITE_OK && error_set(error, "cannot copy %s to %s: %s", source->label,
                                           target->label, sqlite3_errstr(code)));
}

/* The copy of a missing file is missing too: the command is to create it. */
static bool copy(const char *from, const char *to, struct error *error)
{
    struct database *source;
    if (!file_make_parents(to, error) || !snapshot_connect(from, &source, error))
        return false;
    if (!source)
        return true;
    struct database *target = database_open(to, DATABASE_CREATE, error);
    bool ok = target && back_up(source, target, error);
    database_close(target);
    database_close(source);
    return ok;
}

static bool begin(struct scratch *scratch, struct error *error)
{
    struct arena *arena = scratch->arena;
    scratch->pristine = arena_format(arena, "%s/pristine", scratch->folder);
    scratch->working = arena_format(arena, "%s/working", scratch->folder);
    /* {db} may stand inside a shell's line, so the name keeps only harmless characters. */
    char *name = arena_text(arena, slice_of(basename(scratch->original)));
    for (char *at = name; *at; at++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789.-", ascii_lower(*at)))
            *at = '_';
    scratch->location = arena_format(arena, "%s/%s", scratch->working, name);
    return copy(scratch->original, scratch->pristine, error);
}

static bool reset(struct scratch *scratch, struct error *error)
{
    return path_empty(scratch->working, error) && copy(scratch->pristine, scratch->location, error);
}

static const char *stamp(const char *path, struct arena *arena)
{
    struct stat status;
    if (stat(path, &status) != 0 || !status.st_size)
        return "";
    return arena_format(arena, "%lld %lld.%ld", (long long)status.st_size,
                        (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

static bool trace(struct scratch *scratch, const struct traces *earlier, struct traces *traces,
                  struct error *error)
{
    (void)earlier;
    (void)error;
    struct arena *arena = scratch->arena;
    /* The log lies beside the file itself, not beside a link to it. */
    const char *path = path_resolve(scratch->original, arena);
    const char *both = arena_format(arena, "%s, %s", stamp(path, arena),
                                    stamp(arena_format(arena, "%s-wal", path), arena));
    *traces = (struct traces){0};
    *ARENA_PUSH(arena, traces->items, traces->count) = (struct trace){scratch->original, both};
    return true;
}

static bool mark(struct scratch *scratch, struct error *error)
{
    scratch->opens = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return (scratch->opens >= 0 &&
            inotify_add_watch(scratch->opens, scratch->working, IN_OPEN | IN_MOVED_TO) >= 0) ||
           error_errno(error, "cannot watch the scratch copy with inotify");
}

static bool was_used(struct scratch *scratch, bool *used, struct error *error)
{
    (void)error;
    char event[sizeof(struct inotify_event) + NAME_MAX + 1];
    *used = read(scratch->opens, event, sizeof event) > 0;
    return true;
}

static bool end(struct scratch *scratch, struct error *error)
{
    (void)error;
    if (scratch->opens >= 0)
        close(scratch->opens);
    return true;
}

const struct scratch_kind scratch_sqlite = {begin, reset, mark, was_used, trace, end};
