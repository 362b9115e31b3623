#include "base/clock.h"
#include "http/forward.h"
#include "wire/wire.h"

struct wire_flight {
    uv_timer_t timer;
    struct http_forward forward;
    bool forwarding;
};

static void on_landed(uv_handle_t *timer)
{
    struct wire_trip *trip = timer->data;
    trip->on_done(trip);
}

static void land(struct wire_trip *trip)
{
    uv_close((uv_handle_t *)&trip->flight->timer, on_landed);
}

static void delay(struct wire_trip *trip, uv_timer_cb then)
{
    uv_update_time(trip->loop);
    uv_timer_start(&trip->flight->timer, then, (uint64_t)trip->delay, 0);
}

static void show_answer(struct wire_trip *trip)
{
    trip->seen = trip->answers[trip->fault == WIRE_DUPLICATE];
    land(trip);
}

static void on_response_due(uv_timer_t *timer)
{
    show_answer(timer->data);
}

static void send_request(struct wire_trip *trip);

static void on_answered(struct http_forward *forward)
{
    static const struct http_problem error_after = {
        500, "injected_fault", "idem wire replaced the server's response with this error."};
    struct wire_trip *trip = forward->owner;
    const struct http_call *call = &forward->call;
    trip->flight->forwarding = false;
    trip->failure = call->failure_text;
    if (forward->overflowed && !forward->streaming)
        trip->failure = "the response is too large to hold";
    if (call->sent && (!trip->failure || forward->streaming))
        trip->answers[trip->deliveries] = call->response;
    trip->deliveries += call->sent;

    if (forward->exchange && !trip->failure)
        http_forward_deliver(forward);
    if (trip->failure || trip->fault == WIRE_LOSE_RESPONSE) {
        land(trip);
    } else if (trip->fault == WIRE_ERROR_AFTER) {
        trip->seen = http_problem_response(&error_after, trip->arena);
        land(trip);
    } else if (trip->fault == WIRE_DUPLICATE && trip->deliveries == 1) {
        send_request(trip);
    } else if (trip->fault == WIRE_DELAY_RESPONSE) {
        delay(trip, on_response_due);
    } else {
        show_answer(trip);
    }
}

static void send_request(struct wire_trip *trip)
{
    bool live = trip->exchange && trip->fault == WIRE_NONE;
    trip->flight->forwarding = true;
    trip->flight->forward = (struct http_forward){
        .call = {.client = trip->client,
                 .request = trip->request,
                 .arena = trip->arena,
                 .once = true, /* any repeat must be the wire's own */
                 .timeout = trip->timeout,
                 .deadline = trip->timeout && !live ? clock_steady() + trip->timeout : 0,
                 .behind = trip->exchange},
        .exchange = live ? trip->exchange : NULL,
        .delivery = live ? HTTP_STREAM : HTTP_HOLD,
        .limit = WIRE_LARGEST_BODY,
        .owner = trip,
        .on_done = on_answered,
    };
    http_forward_start(&trip->flight->forward);
}

static void on_request_due(uv_timer_t *timer)
{
    send_request(timer->data);
}

void wire_trip_start(struct wire_trip *trip)
{
    trip->flight = ARENA_NEW(trip->arena, struct wire_flight);
    uv_timer_init(trip->loop, &trip->flight->timer);
    trip->flight->timer.data = trip;
    if (trip->fault == WIRE_LOSE_REQUEST)
        land(trip);
    else if (trip->fault == WIRE_DELAY_REQUEST)
        delay(trip, on_request_due);
    else
        send_request(trip);
}

void wire_trip_cancel(struct wire_trip *trip)
{
    if (trip->flight->forwarding)
        http_forward_cancel(&trip->flight->forward);
    else if (!uv_is_closing((uv_handle_t *)&trip->flight->timer))
        land(trip);
}
