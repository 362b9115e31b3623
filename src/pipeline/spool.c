#include "pipeline/spool.h"

#include "base/file.h"
#include "base/units.h"
#include "pipeline/interrupt.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCK = 256 * KIB, HEADER = sizeof(uint32_t) };
/* A row's header is its size, or this. */
#define SHARED UINT32_MAX

const char *spool_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

void spool_free(struct spool *spool)
{
    if (spool->written)
        close(spool->descriptor);
    buffer_free(&spool->pending);
    *spool = (struct spool){0};
}

static int open_unlinked(void)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/idem-rows-XXXXXX", spool_folder());
    int descriptor = mkostemp(buffer_text(&path), O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path.data);
    buffer_free(&path);
    return descriptor;
}

static bool flush(struct spool *spool, struct error *error)
{
    if (!spool->written)
        spool->descriptor = open_unlinked();
    bool ok = spool->descriptor >= 0;
    if (ok) {
        spool->written += (int64_t)spool->pending.size;
        ok = file_write_all(spool->descriptor, buffer_slice(&spool->pending));
    }
    buffer_clear(&spool->pending);
    return ok || error_errno(error, "cannot keep rows in %s (TMPDIR names another folder)",
                             spool_folder());
}

struct rows rows_begin(struct spool *spool)
{
    int64_t end = spool ? spool->written + (int64_t)spool->pending.size : 0;
    return (struct rows){.spool = spool, .start = end, .end = end};
}

static bool add(struct rows *rows, struct packed_row row, uint32_t header, struct error *error)
{
    rows->sum += row.hash;
    if (++rows->count % 4096 == 0 && !interrupt_check(error))
        return false;
    if (!rows->spool)
        return true;
    struct buffer *pending = &rows->spool->pending;
    char *at = must(buffer_reserve(pending, HEADER + row.bytes.size));
    memcpy(at, &header, HEADER);
    if (row.bytes.size)
        memcpy(at + HEADER, row.bytes.data, row.bytes.size);
    pending->size += HEADER + row.bytes.size;
    rows->end += HEADER + (int64_t)row.bytes.size;
    return pending->size < BLOCK || flush(rows->spool, error);
}

bool rows_add(struct rows *rows, struct packed_row row, struct error *error)
{
    return add(rows, row, (uint32_t)row.bytes.size, error);
}

bool rows_add_shared(struct rows *rows, uint64_t hash, struct error *error)
{
    return add(rows, (struct packed_row){.hash = hash}, SHARED, error);
}

static bool read_more(struct row_reader *reader)
{
    struct rows *rest = &reader->rest;
    const struct spool *spool = rest->spool;
    size_t size = (size_t)MINIMUM(rest->end - rest->start, BLOCK);
    char *room = must(buffer_reserve(&reader->window, size));
    if (rest->start >= spool->written) {
        memcpy(room, spool->pending.data + (rest->start - spool->written), size);
    } else {
        ssize_t count = pread(spool->descriptor, room, size, rest->start);
        if (count <= 0)
            return error_errno(&reader->failure, "cannot read rows back from %s", spool_folder());
        size = (size_t)count;
    }
    reader->window.size += size;
    rest->start += (int64_t)size;
    return interrupt_check(&reader->failure);
}

static bool have(struct row_reader *reader, size_t size)
{
    while (reader->window.size - reader->used < size) {
        if (reader->failed || reader->rest.start == reader->rest.end)
            return false;
        buffer_consume(&reader->window, reader->used);
        reader->used = 0;
        reader->failed = !read_more(reader);
    }
    return true;
}

bool row_reader_next(struct row_reader *reader, struct slice *row)
{
    uint32_t size;
    if (!have(reader, HEADER))
        return false;
    memcpy(&size, reader->window.data + reader->used, sizeof size);
    if (reader->rest.twin && !reader->twin) {
        reader->twin = must(calloc(1, sizeof *reader->twin));
        reader->twin->rest = *reader->rest.twin;
    }
    bool twin_has_one = reader->twin && row_reader_next(reader->twin, row);
    if (size == SHARED) {
        reader->used += HEADER;
        return twin_has_one;
    }
    if (!have(reader, HEADER + (size_t)size))
        return false;
    *row = slice_make(reader->window.data + reader->used + HEADER, size);
    reader->used += HEADER + (size_t)size;
    return true;
}

bool row_reader_finish(struct row_reader *reader, struct error *error)
{
    bool twin_was_read = !reader->twin || row_reader_finish(reader->twin, error);
    free(reader->twin);
    buffer_free(&reader->window);
    if (reader->failed)
        *error = reader->failure;
    return !reader->failed && twin_was_read;
}
