/* The public calls for work outside a database. An idem_claim is a struct hold. */
#include "once/once.h"

#include "base/argument.h"
#include "base/units.h"
#include "once/seek.h"

#include <stdlib.h>

enum { DEFAULT_LEASE = 10 * SECOND, SHORTEST_LEASE = 100, DEFAULT_WAIT = 30 * SECOND };

idem_status idem_store_open(const char *location, idem_store **store, idem_error *error)
{
    *store = NULL;
    if (!location || !*location)
        return status_fail(error, IDEM_INVALID, "the store's location is empty");
    size_t size = strlen(location) + 1;
    idem_store *opened = malloc(sizeof *opened + size);
    if (!opened)
        return status_no_memory(error);
    memcpy(opened->location, location, size);
    struct error cause;
    if (!keeper_open(&opened->keeper, location, &cause)) {
        free(opened);
        return status_from(error, IDEM_STORE_FAILED, &cause);
    }
    *store = opened;
    return IDEM_OK;
}

void idem_store_close(idem_store *store)
{
    if (store)
        keeper_close(&store->keeper);
    free(store);
}

static struct result to_stored(const idem_result *result)
{
    if (result->dropped || result->size > IDEM_MOST_BYTES || (result->size && !result->data))
        return (struct result){.status = result->code, .form = RECORD_DROPPED};
    return (struct result){result->code, RECORD_BYTES, slice_make(result->data, result->size)};
}

idem_status once_give_result(const struct result *stored, idem_result *result, idem_status status,
                             idem_error *error)
{
    if (!result || stored->form == RECORD_BYTES)
        return argument_fill(result, stored->status, stored->bytes, status, error);
    *result = (idem_result){.code = stored->status, .dropped = true};
    return status;
}

static int64_t duration_or(int64_t given, int64_t fallback)
{
    return given ? MINIMUM(given, FOREVER) : fallback;
}

static bool read_terms(const char *key, idem_bytes request, const idem_options *options,
                       struct terms *terms, idem_error *error)
{
    const char *space = options->space ? options->space : ONCE_DEFAULT_SPACE;
    if (!argument_is_name("key", key, error) || !argument_is_name("namespace", space, error) ||
        !argument_is_bytes("request", request, SIZE_MAX, error))
        return false;
    *terms = seek_terms(space, key, duration_or(options->lease, DEFAULT_LEASE));
    terms->request = hash_of(argument_slice(request));
    terms->ttl = duration_or(options->ttl, FOREVER);
    terms->deadline = duration_or(options->deadline, terms->lease);
    if (terms->lease >= SHORTEST_LEASE && terms->ttl > 0 && terms->deadline > 0)
        return true;
    status_write(error,
                 "durations are in milliseconds: the lease must be at least %d, and the ttl and "
                 "deadline cannot be negative",
                 SHORTEST_LEASE);
    return false;
}

struct probing {
    const idem_options *options;
    const char *key;
    idem_result found;
};

static idem_answer ask_probe(void *context, const struct record *record, struct result *result)
{
    struct probing *probing = context;
    const idem_options *options = probing->options;
    idem_attempt attempt = {probing->key, record->attempt, record->suspect};
    idem_result_free(&probing->found);
    idem_answer answer = options->probe(options->probe_context, &attempt, &probing->found);
    *result = to_stored(&probing->found);
    return answer;
}

static idem_status report_refusal(const struct claim *claim, const struct error *cause,
                                  idem_result *result, idem_error *error)
{
    switch (claim->verdict) {
    case CLAIM_DONE:
        return once_give_result(&claim->record.result, result, IDEM_DUPLICATE, error);
    case CLAIM_IN_PROGRESS:
        return status_from(error, IDEM_BUSY, cause);
    case CLAIM_UNKNOWN:
        return status_fail(error, IDEM_UNKNOWN,
                           "%s; settle it with a probe, or with 'idem keys resolve'",
                           cause->message);
    case CLAIM_KEY_REUSED:
    case CLAIM_CALLER_CHANGED:
    case CLAIM_CROWDED:
        return status_from(error, IDEM_KEY_REUSED, cause);
    default:
        return status_from(error, IDEM_STORE_FAILED, cause);
    }
}

