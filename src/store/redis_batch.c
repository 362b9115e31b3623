/* A batch is one call, so one round trip and one sync of the append-only file. On a cluster it is
 * one call for each slot, sent together. */
#include "store/redis_batch.h"

#include "store/remote.h"

/* A cluster has none, since a script there cannot write to a key of another slot. */
bool redis_batch_has_index(const struct redis *redis)
{
    return !redis_is_cluster(redis);
}

/* Requests */

/* The words of all calls, end to end. They get their addresses once the text has stopped moving. */
struct wording {
    struct buffer text;
    struct slice *words;
    size_t count;
    size_t ended; /* bytes of the text that belong to a word */
};

static void end_word(struct wording *wording)
{
    wording->words[wording->count++].size = wording->text.size - wording->ended;
    wording->ended = wording->text.size;
}

static void place_words(struct wording *wording)
{
    const char *at = wording->text.data;
    for (size_t i = 0; i < wording->count; at += wording->words[i++].size)
        wording->words[i].data = at;
}

static void write_flags(struct buffer *out, const struct redis_batch *batch)
{
    buffer_append_text(out, redis_batch_has_index(batch->redis) ? "x" : "");
    buffer_append_text(out, redis_is_relaxed(batch->redis) ? "e" : "");
    buffer_append_text(out, batch->full ? "f" : "");
    buffer_append_text(out, redis_waits_for_replicas(batch->redis) && !batch->listing ? "r" : "");
}

static void write_verb(struct buffer *out, const struct row_op *op, bool listing)
{
    static const char verbs[] = {
        [ROW_GET] = 'g', [ROW_INSERT] = 'i', [ROW_REPLACE] = 'r', [ROW_DELETE] = 'd'};
    buffer_append(out, listing ? SLICE("l") : slice_make(&verbs[op->verb], 1));
}

static void write_request(struct buffer *out, const struct row_op *op)
{
    buffer_append(out, digest_slice(&op->row.caller));
    if (op->verb == ROW_REPLACE || op->verb == ROW_DELETE)
        remote_put_number(out, op->expected, 8);
    for (size_t i = 0; op->verb == ROW_INSERT && i < op->known_count; i++)
        remote_put_number(out, op->known[i], 8);
}

static void write_row(struct buffer *out, const struct row *row)
{
    remote_put_number(out, (uint64_t)row->keep, 8);
    buffer_append(out, digest_slice(&row->caller));
    remote_put_number(out, row->stamp, 8);
    remote_put_number(out, row->unsettled, 1);
    remote_put_number(out, row->head.size, 4);
    buffer_append(out, row->head);
    buffer_append(out, row->body);
}

enum { WORDS_OF_CALL = 4, WORDS_OF_OPERATION = 3 };

static struct redis_call write_call(const struct redis_batch *batch, struct row_op *const *ops,
                                    size_t count, struct wording *wording)
{
    struct buffer *out = &wording->text;
    size_t first = wording->count;
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, SLICE(REDIS_ROW_PREFIX));
        buffer_append_hex(out, digest_slice(&ops[i]->row.slot));
        end_word(wording);
    }
    if (redis_batch_has_index(batch->redis)) {
        buffer_append(out, SLICE(REDIS_FORMAT_KEY));
        end_word(wording);
        buffer_append(out, SLICE(REDIS_UNSETTLED_KEY));
        end_word(wording);
    }
    size_t key_count = wording->count - first;
    write_flags(out, batch);
    end_word(wording);
    for (size_t i = 0; i < count; i++)
        write_verb(out, ops[i], batch->listing);
    end_word(wording);
    for (size_t i = 0; i < count; i++) {
        write_request(out, ops[i]);
        end_word(wording);
        if (remote_has_row(ops[i]))
            write_row(out, &ops[i]->row);
        end_word(wording);
    }
    return (struct redis_call){batch->script, wording->words + first, key_count,
                               wording->count - first};
}

/* Replies */

static struct slice take(struct slice *rest, size_t size)
{
    struct slice first = slice_first(*rest, size);
    *rest = slice_from(*rest, size);
    return first;
}

/* The script has checked the format and the sizes. */
static bool add_row(struct row_op *op, struct slice rest)
{
    struct row row = {.slot = op->row.slot};
    take(&rest, 1);
    row.written_at = (int64_t)(remote_number(take(&rest, 8)) % FOREVER);
    uint64_t keep = remote_number(take(&rest, 8));
    row.keep = keep < FOREVER ? (int64_t)keep : FOREVER;
    struct slice caller = take(&rest, sizeof row.caller);
    if (caller.size > 0)
        memcpy(&row.caller, caller.data, caller.size);
    row.stamp = remote_number(take(&rest, 8));
    row.unsettled = remote_number(take(&rest, 1));
    size_t head_size = remote_number(take(&rest, 4));
    row.head = take(&rest, head_size);
    row.body = rest;
    return backend_add_found(op, &row);
}

static bool read_answer(struct redis *redis, const redisReply *answer, struct row_op *op,
                        struct error *error)
{
    if (answer->type == REDIS_REPLY_INTEGER) {
        op->result = answer->integer ? ROW_APPLIED : ROW_FULL;
        return true;
    }
    if (answer->type != REDIS_REPLY_ARRAY) {
        if (slice_contains_fold(redis_text(answer), "READONLY"))
            redis_disconnect(redis);
        return error_set(error, "%.*s", SLICE_ARGS(redis_text(answer)));
    }
    for (size_t i = 0; i < answer->elements; i++)
        if (!add_row(op, redis_text(answer->element[i])))
            return error_set(error, "out of memory");
    op->result = ROW_FOUND;
    return true;
}

static bool read_call(struct redis *redis, const struct redis_call *call, struct row_op **ops,
                      size_t count, struct error *error)
{
    if (!redis_has_items(call->reply, count + 1))
        return error_set(error, "the server's reply is not what the script returns");
    bool answered = true;
    for (size_t i = 0; i < count; i++) {
        ops[i]->now = call->reply->element[count]->integer;
        answered &= read_answer(redis, call->reply->element[i], ops[i], error);
    }
    return answered;
}

/* Operations on one slot share a call, since calls keep no order. */
static size_t call_length(const struct redis *redis, struct row_op *const *ops, size_t count)
{
    return redis_is_cluster(redis) ? remote_slot_length(ops, count) : count;
}

bool redis_batch_apply(const struct redis_batch *batch, struct row_op **ops, size_t count,
                       struct error *error)
{
    if (count == 0)
        return true;
    struct redis_call *calls = arena_try(batch->scratch, count * sizeof *calls);
    struct wording wording = {
        .words = arena_try(batch->scratch,
                           count * (WORDS_OF_CALL + WORDS_OF_OPERATION) * sizeof(struct slice))};
    if (!calls || !wording.words)
        return error_set(error, "out of memory");
    size_t call_count = 0;
    for (size_t at = 0, length; at < count; at += length) {
        length = call_length(batch->redis, ops + at, count - at);
        calls[call_count++] = write_call(batch, ops + at, length, &wording);
    }
    bool answered = !wording.text.failed || error_set(error, "out of memory");
    if (answered) {
        place_words(&wording);
        answered = redis_run(batch->redis, calls, call_count, error);
    }
    buffer_free(&wording.text);

    for (size_t i = 0, at = 0, length; i < call_count; i++, at += length) {
        length = call_length(batch->redis, ops + at, count - at);
        if (calls[i].reply)
            answered &= read_call(batch->redis, &calls[i], ops + at, length, error);
        freeReplyObject(calls[i].reply);
    }
    return answered;
}
