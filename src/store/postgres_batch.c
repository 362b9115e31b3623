/* A batch is one call for each wave. The Nth wave holds the Nth operation on each slot, so its
 * slots are among those of the wave before. The first therefore takes every lock, in ascending
 * order, and two nodes cannot deadlock. */
#include "store/postgres_batch.h"

const char postgres_batch_statement[] = "SELECT place, at, (found_row).* FROM idem_store_apply("
                                        "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";

enum column { PLACE, NOW, STAMP, WRITTEN_AT, EXPIRES_AT, UNSETTLED, SLOT, CALLER, HEAD, BODY };

/* The arguments that are arrays. One flag follows them. */
enum array { LOCKS, VERBS, SLOTS, CALLERS, STAMPS, FLAGS, KEEPS, HEADS, BODIES, EXPECTED, KNOWN };
enum { ARRAYS = KNOWN + 1 };

_Static_assert(ROW_GET == 0 && ROW_INSERT == 1 && ROW_REPLACE == 2 && ROW_DELETE == 3,
               "the stored function knows the verbs by number");

struct wave {
    struct row_op **ops;
    size_t count;
};

/* Returns as many waves as operations; those that are not needed are empty. */
static struct wave *plan_waves(struct arena *arena, struct row_op **ops, size_t count)
{
    struct wave *waves = arena_try(arena, count * sizeof *waves);
    struct row_op **room = arena_try(arena, count * sizeof *room);
    if (!waves || !room)
        return NULL;
    memset(waves, 0, count * sizeof *waves);
    for (size_t at = 0, length; at < count; at += length) {
        length = remote_slot_length(ops + at, count - at);
        for (size_t i = 0; i < length; i++)
            waves[i].count++;
    }
    for (size_t i = 0; i < count; i++) {
        waves[i].ops = room;
        room += waves[i].count;
        waves[i].count = 0;
    }
    for (size_t at = 0, length; at < count; at += length) {
        length = remote_slot_length(ops + at, count - at);
        for (size_t i = 0; i < length; i++)
            waves[i].ops[waves[i].count++] = ops[at + i];
    }
    return waves;
}

/* Arguments */

static void add_bytes(struct buffer *array, struct slice bytes)
{
    remote_put_number(array, bytes.size, 4);
    buffer_append(array, bytes);
}

static void add_number(struct buffer *array, uint64_t value, size_t size)
{
    remote_put_number(array, size, 4);
    remote_put_number(array, value, size);
}

/* As the text of an array, since the lists differ in length. */
static void add_known(struct buffer *array, const struct row_op *op)
{
    if (op->known_count == 0) {
        add_bytes(array, SLICE("{}"));
        return;
    }
    struct buffer list = {0};
    for (size_t i = 0; i < op->known_count; i++)
        buffer_format(&list, "%c%lld", i == 0 ? '{' : ',', (long long)op->known[i]);
    buffer_append_byte(&list, '}');
    add_bytes(array, slice_make(list.data, list.size));
    array->failed |= list.failed;
    buffer_free(&list);
}

static void add_operation(struct buffer *arrays, const struct row_op *op, enum remote_round round)
{
    bool may_wait = round == REMOTE_FIRST_ROUND && op->patient && remote_is_look(op);
    const struct row *row = &op->row;
    add_bytes(&arrays[LOCKS], slice_first(digest_slice(&row->slot), sizeof(int64_t)));
    add_number(&arrays[VERBS], op->verb, 4);
    add_bytes(&arrays[SLOTS], digest_slice(&row->slot));
    add_bytes(&arrays[CALLERS], digest_slice(&row->caller));
    add_number(&arrays[STAMPS], row->stamp, 8);
    add_number(&arrays[FLAGS], row->unsettled, 1);
    add_number(&arrays[KEEPS], (uint64_t)row->keep, 8);
    add_bytes(&arrays[HEADS], remote_has_row(op) ? row->head : SLICE(""));
    add_bytes(&arrays[BODIES], remote_has_row(op) ? row->body : SLICE(""));
    add_number(&arrays[EXPECTED], may_wait ? UINT64_MAX : op->expected, 8);
    add_known(&arrays[KNOWN], op);
}

static void begin_array(struct buffer *array, enum array which, size_t length)
{
    static const enum postgres_type types[ARRAYS] = {
        [LOCKS] = POSTGRES_BIGINT,    [VERBS] = POSTGRES_INTEGER, [SLOTS] = POSTGRES_BYTEA,
        [CALLERS] = POSTGRES_BYTEA,   [STAMPS] = POSTGRES_BIGINT, [FLAGS] = POSTGRES_BOOLEAN,
        [KEEPS] = POSTGRES_BIGINT,    [HEADS] = POSTGRES_BYTEA,   [BODIES] = POSTGRES_BYTEA,
        [EXPECTED] = POSTGRES_BIGINT, [KNOWN] = POSTGRES_TEXT,
    };
    /* Dimensions, whether there are nulls, the type, the length and the first index. */
    const uint64_t header[] = {1, 0, types[which], length, 1};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        remote_put_number(array, header[i], 4);
}

