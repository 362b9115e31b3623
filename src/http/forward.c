#include "http/forward.h"

#include "base/units.h"

enum {
    DEFAULT_LIMIT = 10 * MIB,
    /* A response never waits for memory to hold this much. */
    SMALL_RESPONSE = 64 * KIB,
};

static struct http_forward *forward_of(struct http_call *call)
{
    return CONTAINER_OF(call, struct http_forward, call);
}

static struct http_forward *forward_behind(struct http_relay *relay)
{
    return CONTAINER_OF(relay, struct http_forward, relay);
}

static bool gathers(const struct http_forward *forward)
{
    return forward->delivery != HTTP_STREAM && !forward->overflowed;
}

/* Whether there is any point in going on without the client. */
static bool outlives_client(const struct http_forward *forward)
{
    return !forward->awaits_body && (forward->call.once || forward->delivery != HTTP_STREAM);
}

static void leave_exchange(struct http_forward *forward)
{
    if (forward->exchange && forward->exchange->relay == &forward->relay)
        forward->exchange->relay = NULL;
}

static void finish(struct http_forward *forward)
{
    forward->done = true;
    if (forward->ended)
        *forward->ended = true;
    leave_exchange(forward);
    buffer_free(&forward->gathered);
    forward->on_done(forward);
}

void http_forward_cancel(struct http_forward *forward)
{
    if (forward->done)
        return;
    http_call_cancel(&forward->call);
    finish(forward);
}

static void begin_streaming(struct http_forward *forward)
{
    struct http_call *call = &forward->call;
    if (forward->exchange && !forward->streaming)
        forward->streaming =
            http_reply_begin(forward->exchange, &call->response, call->response_length);
}

static int64_t limit_of(const struct http_forward *forward)
{
    return forward->limit ? forward->limit : DEFAULT_LIMIT;
}

/* Gathering */

static struct buffer *buffer_of(struct http_forward *forward)
{
    return forward->into ? forward->into : &forward->gathered;
}

static struct slice body_so_far(struct http_forward *forward)
{
    struct buffer *buffer = buffer_of(forward);
    size_t size = (size_t)forward->received;
    return slice_make(buffer_text(buffer) + buffer->size - size, size);
}

static void set_reserved(struct http_forward *forward, int64_t size)
{
    if (forward->exchange)
        account_charge(&forward->exchange->account, size - forward->reserved);
    forward->reserved = size;
}

static void overflow(struct http_forward *forward)
{
    forward->overflowed = true;
    if (!forward->streaming && forward->delivery != HTTP_WITHHOLD) {
        begin_streaming(forward);
        if (forward->streaming)
            http_reply_write(forward->exchange, body_so_far(forward), false);
    }
    set_reserved(forward, 0);
    if (forward->exchange)
        account_end_turn(&forward->exchange->account);
    buffer_free(buffer_of(forward));
}

/* Reserves a body of known length whole, so that it never stops halfway. Any other goes in steps.
 * One that a client is watching never waits: such streams last, and would hold each other up. */
static void seek_room(struct http_forward *forward)
{
    struct http_call *call = &forward->call;
    int64_t wanted = call->response_length;
    if (wanted < 0)
        wanted = forward->received + (forward->received > SMALL_RESPONSE ? SMALL_RESPONSE : 0);
    int64_t more = wanted - forward->reserved;
    forward->starved = false;
    if (more <= 0)
        return;
    if (wanted <= SMALL_RESPONSE || !forward->waits_for_memory || forward->streaming)
        set_reserved(forward, wanted);
    else if (account_reserve(&forward->exchange->account, more, forward->exchange->connection))
        forward->reserved = wanted;
    else
        forward->starved = true;
    if (!forward->starved)
        buffer_reserve(buffer_of(forward), (size_t)(wanted - forward->received) + 1);
    http_call_pause(call, forward->starved);
}

void http_forward_nudge(struct http_forward *forward)
{
    if (forward->starved && !forward->done)
        seek_room(forward);
}

static void gather(struct http_forward *forward, struct slice piece, bool last)
{
    if (forward->received + (int64_t)piece.size > limit_of(forward)) {
        overflow(forward);
        return;
    }
    buffer_append(buffer_of(forward), piece);
    forward->received += (int64_t)piece.size;
    if (!last) {
        seek_room(forward);
        return;
    }
    set_reserved(forward, forward->received);
    struct slice body = body_so_far(forward);
    forward->call.response.body = forward->into ? body : arena_copy(forward->call.arena, body);
}

/* The upstream's events */

/* The hook may cancel the forward, and on_done may then free it. */
static bool survives_hook(struct http_forward *forward)
{
    bool ended = false;
    forward->ended = &ended;
    forward->on_head(forward);
    if (!ended)
        forward->ended = NULL;
    return !ended;
}

