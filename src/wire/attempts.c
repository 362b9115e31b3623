#include "wire/attempts.h"

#include <utlist.h>

static struct wire_attempt *place_of(struct wire_attempts *attempts, int64_t number)
{
    return &attempts->ring[number % ATTEMPTS_REMEMBERED];
}

static struct digest digest_of(const struct http_message *request)
{
    struct hash hash;
    hash_begin(&hash);
    hash_field(&hash, request->method);
    hash_field(&hash, request->target);
    hash_field(&hash, http_header(request, "Authorization"));
    /* Most clients draw a new multipart boundary for each attempt. */
    struct slice boundary = http_media_parameter(request, "boundary");
    struct slice rest = request->body;
    do {
        size_t end = boundary.size ? slice_search(rest, boundary) : rest.size;
        hash_field(&hash, slice_first(rest, end));
        rest = slice_from(rest, end + boundary.size);
    } while (rest.size);
    return hash_end(&hash);
}

static void close_attempt(struct wire_attempts *attempts, struct wire_attempt *attempt)
{
    if (attempt->prev)
        DL_DELETE(attempts->open, attempt);
    attempt->prev = NULL;
}

/* Files the attempt, and gives the latest equal request under the same key. */
static struct wire_attempt *file_by_key(struct wire_attempts *attempts,
                                        struct wire_attempt *attempt)
{
    uint64_t mixed = digest_number(&attempt->request) ^ digest_number(&attempt->key);
    int64_t *bucket = &attempts->buckets[mixed % ATTEMPTS_REMEMBERED];
    attempt->same_bucket = *bucket;
    *bucket = attempt->number;
    int64_t forgotten = MAXIMUM(attempt->number - ATTEMPTS_REMEMBERED, 0);
    for (struct wire_attempt *earlier = attempt; earlier->same_bucket > forgotten;) {
        earlier = place_of(attempts, earlier->same_bucket);
        if (digest_equal(&earlier->request, &attempt->request) &&
            digest_equal(&earlier->key, &attempt->key))
            return earlier;
    }
    return NULL;
}

/* The latest equal request whose client has been left in doubt. */
static struct wire_attempt *find_doubtful(const struct wire_attempts *attempts,
                                          const struct digest *request)
{
    for (struct wire_attempt *earlier = attempts->open; earlier; earlier = earlier->next) {
        const struct http_exchange *running = earlier->running;
        if (digest_equal(&earlier->request, request) &&
            (!running || running->hung_up || running->gone))
            return earlier;
    }
    return NULL;
}

void attempts_begin(struct wire_attempts *attempts, const struct http_exchange *exchange,
                    struct wire_entry *entry)
{
    struct wire_attempt *attempt = place_of(attempts, entry->number);
    close_attempt(attempts, attempt);
    *attempt = (struct wire_attempt){entry->number, digest_of(&exchange->request),
                                     hash_of(entry->key), exchange};
    struct wire_attempt *earlier = entry->key.size ? file_by_key(attempts, attempt) : NULL;
    if (!earlier)
        earlier = find_doubtful(attempts, &attempt->request);
    DL_PREPEND(attempts->open, attempt);
    if (!earlier)
        return;
    attempt->follows_doubt = earlier->running || earlier->in_doubt;
    close_attempt(attempts, earlier);
    entry->retry_of = earlier->number;
    if (http_method_is_idempotent(exchange->request.method))
        return;
    if (!entry->key.size)
        entry->finding = WIRE_RETRY_WITHOUT_KEY;
    else if (!digest_equal(&earlier->key, &attempt->key))
        entry->finding = WIRE_KEY_CHANGED;
}

void attempts_end(struct wire_attempts *attempts, const struct http_exchange *exchange,
                  const struct wire_entry *entry)
{
    struct wire_attempt *attempt = place_of(attempts, entry->number);
    int status = entry->trip->seen.status;
    if (attempt->running != exchange)
        return;
    attempt->running = NULL;
    /* "Not now" in answer to a retry says nothing of the attempt before it. */
    bool put_off = status == 408 || status == 409 || status == 425 || status == 429;
    attempt->in_doubt =
        entry->client_left || status == 0 || status >= 500 || (put_off && attempt->follows_doubt);
    if (!attempt->in_doubt)
        close_attempt(attempts, attempt);
}
