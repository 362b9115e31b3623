/* The walk over suspect records. Each compensation is idem_once on a key of its own, and only then
 * is the mark cleared, so a crash between the two repeats nothing. */
#include "base/argument.h"
#include "base/random.h"
#include "once/once.h"

#include <inttypes.h>
#include <stdio.h>

#define COMPENSATION_SPACE "compensation"

/* How much of a key goes into the name of its compensation, which only operators read. */
enum { KEY_SHOWN = 200 };

struct walk {
    idem_store *store;
    const char *space;
    idem_compensation *compensate;
    void *context;
    struct buffer slots; /* of struct digest */
    size_t cleared;

    /* The record in hand. */
    idem_attempt attempt;
    idem_result result;
};

static bool needs_compensation(const struct row *row, int64_t now, struct record *record)
{
    return row && record_from_row(row, now, record) && record->state == RECORD_DONE &&
           record->suspect;
}

static bool note_suspect(void *context, const struct row *row, int64_t now)
{
    struct walk *walk = context;
    struct record record;
    if (needs_compensation(row, now, &record) && slice_is(record.terms.space, walk->space))
        buffer_append(&walk->slots, digest_slice(&row->slot));
    return !walk->slots.failed;
}

/* A scan of a server can outlast a lease, so it must not hold the connection that renews them. */
static bool find_suspects(struct walk *walk, struct error *error)
{
    struct store *shared = walk->store->keeper.store;
    const struct store_settings settings = {walk->store->location, .must_exist = true};
    struct store *scanned = store_is_remote(shared) ? store_open(&settings, error) : shared;
    bool found = scanned && store_scan(scanned, true, note_suspect, walk, error);
    if (scanned != shared)
        store_close(scanned);
    return found;
}

static idem_answer call_back(void *context, const idem_attempt *attempt, idem_result *result)
{
    (void)attempt;
    (void)result;
    struct walk *walk = context;
    return walk->compensate(walk->context, &walk->attempt, &walk->result);
}

static idem_status run_compensation(struct walk *walk, const struct record *record,
                                    idem_error *error)
{
    /* The owner's token tells this record from any later one of the same key. */
    char key[KEY_SHOWN + sizeof "@0123456789abcdef"];
    (void)snprintf(key, sizeof key, "%.*s@%016" PRIx64, KEY_SHOWN, walk->attempt.key,
                   record->owner);
    idem_options options = {.space = COMPENSATION_SPACE, .wait = IDEM_NO_WAIT};
    idem_status status = once_give_result(&record->result, &walk->result, IDEM_OK, error);
    if (status == IDEM_OK)
        status =
            idem_once(walk->store, key, (idem_bytes){0}, call_back, walk, &options, NULL, error);
    idem_result_free(&walk->result);
    return status;
}

static idem_status clear_mark(struct walk *walk, const struct record *record, int64_t now,
                              idem_error *error)
{
    struct claim claim;
    struct error cause;
    claim_init_from(&claim, record, now, random_seed());
    claim_resolve_compensated(&claim);
    enum claim_verdict verdict = store_serve(walk->store->keeper.store, &claim, &cause);
    claim_free(&claim);
    walk->cleared += verdict == CLAIM_WRITTEN;
    if (verdict == CLAIM_WRITTEN || verdict == CLAIM_LOST)
        return IDEM_OK;
    return status_from(error, IDEM_STORE_FAILED, &cause);
}

/* Reads the record again, for its result, and because others may have dealt with it. */
static idem_status visit(struct walk *walk, struct row_op *get, idem_error *error)
{
    struct error cause;
    struct record record;
    if (!store_apply(walk->store->keeper.store, get, &cause))
        return status_from(error, IDEM_STORE_FAILED, &cause);
    if (!needs_compensation(row_op_own(get), get->now, &record))
        return IDEM_OK;
    if (!arena_try_keep(get->arena, &record.terms.key))
        return status_no_memory(error);
    walk->attempt = (idem_attempt){record.terms.key.data, record.attempt, true};
    idem_status status = run_compensation(walk, &record, error);
    return status < 0 ? status : clear_mark(walk, &record, get->now, error);
}

static idem_status visit_all(struct walk *walk, idem_error *error)
{
    idem_status first_failure = IDEM_OK;
    for (size_t at = 0; at < walk->slots.size; at += sizeof(struct digest)) {
        struct arena arena = {0};
        struct row_op get = {.verb = ROW_GET, .arena = &arena};
        memcpy(&get.row.slot, walk->slots.data + at, sizeof get.row.slot);
        idem_status status = visit(walk, &get, first_failure ? NULL : error);
        arena_free(&arena);
        first_failure = first_failure ? first_failure : status;
        if (status == IDEM_STORE_FAILED)
            break;
    }
    return first_failure;
}

idem_status idem_compensate(idem_store *store, const char *space, idem_compensation *compensate,
                            void *context, size_t *cleared, idem_error *error)
{
    struct walk walk = {store, space ? space : ONCE_DEFAULT_SPACE, compensate, context};
    struct error cause;
    idem_status status;
    if (!store || !compensate)
        status = status_fail(error, IDEM_INVALID, "the store or the compensation is NULL");
    else if (!find_suspects(&walk, &cause))
        status = status_from(error, IDEM_STORE_FAILED, &cause);
    else if (walk.slots.failed)
        status = status_no_memory(error);
    else
        status = visit_all(&walk, error);
    buffer_free(&walk.slots);
    if (cleared)
        *cleared = walk.cleared;
    return status;
}