static void on_head(struct http_call *call)
{
    struct http_forward *forward = forward_of(call);
    int status = call->response.status;
    if (status < 200 && status != 101) {
        if (forward->exchange && status != 100)
            http_reply_interim(forward->exchange, &call->response);
        return;
    }
    if (forward->on_head && !survives_hook(forward))
        return;
    if (status == 101)
        forward->delivery = HTTP_STREAM;

    /* The head of a response with no body is also its end, which a recording holds back. */
    if (forward->delivery == HTTP_STREAM ||
        (forward->delivery == HTTP_RECORD && call->response_length))
        begin_streaming(forward);
    if (gathers(forward) && call->response_length > limit_of(forward))
        overflow(forward);
    if (status == 101 && forward->streaming)
        http_stream_body(forward->exchange, true);
    if (forward->exchange && !forward->streaming && !outlives_client(forward) &&
        forward->delivery == HTTP_STREAM)
        http_forward_cancel(forward);
}

static void stream(struct http_forward *forward, struct slice piece, bool last)
{
    if (last)
        leave_exchange(forward);
    if (last && forward->delivery != HTTP_STREAM) {
        /* A client that was told the length would take the last byte for the end. */
        forward->holds_last_byte = forward->call.response_length > 0;
        if (forward->holds_last_byte)
            forward->last_byte = piece.data[--piece.size];
        last = false;
    }
    http_reply_write(forward->exchange, piece, last);
    /* A recording is bounded by its limit, and must not wait for a slow client. */
    if (!gathers(forward) && http_reply_is_congested(forward->exchange))
        http_call_pause(&forward->call, true);
}

static void on_response_piece(struct http_call *call, struct slice piece, bool last)
{
    struct http_forward *forward = forward_of(call);
    if (gathers(forward))
        gather(forward, piece, last);
    if (forward->streaming)
        stream(forward, piece, last);
    if (last)
        finish(forward);
}

static void on_failure(struct http_call *call)
{
    finish(forward_of(call));
}

static void on_upstream_writable(struct http_call *call)
{
    http_stream_body(forward_of(call)->exchange, true);
}

/* The client's events */

static void on_request_piece(struct http_relay *relay, struct slice piece, bool last)
{
    struct http_forward *forward = forward_behind(relay);
    forward->awaits_body &= !last;
    http_call_write(&forward->call, piece, last);
    if (http_call_is_congested(&forward->call))
        http_stream_body(forward->exchange, false);
}

static void on_client_writable(struct http_relay *relay)
{
    struct http_forward *forward = forward_behind(relay);
    http_call_pause(&forward->call, forward->starved);
}

static void on_client_gone(struct http_relay *relay)
{
    struct http_forward *forward = forward_behind(relay);
    if (outlives_client(forward))
        http_call_pause(&forward->call, forward->starved);
    else
        http_forward_cancel(forward);
}

/* Starting and delivering */

static void join_exchange(struct http_forward *forward, struct http_exchange *exchange)
{
    struct http_call *call = &forward->call;
    if (!call->request)
        call->request = &exchange->request;
    if (!call->arena)
        call->arena = &exchange->arena;
    call->behind = exchange;
    call->wants_websocket = exchange->wants_websocket;
    call->streamed = call->request == &exchange->request && exchange->length && !exchange->has_body;
    call->streamed_length = exchange->length;
    forward->awaits_body = call->streamed;
    forward->relay = (struct http_relay){on_request_piece, on_client_writable, on_client_gone};
    exchange->relay = &forward->relay;
    /* No word will come of a client that has already left, so the call is made to time out. */
    if (!exchange->connection && !outlives_client(forward))
        call->deadline = 1;
}

void http_forward_start(struct http_forward *forward)
{
    static const struct http_call_events events = {on_upstream_writable, on_head, on_response_piece,
                                                   on_failure};
    forward->call.events = &events;
    if (forward->exchange)
        join_exchange(forward, forward->exchange);
    http_call_start(&forward->call);
}

static struct http_problem problem_of(const struct http_call *call)
{
    if (!call->sent)
        return (struct http_problem){502, "upstream_unreachable",
                                     "The upstream server could not be reached, and the request "
                                     "was not sent to it."};
    if (call->failure == HTTP_TIMED_OUT)
        return (struct http_problem){504, "upstream_timeout",
                                     "The upstream server did not answer in time. It may still "
                                     "carry out the request."};
    return (struct http_problem){502, "upstream_failed",
                                 "The upstream server gave no complete, valid response. It may "
                                 "have carried out the request."};
}

void http_forward_deliver(struct http_forward *forward)
{
    struct http_exchange *exchange = forward->exchange;
    const struct http_call *call = &forward->call;
    CHECK(forward->done);
    if (!exchange)
        return;
    if (call->failure && forward->streaming) {
        http_abort(exchange);
    } else if (call->failure) {
        struct http_problem problem = problem_of(call);
        http_reply_problem(exchange, &problem);
    } else if (forward->streaming) {
        http_reply_write(exchange, slice_make(&forward->last_byte, forward->holds_last_byte), true);
    } else {
        http_reply(exchange, &call->response);
    }
}

static void on_passed(struct http_forward *forward)
{
    http_forward_deliver(forward);
    http_release(forward->exchange);
}

void http_pass(struct http_exchange *exchange, struct http_client *client, int64_t timeout)
{
    struct http_forward *forward = must(arena_try(&exchange->arena, sizeof *forward));
    *forward = (struct http_forward){.call = {.client = client, .timeout = timeout},
                                     .exchange = exchange,
                                     .delivery = HTTP_STREAM,
                                     .on_done = on_passed};
    http_forward_start(forward);
}
