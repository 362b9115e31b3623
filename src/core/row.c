#include "core/row.h"

#include "base/random.h"
#include "base/units.h"

struct digest row_slot(struct slice space, struct slice key)
{
    struct hash hash;
    hash_begin(&hash);
    hash_field(&hash, space);
    hash_field(&hash, key);
    struct digest slot = hash_end(&hash);
    memcpy(slot.bytes, hash_of(space).bytes, ROW_FAMILY_BYTES);
    return slot;
}

const struct row *row_op_own(const struct row_op *op)
{
    for (size_t i = 0; i < op->found_count; i++)
        if (digest_equal(&op->found[i].caller, &op->row.caller))
            return &op->found[i];
    return NULL;
}

uint64_t row_stamp(uint64_t *random)
{
    uint64_t stamp = random_next(random);
    return stamp ? stamp : random_next(random);
}

struct row row_note(struct digest slot, struct slice body, uint64_t seed)
{
    static const char kind = ROW_NOTE;
    return (struct row){.slot = slot,
                        .stamp = row_stamp(&seed),
                        .keep = FOREVER,
                        .head = slice_make(&kind, 1),
                        .body = body};
}
