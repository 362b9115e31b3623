#include "gateway/sending.h"

#include "base/clock.h"
#include "gateway/replay.h"
#include "policy/outcome.h"

static bool enforces_expect(const struct visit *visit)
{
    return visit->admission.expects && !visit_only_observes(visit);
}

static void on_head(struct http_forward *forward)
{
    struct sending *sending = CONTAINER_OF(forward, struct sending, forward);
    const struct http_message *response = &forward->call.response;
    if (forward->delivery == HTTP_STREAM)
        return;
    replay_pack_head(response, &sending->packed);
    if (!enforces_expect(sending->visit)) {
        if (slice_is_fold(http_media_type(response), "text/event-stream"))
            forward->delivery = HTTP_RECORD;
    } else if (response->status / 100 == 2) {
        forward->delivery = HTTP_WITHHOLD;
        if (forward->call.response_length > forward->limit)
            visit_refuse(sending->visit, FATE_UNEXPECTED_RESPONSE);
    }
}

static void on_timeout(struct http_exchange *exchange)
{
    visit_refuse(exchange->owner, FATE_TIMED_OUT);
}

void sending_start(struct sending *sending, struct visit *visit, int64_t deadline,
                   void (*on_done)(struct http_forward *forward))
{
    struct http_exchange *exchange = visit->exchange;
    const struct route *route = visit->admission.route;
    bool observes = visit_only_observes(visit);
    if (!observes)
        replay_limit_encodings(&exchange->request, &exchange->arena, !enforces_expect(visit));
    if (deadline)
        http_set_alarm(exchange, route->timeout, on_timeout);

    /* A held response outlives its client, so one that never ends needs a deadline. */
    int64_t cutoff = deadline || observes ? deadline : clock_steady() + route->deadline;

    sending->visit = visit;
    sending->forward = (struct http_forward){
        .call = {.client = visit_upstream(visit),
                 .once = deadline != 0,
                 .timeout = deadline ? 0 : route->timeout,
                 .deadline = cutoff},
        .exchange = exchange,
        .delivery = observes ? HTTP_STREAM : HTTP_HOLD,
        .limit = route->max_response,
        .into = &sending->packed,
        .waits_for_memory = true,
        .on_head = on_head,
        .on_done = on_done,
    };
    http_forward_start(&sending->forward);
}

static struct ending judge_failure(const struct http_call *call)
{
    static const char *const causes[] = {
        [HTTP_UNREACHABLE] = "connection_lost",  [HTTP_BROKEN] = "connection_lost",
        [HTTP_MALFORMED] = "malformed_response", [HTTP_TIMED_OUT] = "deadline",
        [HTTP_CANCELLED] = "shutdown",
    };
    return (struct ending){call->sent ? ENDING_ABANDON : ENDING_RELEASE,
                           .cause = causes[call->failure]};
}

struct ending sending_judge(struct sending *sending)
{
    const struct http_forward *forward = &sending->forward;
    if (forward->call.failure)
        return judge_failure(&forward->call);

    struct visit *visit = sending->visit;
    const struct route *route = visit->admission.route;
    const struct http_message *response = &forward->call.response;
    struct http_message decoded = *response;
    if (route->expect) {
        decoded = http_message_copy(response, &visit->exchange->arena);
        replay_decode(&decoded, route->max_response, &visit->exchange->arena);
    }
    struct outcome outcome = outcome_judge(route, &decoded);
    sending->unexpected = outcome.unexpected && enforces_expect(visit);
    if (outcome.kind == OUTCOME_FREE)
        return (struct ending){ENDING_RELEASE};

    /* An observer keeps no body, so it cannot judge `expect`. */
    bool done = outcome.kind == OUTCOME_STORE || (outcome.unexpected && !sending->unexpected);
    struct ending ending = {
        done ? ENDING_FINISH : ENDING_ABANDON, {response->status, RECORD_DROPPED}, outcome.cause};
    if (!forward->overflowed && forward->delivery != HTTP_STREAM)
        ending.result =
            (struct result){response->status, RECORD_HTTP, buffer_slice(&sending->packed)};
    return ending;
}

void sending_deliver(struct sending *sending)
{
    if (sending->unexpected)
        visit_refuse(sending->visit, FATE_UNEXPECTED_RESPONSE);
    else
        http_forward_deliver(&sending->forward);
}

void sending_free(struct sending *sending)
{
    buffer_free(&sending->packed);
}
