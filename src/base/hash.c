/* OpenSSL's SHA256_* calls are used rather than EVP, which allocates and locks for every digest and
 * needs a fetched algorithm that a library without globals has nowhere to keep. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "base/hash.h"

#include <endian.h>

void hash_begin(struct hash *hash)
{
    SHA256_Init(&hash->context);
}

void hash_bytes(struct hash *hash, struct slice bytes)
{
    SHA256_Update(&hash->context, bytes.data, bytes.size);
}

void hash_integer(struct hash *hash, uint64_t value)
{
    uint64_t stored = htobe64(value);
    hash_bytes(hash, slice_make(&stored, sizeof stored));
}

void hash_field(struct hash *hash, struct slice field)
{
    hash_integer(hash, field.size);
    hash_bytes(hash, field);
}

struct digest hash_end(struct hash *hash)
{
    struct digest digest;
    SHA256_Final(digest.bytes, &hash->context);
    return digest;
}

struct digest hash_of(struct slice bytes)
{
    struct hash hash;
    hash_begin(&hash);
    hash_bytes(&hash, bytes);
    return hash_end(&hash);
}

uint64_t digest_number(const struct digest *digest)
{
    uint64_t stored;
    memcpy(&stored, digest->bytes, sizeof stored);
    return be64toh(stored);
}
