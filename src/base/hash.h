/* SHA-256, of plain bytes or of a list of fields. It allocates nothing and cannot fail. */
#pragma once

#include "base/slice.h"

#include <openssl/sha.h>

struct digest {
    unsigned char bytes[32];
};

struct hash {
    SHA256_CTX context;
};

void hash_begin(struct hash *hash);
void hash_bytes(struct hash *hash, struct slice bytes);
/* The length and then the bytes, so that ("ab", "c") differs from ("a", "bc"). */
void hash_field(struct hash *hash, struct slice field);
void hash_integer(struct hash *hash, uint64_t value);
struct digest hash_end(struct hash *hash);
struct digest hash_of(struct slice bytes);

/* Its first eight bytes, highest first. */
uint64_t digest_number(const struct digest *digest);

static inline struct slice digest_slice(const struct digest *digest)
{
    return slice_make(digest->bytes, sizeof digest->bytes);
}

static inline bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