static bool send_wave(const struct postgres_batch *batch, const struct wave *wave,
                      struct error *error)
{
    struct postgres_link *link = batch->link;
    struct buffer arrays[ARRAYS] = {0};
    for (enum array i = 0; i <= KNOWN; i++)
        begin_array(&arrays[i], i, wave->count);
    for (size_t i = 0; i < wave->count; i++)
        add_operation(arrays, wave->ops[i], batch->round);

    struct slice values[ARRAYS + 1] = {[ARRAYS] = batch->full ? SLICE("\1") : SLICE("\0")};
    bool built = true;
    for (size_t i = 0; i < ARRAYS; i++) {
        values[i] = slice_make(arrays[i].data, arrays[i].size);
        built &= !arrays[i].failed;
    }
    bool sent = built ? postgres_link_run(link, values, ARRAYS + 1, error)
                      : error_set(error, "out of memory") || postgres_link_close(link);
    for (size_t i = 0; i < ARRAYS; i++)
        buffer_free(&arrays[i]);
    return sent;
}

/* Answers */

static int64_t number_at(const PGresult *result, int line, enum column column)
{
    return (int64_t)remote_number(postgres_value(result, line, (int)column));
}

bool postgres_batch_read_row(const PGresult *result, int line, struct row *row, int64_t *now,
                             struct error *error)
{
    struct slice slot = postgres_value(result, line, SLOT);
    struct slice caller = postgres_value(result, line, CALLER);
    *now = number_at(result, line, NOW);
    *row = (struct row){
        .stamp = (uint64_t)number_at(result, line, STAMP),
        .unsettled = number_at(result, line, UNSETTLED),
        .written_at = number_at(result, line, WRITTEN_AT),
        .head = postgres_value(result, line, HEAD),
        .body = postgres_value(result, line, BODY),
    };
    int64_t expires_at = number_at(result, line, EXPIRES_AT);
    if (slot.size != sizeof row->slot || caller.size != sizeof row->caller || row->written_at < 0 ||
        expires_at < row->written_at)
        return error_set(error, "a row of idem_store_rows is damaged");
    row->keep = expires_at - row->written_at;
    memcpy(&row->slot, slot.data, slot.size);
    memcpy(&row->caller, caller.data, caller.size);
    return true;
}

static enum row_result read_line(struct row_op *op, const PGresult *result, int line,
                                 struct error *error)
{
    if (PQgetisnull(result, line, STAMP)) {
        op->withheld = (size_t)number_at(result, line, BODY);
        return op->withheld ? ROW_PUT_OFF : ROW_FOUND;
    }
    struct row row;
    bool read = postgres_batch_read_row(result, line, &row, &op->now, error) &&
                (backend_add_found(op, &row) || error_set(error, "out of memory"));
    return read ? ROW_FOUND : ROW_FAILED;
}

static bool read_wave(const struct wave *wave, const PGresult *result, bool full,
                      struct error *error)
{
    int64_t now = number_at(result, 0, NOW);
    for (size_t i = 0; i < wave->count; i++) {
        struct row_op *op = wave->ops[i];
        op->result = full && op->verb == ROW_INSERT ? ROW_FULL : ROW_APPLIED;
        op->now = now;
    }
    bool whole = true;
    for (int line = 0; line < PQntuples(result); line++) {
        size_t place = (size_t)number_at(result, line, PLACE);
        if (place < 1 || place > wave->count)
            continue;
        struct row_op *op = wave->ops[place - 1];
        if (op->result != ROW_FAILED && op->result != ROW_PUT_OFF)
            op->result = read_line(op, result, line, error);
        whole &= op->result != ROW_FAILED;
    }
    return whole;
}

bool postgres_batch_apply(const struct postgres_batch *batch, struct row_op **ops, size_t count,
                          struct error *error)
{
    struct wave *waves = plan_waves(batch->scratch, ops, count);
    PGresult **results = arena_try(batch->scratch, count * sizeof *results);
    if (!waves || !results)
        return error_set(error, "out of memory");
    while (waves[count - 1].count == 0)
        count--;

    bool sent = postgres_link_begin(batch->link, error);
    for (size_t i = 0; sent && i < count; i++)
        sent = send_wave(batch, &waves[i], error);
    if (!sent || !postgres_link_commit(batch->link, results, count, error))
        return false;
    bool answered = true;
    for (size_t i = 0; i < count; i++) {
        answered &= read_wave(&waves[i], results[i], batch->full, error);
        PQclear(results[i]);
    }
    return answered;
}
