/* The wire's memory of recent requests, by which it tells a retry from a new request. */
#pragma once

#include "base/hash.h"
#include "wire/wire.h"

enum { ATTEMPTS_REMEMBERED = 4096 };

struct wire_attempt {
    int64_t number;
    struct digest request;
    struct digest key;
    const struct http_exchange *running;
    bool in_doubt; /* the client cannot know whether the server acted */
    bool follows_doubt;
    int64_t same_bucket;              /* the number of the attempt before it there */
    struct wire_attempt *prev, *next; /* among the open ones; `prev` is NULL otherwise */
};

/* Zeroed, it remembers nothing. */
struct wire_attempts {
    struct wire_attempt ring[ATTEMPTS_REMEMBERED];
    int64_t buckets[ATTEMPTS_REMEMBERED]; /* by request and key, the latest attempt's number */
    struct wire_attempt *open; /* running or in doubt, and not yet retried; the latest first */
};

/* Remembers a request, and fills in the entry's `retry_of` and `finding`. */
void attempts_begin(struct wire_attempts *attempts, const struct http_exchange *exchange,
                    struct wire_entry *entry);
void attempts_end(struct wire_attempts *attempts, const struct http_exchange *exchange,
                  const struct wire_entry *entry);
