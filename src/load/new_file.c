#include "load/new_file.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAUSE = 10, WRITEBACK_INTERVAL = 20 };

/* SQLite would play the journal of a deleted database into the new one, unless that is empty. */
static bool is_taken(const char *path, struct arena *arena)
{
    static const char *const suffixes[] = {"", "-journal", "-wal"};
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (lstat(arena_format(arena, "%s%s", path, suffixes[i]), &status) == 0)
            return true;
    return false;
}

static bool is_named(int descriptor, const char *name)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && lstat(name, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/* Gives a new and locked draft, or -1. After EWOULDBLOCK, it is worth another try. */
static int create_draft(const char *draft)
{
    int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    int descriptor = open(draft, flags | O_CREAT | O_EXCL, 0644);
    bool is_new = descriptor >= 0;
    if (!is_new && errno != EEXIST)
        return -1;
    if (!is_new && (descriptor = open(draft, flags)) < 0) {
        errno = errno == ENOENT ? EWOULDBLOCK : errno;
        return -1;
    }
    int failure = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (!failure && is_named(descriptor, draft)) {
        if (is_new)
            return descriptor;
        failure = unlink(draft) == 0 ? 0 : errno;
    }
    close(descriptor);
    errno = failure ? failure : EWOULDBLOCK;
    return -1;
}

enum new_file_claim new_file_claim(struct new_file *file, const char *path, int64_t wait,
                                   struct arena *arena, struct error *error)
{
    /* Behind "./", no name has a special meaning to SQLite. */
    const char *draft = arena_format(arena, "%s%s-idem-draft", *path == '/' ? "" : "./", path);
    int descriptor;
    for (int64_t start = clock_steady(); (descriptor = create_draft(draft)) < 0;) {
        if (errno != EWOULDBLOCK) {
            error_write(error, "cannot create %s: %s; check that its folder exists and is writable",
                        path, strerror(errno));
            return NEW_FILE_FAILED;
        }
        if (clock_steady() - start > MAXIMUM(wait, PAUSE))
            return NEW_FILE_BUSY;
        clock_sleep(PAUSE);
    }
    *file = (struct new_file){path, draft, descriptor,
                              .next_writeback = clock_steady() + WRITEBACK_INTERVAL};
    if (!is_taken(path, arena))
        return NEW_FILE_DRAFTED;
    new_file_discard(file);
    return NEW_FILE_TAKEN;
}

static void start_writing(void *file)
{
    sync_file_range(((struct new_file *)file)->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void new_file_write_back(struct new_file *file)
{
    if (!file->draft || clock_steady() < file->next_writeback)
        return;
    task_wait(&file->writeback);
    task_start(&file->writeback, start_writing, file);
    file->next_writeback = clock_steady() + WRITEBACK_INTERVAL;
}

static bool sync_folder(const char *path)
{
    char *copy = must(strdup(path));
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    bool synced = folder >= 0 && fsync(folder) == 0;
    if (folder >= 0)
        close(folder);
    return synced;
}

/* NFS knows no such rename. */
static bool rename_if_free(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(from, to) == 0 && unlink(from) == 0);
}

bool new_file_install(struct new_file *file, struct error *error)
{
    task_wait(&file->writeback);
    if (fsync(file->descriptor) != 0 || !rename_if_free(file->draft, file->path))
        return errno == EEXIST
                   ? error_set(error,
                               "another program created %s during the load, which changed "
                               "nothing; run it again",
                               file->path)
                   : error_errno(error, "cannot create %s", file->path);
    bool ok = sync_folder(file->path) ||
              error_errno(error, "%s was loaded, but a power cut could lose it", file->path);
    file->draft = NULL;
    close(file->descriptor);
    return ok;
}

void new_file_discard(struct new_file *file)
{
    if (!file->draft)
        return;
    task_wait(&file->writeback);
    unlink(file->draft);
    close(file->descriptor);
    file->draft = NULL;
}
