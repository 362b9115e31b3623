/* A batch is one call, so one round trip and one sync of the append-only file. On a cluster it is
 * one call for each slot, sent together. */
#include "store/redis_batch.h"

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
    /* On a cluster, one call cannot warn the next. */
    buffer_append_text(out, batch->wary || redis_is_cluster(batch->redis) ? "w" : "");
    buffer_append_text(out, redis_waits_for_replicas(batch->redis) && !batch->listing ? "r" : "");
}

static void write_key(struct buffer *out, const struct row_op *op)
{
    buffer_append(out, SLICE(REDIS_ROW_PREFIX));
    buffer_append_hex(out, digest_slice(&op->row.slot));
}

/* For the operations on one slot. */
static void write_verbs(struct buffer *out, const struct redis_batch *batch,
                        struct row_op *const *ops, size_t count)
{
    static const char verbs[][2] = {[ROW_GET] = {'g', 'G'},
                                    [ROW_INSERT] = {'i', 'I'},
                                    [ROW_REPLACE] = {'r'},
                                    [ROW_DELETE] = {'d'}};
    size_t only_looks_from = count;
    while (only_looks_from > 0 && remote_is_look(ops[only_looks_from - 1]))
        only_looks_from--;
    for (size_t i = 0; i < count; i++) {
        bool may_wait = batch->round == REMOTE_FIRST_ROUND && remote_is_look(ops[i]) &&
                        (ops[i]->patient || i >= only_looks_from);
        buffer_append(out,
                      batch->listing ? SLICE("l") : slice_make(&verbs[ops[i]->verb][may_wait], 1));
    }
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
        write_key(out, ops[i]);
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
    for (size_t at = 0, length; at < count; at += length) {
        length = remote_slot_length(ops + at, count - at);
        write_verbs(out, batch, ops + at, length);
    }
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

/* Frees the text of `wording`. */
static bool send_calls(const struct redis_batch *batch, struct redis_call *calls, size_t count,
                       struct wording *wording, struct error *error)
{
    bool answered = !wording->text.failed || error_set(error, "out of memory");
    if (answered) {
        place_words(wording);
        answered = redis_run(batch->redis, calls, count, error);
    }
    buffer_free(&wording->text);
    return answered;
}

/* Replies */

static struct slice take(struct slice *rest, size_t size)
{
    struct slice first = slice_first(*rest, size);
    *rest = slice_from(*rest, size);
    return first;
}

/* False if it is not a whole row of this format. */
static bool read_row(struct slice rest, const struct digest *slot, struct row *out)
{
    enum { HEADER = 62 };
    if (rest.size < HEADER || remote_number(take(&rest, 1)) != 1)
        return false;
    struct row row = {.slot = *slot};
    row.written_at = (int64_t)(remote_number(take(&rest, 8)) % FOREVER);
    uint64_t keep = remote_number(take(&rest, 8));
    row.keep = keep < FOREVER ? (int64_t)keep : FOREVER;
    memcpy(&row.caller, take(&rest, sizeof row.caller).data, sizeof row.caller);
    row.stamp = remote_number(take(&rest, 8));
    row.unsettled = remote_number(take(&rest, 1));
    size_t head_size = remote_number(take(&rest, 4));
    row.head = take(&rest, head_size);
    row.body = rest;
    *out = row;
    return row.head.size == head_size;
}

static bool read_answer(struct redis *redis, const redisReply *answer, struct row_op *op,
                        struct error *error)
{
    if (answer->type == REDIS_REPLY_INTEGER) {
        op->withheld = answer->integer < 0 ? -(size_t)answer->integer : 0;
        op->result = op->withheld ? ROW_PUT_OFF : answer->integer ? ROW_APPLIED : ROW_FULL;
        return true;
    }
    if (answer->type != REDIS_REPLY_ARRAY) {
        if (slice_contains_fold(redis_text(answer), "READONLY"))
            redis_disconnect(redis);
        return error_set(error, "%.*s", SLICE_ARGS(redis_text(answer)));
    }
    for (size_t i = 0; i < answer->elements; i++) {
        struct row row;
        if (!read_row(redis_text(answer->element[i]), &op->row.slot, &row))
            return error_set(error, "the server's reply is not what the script returns");
        if (!backend_add_found(op, &row))
            return error_set(error, "out of memory");
    }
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
    bool answered = send_calls(batch, calls, call_count, &wording, error);
    for (size_t i = 0, at = 0, length; i < call_count; i++, at += length) {
        length = call_length(batch->redis, ops + at, count - at);
        if (calls[i].reply)
            answered &= read_call(batch->redis, &calls[i], ops + at, length, error);
        freeReplyObject(calls[i].reply);
    }
    return answered;
}

/* Plain reads */

/* A row that was live at the time of the first round answers a look. Anything else, such as a later
 * write or several rows, is left to the script. False without memory. */
static bool answer_look(struct row_op *op, const redisReply *value)
{
    struct row row;
    if (value->type != REDIS_REPLY_STRING || !read_row(redis_text(value), &op->row.slot, &row) ||
        row.written_at > op->now || row.written_at + row.keep <= op->now)
        return true;
    op->result = backend_add_found(op, &row) ? ROW_FOUND : ROW_FAILED;
    return op->result == ROW_FOUND;
}

bool redis_batch_fetch(const struct redis_batch *batch, struct row_op **ops, size_t count,
                       struct error *error)
{
    /* Only the script can have replicas confirm a row that another connection wrote. */
    if (redis_waits_for_replicas(batch->redis))
        return true;
    struct redis_call *calls = arena_try(batch->scratch, count * sizeof *calls);
    struct wording keys = {.words = arena_try(batch->scratch, count * sizeof(struct slice))};
    if (!calls || !keys.words)
        return error_set(error, "out of memory");
    for (size_t at = 0; at < count; at += remote_slot_length(ops + at, count - at)) {
        calls[keys.count] = (struct redis_call){NULL, &keys.words[keys.count], 1, 1};
        write_key(&keys.text, ops[at]);
        end_word(&keys);
    }
    bool answered = send_calls(batch, calls, keys.count, &keys, error);
    for (size_t i = 0, at = 0; i < keys.count; i++) {
        for (size_t end = at + remote_slot_length(ops + at, count - at); at < end; at++)
            if (calls[i].reply && !answer_look(ops[at], calls[i].reply))
                answered = error_set(error, "out of memory");
        freeReplyObject(calls[i].reply);
    }
    return answered;
}
