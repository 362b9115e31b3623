/* What the stores on servers share: back-off, the size limit, and batches in slot order.
 *
 * Nobody knows what a batch will find, so it goes in two rounds. In the first, the server withholds
 * large bodies. The second, which most batches do not need, repeats as many of those operations as
 * memory allows. */
#pragma once

#include "base/units.h"
#include "store/backend.h"

/* A body above this many bytes is large. The servers' code needs it as text. */
#define REMOTE_LARGE 32768
#define REMOTE_LARGE_TEXT TEXT_OF(REMOTE_LARGE)

enum remote_round { REMOTE_FIRST_ROUND, REMOTE_SECOND_ROUND };

/* The first member of such a store's state. */
struct remote {
    struct backend backend;
    /* Quick when there is a connection already. */
    bool (*connect)(struct remote *remote, struct error *error);
    /* Runs operations that are sorted by slot, and that include all the batch's for those slots.
     * While `full`, an insert whose condition holds gets ROW_FULL. In the first round, a look that
     * meets a large body may get ROW_PUT_OFF and `withheld`, if it is patient or only looks follow
     * it on its slot. */
    bool (*apply_part)(struct remote *remote, enum remote_round round, struct row_op **ops,
                       size_t count, struct error *error);
    int64_t max_size;

    bool full;
    int64_t measured_at;
    int64_t pause; /* between attempts to connect; 0 after a success */
    int64_t retry_at;
    struct arena scratch; /* emptied after each batch */
};

/* Calls `connect`, after a pause that grows while it fails. */
bool remote_connect(struct remote *remote, struct error *error);

/* The `apply` of backend_calls. */
bool remote_apply(struct backend *backend, struct row_op *first, struct error *error);

/* How many of the sorted operations, at least one, have the slot of the first. */
size_t remote_slot_length(struct row_op *const *ops, size_t count);

/* Moves those that have no answer to the front, in order, and counts them. */
size_t remote_keep_unanswered(struct row_op **ops, size_t count);

/* Whether the operation writes its row, and not only names its address. */
static inline bool remote_has_row(const struct row_op *op)
{
    return op->verb == ROW_INSERT || op->verb == ROW_REPLACE;
}

/* A look is an operation that any row in its slot turns into a read. */
static inline bool remote_is_look(const struct row_op *op)
{
    return op->verb == ROW_GET || (op->verb == ROW_INSERT && op->known_count == 0);
}

/* Big-endian numbers of `size` bytes, which both servers read. */
void remote_put_number(struct buffer *out, uint64_t value, size_t size);
uint64_t remote_number(struct slice bytes);
