/* Rows, and the four operations on them: all that the rules ask of a store.
 *
 * A store holds no policy, and never looks inside `head` or `body`. A row past its expiry is absent
 * for every operation, whether or not it has been purged. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"

enum {
    /* The rules put no more rows than this in one slot. */
    ROW_MOST_PER_SLOT = 256,
    /* This much of the start of a slot depends on its namespace alone, so that a store can rule out
       whole namespaces. */
    ROW_FAMILY_BYTES = 2,
};

/* The first byte of every head. */
enum row_kind {
    ROW_RECORD = 1, /* core/record.h */
    ROW_LOCK = 2,   /* a lease with its fencing counter */
    ROW_NOTE = 3,   /* a fact that a command remembers */
};

struct row {
    struct digest slot;   /* with `caller`, the row's address */
    struct digest caller; /* all zeroes where callers are not told apart */
    uint64_t stamp;       /* random, never 0, and new at every write */
    bool unsettled;       /* running, unknown or suspect: scans can ask for these alone */
    int64_t written_at;   /* set by the store, from its own clock, at every write */
    int64_t keep;         /* it expires this long after written_at; FOREVER for never */
    struct slice head;    /* small */
    struct slice body;    /* may be large */
};

enum row_verb {
    ROW_GET,
    ROW_INSERT,  /* if every row in the slot has one of the `known` stamps */
    ROW_REPLACE, /* if the row at this address has the `expected` stamp */
    ROW_DELETE,  /* likewise */
};

enum row_result {
    ROW_FAILED,  /* no answer: a write may have taken effect, or may yet */
    ROW_APPLIED, /* the write is durable */
    ROW_FOUND,   /* a get, or a write whose condition did not hold: see `found` */
    ROW_FULL,    /* an insert was refused for lack of room */
    ROW_PUT_OFF, /* not tried: send it again */
};

/* Each operation is atomic for its whole slot. */
struct row_op {
    enum row_verb verb;
    struct row row; /* get and delete use only its address */
    uint64_t expected;
    const uint64_t *known; /* never includes a row at this operation's own address */
    size_t known_count;
    struct arena *arena; /* receives `found` */
    bool patient;        /* it may be put off, if its batch has already read many large bodies */

    /* Set by the store. */
    enum row_result result;
    int64_t now; /* the store's clock; for ROW_APPLIED, the row's written_at */
    struct row
        *found; /* the slot's rows, all durable. Only the row of `row.caller` has its body. */
    size_t found_count;
    size_t withheld; /* for the store's own use: the size of a body that it has not read yet */

    struct row_op *next; /* in a batch */
};

/* The slot of `key` in the namespace `space`. */
struct digest row_slot(struct slice space, struct slice key);

/* The found row at the operation's own address, or NULL. */
const struct row *row_op_own(const struct row_op *op);

/* The next stamp, or owner token, of a seeded sequence. */
uint64_t row_stamp(uint64_t *random);

/* A note that never expires. */
struct row row_note(struct digest slot, struct slice body, uint64_t seed);