idem_status idem_claim_key(idem_store *store, const char *key, idem_bytes request,
                           const idem_options *options, idem_claim **claim, idem_result *result,
                           idem_error *error)
{
    static const idem_options defaults = {0};
    options = options ? options : &defaults;
    *claim = NULL;
    argument_clear(result);
    struct terms terms;
    if (!store)
        return status_fail(error, IDEM_INVALID, "the store is NULL");
    if (!read_terms(key, request, options, &terms, error))
        return IDEM_INVALID;
    struct hold *hold = hold_new(&store->keeper, &terms);
    if (!hold)
        return status_no_memory(error);

    struct probing probing = {options, key};
    struct seek_rules rules = {
        .wait = duration_or(options->wait, DEFAULT_WAIT),
        .probe = options->probe ? ask_probe : NULL,
        .retry_unknown = options->retry_unknown,
        .context = &probing,
    };
    rules.wait = MAXIMUM(rules.wait, 0);
    struct error cause;
    idem_status status = IDEM_OK;
    if (seek_key(hold, &rules, &cause) == CLAIM_GRANTED) {
        *claim = (idem_claim *)hold;
    } else {
        status = report_refusal(&hold->claim, &cause, result, error);
        seek_give_up(hold);
    }
    idem_result_free(&probing.found);
    return status;
}

static idem_status end(idem_claim *claim, enum duty duty, struct result result, idem_error *error)
{
    if (!claim)
        return status_fail(error, IDEM_INVALID, "the claim is NULL; only IDEM_OK gives one");
    struct error cause;
    enum claim_verdict verdict = keeper_end((struct hold *)claim, duty, result, &cause);
    if (verdict == CLAIM_WRITTEN)
        return IDEM_OK;
    if (verdict == CLAIM_LOST)
        return status_fail(error, IDEM_LOST,
                           "the lease lapsed and the key was settled or taken by someone else, so "
                           "the work may have been done twice");
    return status_fail(error, duty == DUTY_FINISH ? IDEM_UNRECORDED : IDEM_STORE_FAILED,
                       "%s; the write is retried until the store is closed", cause.message);
}

idem_status idem_finish(idem_claim *claim, int64_t code, idem_bytes bytes, idem_error *error)
{
    idem_result borrowed = {.code = code, .data = (char *)bytes.data, .size = bytes.size};
    return end(claim, DUTY_FINISH, to_stored(&borrowed), error);
}

idem_status idem_release(idem_claim *claim, idem_error *error)
{
    return end(claim, DUTY_RELEASE, (struct result){0}, error);
}

idem_status idem_abandon(idem_claim *claim, idem_error *error)
{
    return end(claim, DUTY_ABANDON, (struct result){0}, error);
}

const idem_attempt *idem_claim_attempt(const idem_claim *claim)
{
    return &((const struct hold *)claim)->attempt;
}

bool idem_claim_is_lost(const idem_claim *claim)
{
    return ((const struct hold *)claim)->lost;
}

idem_status idem_once(idem_store *store, const char *key, idem_bytes request, idem_work *work,
                      void *context, const idem_options *options, idem_result *result,
                      idem_error *error)
{
    argument_clear(result);
    if (!work)
        return status_fail(error, IDEM_INVALID, "the work is NULL");
    idem_claim *claim;
    idem_status status = idem_claim_key(store, key, request, options, &claim, result, error);
    if (status != IDEM_OK)
        return status;

    idem_result fresh = {0};
    idem_answer answer = work(context, idem_claim_attempt(claim), &fresh);
    if (answer == IDEM_YES) {
        status = end(claim, DUTY_FINISH, to_stored(&fresh), error);
    } else if (answer == IDEM_NO) {
        /* What the caller needs is the work's outcome, whatever becomes of the write. */
        idem_release(claim, NULL);
        status = status_fail(error, IDEM_NOT_DONE, "the work for key \"%s\" did not happen", key);
    } else {
        idem_abandon(claim, NULL);
        status = status_fail(error, IDEM_UNKNOWN,
                             "the work for key \"%s\" cannot tell whether it happened", key);
    }
    if (result)
        *result = fresh;
    else
        idem_result_free(&fresh);
    return status;
}
