#include "process/outlet.h"

#include "base/log.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utlist.h>

struct outlet_piece {
    struct outlet_piece *prev;
    struct outlet_piece *next;
    int stream;
    struct slice rest;
    char bytes[];
};

static bool is_ready(int stream, int64_t patience)
{
    struct pollfd watch = {.fd = stream, .events = POLLOUT};
    return poll(&watch, 1, patience > INT_MAX ? -1 : (int)patience) != 0;
}

/* The stream is shared with others, so it cannot be made non-blocking. A file has no reader to wait
 * for, an empty pipe takes its capacity, and anything else that is ready takes PIPE_BUF bytes. */
static size_t room_in(int stream)
{
    int unread = 0;
    int capacity = fcntl(stream, F_GETPIPE_SZ);
    if (capacity > 0 && ioctl(stream, FIONREAD, &unread) == 0 && !unread)
        return (size_t)capacity;
    if (capacity < 0 && lseek(stream, 0, SEEK_CUR) >= 0)
        return SIZE_MAX;
    return is_ready(stream, 0) ? PIPE_BUF : 0;
}

/* Returns what is left. */
static struct slice offer(struct outlet *outlet, int stream, struct slice bytes)
{
    for (size_t room; bytes.size && !outlet->failure[stream] && (room = room_in(stream));) {
        ssize_t written = write(stream, bytes.data, MINIMUM(bytes.size, room));
        if (written >= 0)
            bytes = slice_from(bytes, (size_t)written);
        else if (errno == EAGAIN || errno == EINTR)
            break;
        else
            outlet->failure[stream] = errno;
    }
    return outlet->failure[stream] ? SLICE("") : bytes;
}

void outlet_write(struct outlet *outlet, int stream, struct slice bytes)
{
    if (!outlet->queue)
        bytes = offer(outlet, stream, bytes);
    if (!bytes.size)
        return;
    struct outlet_piece *piece = must(malloc(sizeof *piece + bytes.size));
    piece->stream = stream;
    piece->rest = slice_make(memcpy(piece->bytes, bytes.data, bytes.size), bytes.size);
    outlet->backlog += bytes.size;
    DL_APPEND(outlet->queue, piece);
}

struct pollfd outlet_watch(const struct outlet *outlet)
{
    return (struct pollfd){.fd = outlet->queue ? outlet->queue->stream : -1, .events = POLLOUT};
}

void outlet_advance(struct outlet *outlet)
{
    while (outlet->queue) {
        struct outlet_piece *piece = outlet->queue;
        struct slice rest = offer(outlet, piece->stream, piece->rest);
        outlet->backlog -= piece->rest.size - rest.size;
        piece->rest = rest;
        if (rest.size)
            return;
        DL_DELETE(outlet->queue, piece);
        free(piece);
    }
}

bool outlet_finish(struct outlet *outlet, int64_t patience)
{
    while (outlet->queue) {
        if (!is_ready(outlet->queue->stream, patience))
            outlet->failure[outlet->queue->stream] = ETIMEDOUT;
        outlet_advance(outlet);
    }
    int failure = outlet->failure[STDOUT_FILENO];
    if (!failure || failure == EPIPE)
        return true;
    if (is_ready(STDERR_FILENO, patience))
        log_say("cannot write the command's output: %s; the same call replays it",
                failure == ETIMEDOUT ? "its reader has stopped reading" : strerror(failure));
    return false;
}
