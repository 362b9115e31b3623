#include "pipeline/tripwire.h"

#include "base/clock.h"
#include "base/file.h"
#include "pipeline/path.h"
#include "table/catalog.h"

#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WRITES = IN_MODIFY | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVED_TO };
enum { MOMENT = 2, QUIET_STEPS = 4 };

const char *const *tripwire_words(const char *const *words, struct arena *arena)
{
    static const char *const prefix[] = {"/bin/sh", "-c", "kill -STOP $$; exec \"$@\"", "sh"};
    struct name_list all = {0};
    for (size_t i = 0; i < COUNT_OF(prefix); i++)
        name_list_add(&all, prefix[i], arena);
    do
        name_list_add(&all, *words, arena);
    while (*words++);
    return all.items;
}

static bool watch(struct tripwire *tripwire, const char *folder)
{
    int number = inotify_add_watch(tripwire->descriptor, folder, WRITES | IN_ONLYDIR);
    if (number >= 0)
        *ARENA_PUSH(tripwire->arena, tripwire->folders, tripwire->folder_count) =
            (struct watched_folder){number, arena_text(tripwire->arena, slice_of(folder))};
    return number >= 0;
}

static void watch_tree(struct tripwire *tripwire, const char *root)
{
    char *roots[] = {arena_text(tripwire->arena, slice_of(root)), NULL};
    FTS *walk = must(fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            watch(tripwire, entry->fts_path);
    fts_close(walk);
}

static const char *parent_of(const char *path, struct arena *arena)
{
    return arena_text(arena, slice_make(path, (size_t)MAXIMUM(strrchr(path, '/') - path, 1)));
}

static uint32_t read_counter(const char *path, const char *suffix, off_t offset)
{
    struct buffer name = {0};
    buffer_format(&name, "%s%s", path, suffix);
    int descriptor = open(buffer_text(&name), O_RDONLY | O_CLOEXEC);
    buffer_free(&name);
    uint32_t counter = 0;
    if (descriptor < 0)
        return 0;
    ssize_t count = pread(descriptor, &counter, sizeof counter, offset);
    close(descriptor);
    return count == sizeof counter ? counter : 0;
}

/* Each commit moves a counter in the file's header, or one in the index of its write-ahead log.
 * Reading them takes no lock that the command could run into. */
static uint64_t read_version(const char *database)
{
    enum { FILE_CHANGE_COUNTER = 24, LOG_CHANGE_COUNTER = 8 };
    return (uint64_t)read_counter(database, "", FILE_CHANGE_COUNTER) << 32 |
           read_counter(database, "-shm", LOG_CHANGE_COUNTER);
}

bool tripwire_begin(struct tripwire *tripwire, struct error *error)
{
    tripwire->descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (tripwire->descriptor < 0 || fcntl(tripwire->descriptor, F_SETSIG, SIGSTOP) != 0 ||
        fcntl(tripwire->descriptor, F_SETFL, O_NONBLOCK | O_ASYNC) != 0 ||
        (tripwire->database && !watch(tripwire, parent_of(tripwire->database, tripwire->arena))))
        return error_errno(error, "cannot watch for writes with inotify");
    for (size_t i = 0; i < tripwire->files->count; i++) {
        watch(tripwire, parent_of(tripwire->files->paths[i].path, tripwire->arena));
        watch_tree(tripwire, tripwire->files->paths[i].path);
    }
    return true;
}

static bool has_journal(const char *database)
{
    return path_has_sibling(database, "-journal") || path_has_sibling(database, "-wal");
}

static void note_database_write(struct tripwire *tripwire, const char *path, uint32_t mask)
{
    /* The header moves before a commit is final: the file is still to be written to its end, and
     * the journal to be closed and then removed. Where the journal is off or in memory, nothing
     * marks the end of a commit but the start of the next. */
    bool is_committing = strcmp(path, tripwire->database) == 0
                             ? (mask & IN_MODIFY) && has_journal(path)
                             : mask & IN_CLOSE_WRITE;
    if (!tripwire->database_points) {
        tripwire->database_points = (mask & IN_MODIFY) && !slice_ends_with(slice_of(path), "-shm");
        tripwire->version = read_version(tripwire->database);
    } else if (!is_committing) {
        uint64_t version = read_version(tripwire->database);
        tripwire->database_points += version != tripwire->version;
        tripwire->version = version;
    }
}

static void note_event(struct tripwire *tripwire, const struct inotify_event *event)
{
    size_t folder = 0;
    while (folder < tripwire->folder_count && tripwire->folders[folder].watch != event->wd)
        folder++;
    if (folder == tripwire->folder_count || !event->len)
        return;
    struct buffer path = {0};
    buffer_format(&path, "%s/%s", tripwire->folders[folder].path, event->name);
    if (tripwire->database && folder == 0) {
        note_database_write(tripwire, buffer_text(&path), event->mask);
    } else if (stash_holds(tripwire->files, buffer_text(&path))) {
        tripwire->file_points += (event->mask & (IN_MODIFY | IN_MOVED_TO)) != 0;
        if (event->mask & IN_ISDIR)
            watch_tree(tripwire, path.data);
    }
    buffer_free(&path);
}

/* Whether a descendant of `parent` is outside the group. One that has ended is still there, as long
 * as its parent is stopped. */
static bool has_deserter(pid_t parent, pid_t group)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", (int)parent);
    glob_t lists = {0};
    glob(pattern, GLOB_NOSORT, NULL, &lists);
    struct buffer text = {0};
    struct error gone;
    for (size_t i = 0; i < lists.gl_pathc; i++)
        file_read(lists.gl_pathv[i], MIB, &text, &gone);
    globfree(&lists);
    bool found = false;
    int64_t child;
    for (struct slice rest = buffer_slice(&text);
         !found && slice_to_integer(slice_cut(&rest, ' '), &child);) {
        pid_t own = getpgid((pid_t)child);
        found = own > 0 && (own != group || has_deserter((pid_t)child, group));
    }
    buffer_free(&text);
    return found;
}

static bool arm(struct tripwire *tripwire, const struct child *child)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WNOHANG | WNOWAIT);
    return info.si_pid && fcntl(tripwire->descriptor, F_SETOWN, -child->pid) == 0;
}

void tripwire_step(struct tripwire *tripwire, const struct child *child)
{
    if (!tripwire->is_armed) {
        tripwire->is_armed = tripwire->is_stopped = arm(tripwire, child);
        clock_sleep(1);
        return;
    }
    /* A write that came since the last step must be seen before the command may go on. */
    struct pollfd events = {.fd = tripwire->descriptor, .events = POLLIN};
    if (tripwire->is_stopped && poll(&events, 1, 0) == 0) {
        child_signal(child, SIGCONT);
        tripwire->is_stopped = false;
    }
    if (poll(&events, 1, MOMENT) <= 0) {
        /* The kernel queues an event just before it signals, so a stop can trail its event. */
        tripwire->is_stopped = ++tripwire->quiet_steps % QUIET_STEPS == 0;
        return;
    }
    tripwire->is_stopped = true;
    tripwire->quiet_steps = 0;
    _Alignas(struct inotify_event) char bytes[4096];
    ssize_t size = read(tripwire->descriptor, bytes, sizeof bytes);
    int64_t points = tripwire->database_points + tripwire->file_points;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        note_event(tripwire, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
    if (tripwire->database_points + tripwire->file_points > points)
        tripwire->was_outrun |= has_deserter(child->pid, child->pid);
}

void tripwire_end(struct tripwire *tripwire)
{
    if (tripwire->descriptor >= 0)
        close(tripwire->descriptor);
}
