#include "store/remote.h"

#include "base/clock.h"
#include "base/random.h"

#include <stdlib.h>

enum {
    SHORTEST_PAUSE = 20,
    LONGEST_PAUSE = 500,
    /* A part is one transaction or script: it holds that many locks, or blocks Redis that long. */
    PART_SLOTS = 256,
    PART_BYTES = 32 * MIB,
    MOST_READ_PER_BATCH = 8 * MIB,
};

bool remote_connect(struct remote *remote, struct error *error)
{
    int64_t early = remote->pause ? remote->retry_at - clock_steady() : 0;
    if (early > 0)
        clock_sleep(early);
    if (remote->connect(remote, error)) {
        remote->pause = 0;
        return true;
    }
    remote->pause = remote->pause ? MINIMUM(2 * remote->pause, LONGEST_PAUSE) : SHORTEST_PAUSE;
    int64_t jitter = (int64_t)(random_seed() % (uint64_t)(remote->pause / 2));
    remote->retry_at = clock_steady() + remote->pause - jitter;
    return false;
}

/* A full store is measured for every batch, so that room is noticed as soon as there is some. */
static bool check_room(struct remote *remote, struct error *error)
{
    if (!remote->max_size || (!remote->full && clock_steady() - remote->measured_at < SECOND))
        return true;
    struct store_usage usage;
    if (!remote->backend.calls->measure(&remote->backend, &usage, error))
        return false;
    remote->full = usage.bytes >= remote->max_size;
    remote->measured_at = clock_steady();
    return true;
}

struct ranked {
    struct row_op *op;
    size_t rank;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    int order = memcmp(&a->op->row.slot, &b->op->row.slot, sizeof(struct digest));
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Keeps the order within a slot. NULL without memory. */
static struct row_op **sort_by_slot(struct arena *arena, struct row_op *first, size_t count)
{
    struct ranked *ranked = arena_try(arena, count * sizeof *ranked);
    struct row_op **ops = arena_try(arena, count * sizeof *ops);
    if (!ranked || !ops)
        return NULL;
    for (size_t i = 0; i < count; i++, first = first->next)
        ranked[i] = (struct ranked){first, i};
    qsort(ranked, count, sizeof *ranked, compare_ranked);
    for (size_t i = 0; i < count; i++)
        ops[i] = ranked[i].op;
    return ops;
}

size_t remote_slot_length(struct row_op *const *ops, size_t count)
{
    size_t length = 1;
    while (length < count && digest_equal(&ops[length]->row.slot, &ops[0]->row.slot))
        length++;
    return length;
}

static size_t part_length(struct row_op *const *ops, size_t count)
{
    size_t length = 0;
    size_t bytes = 0;
    for (int slots = 0; length < count && slots < PART_SLOTS && bytes < PART_BYTES; slots++)
        for (size_t end = length + remote_slot_length(ops + length, count - length); length < end;)
            bytes += ops[length++]->row.body.size;
    return length;
}

static bool play_round(struct remote *remote, enum remote_round round, struct row_op **ops,
                       size_t count, struct error *error)
{
    for (size_t done = 0, length; done < count; done += length) {
        length = part_length(ops + done, count - done);
        if (!remote->apply_part(remote, round, ops + done, length, error))
            return false;
    }
    return true;
}

/* Those chosen are without an answer again. It goes by arrival, so that no slot is always last. */
static void choose_second_round(struct row_op *first)
{
    size_t read = 0;
    for (struct row_op *op = first; op; op = op->next) {
        if (op->result == ROW_PUT_OFF && (!op->patient || read < MOST_READ_PER_BATCH)) {
            op->result = ROW_FAILED;
            op->found_count = 0;
            read += op->withheld;
        }
    }
}

size_t remote_keep_unanswered(struct row_op **ops, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (ops[i]->result == ROW_FAILED)
            ops[kept++] = ops[i];
    return kept;
}

bool remote_apply(struct backend *backend, struct row_op *first, struct error *error)
{
    struct remote *remote = CONTAINER_OF(backend, struct remote, backend);
    size_t count = 0;
    for (const struct row_op *op = first; op; op = op->next)
        count++;
    if (count == 0)
        return true;
    if (!check_room(remote, error) || !remote_connect(remote, error))
        return false;

    struct row_op **ops = sort_by_slot(&remote->scratch, first, count);
    bool answered = ops ? play_round(remote, REMOTE_FIRST_ROUND, ops, count, error)
                        : error_set(error, "out of memory");
    choose_second_round(first);
    answered = answered && play_round(remote, REMOTE_SECOND_ROUND, ops,
                                      remote_keep_unanswered(ops, count), error);
    arena_reset(&remote->scratch);
    return answered;
}

void remote_put_number(struct buffer *out, uint64_t value, size_t size)
{
    uint64_t bytes = htobe64(value);
    buffer_append(out, slice_from(slice_make(&bytes, sizeof bytes), sizeof bytes - size));
}

uint64_t remote_number(struct slice bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | (unsigned char)bytes.data[i];
    return value;
}
