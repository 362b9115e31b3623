/* The happy path is: seek the key, forward, write the result, answer.
 *
 * A key that is not granted ends in a replay or a refusal, or first takes a detour and seeks again:
 * parked while the first request runs, or probing the upstream about an unknown outcome. In observe
 * mode the request is forwarded at once, and the key is sought meanwhile only to be counted.
 *
 * Twins that arrive while one of them asks the store follow it, and share its replay. So a storm of
 * retries reads a large response once, not once each.
 *
 * Invariants, when enforcing:
 * - Nothing is forwarded before its claim is durable, or after the claim's deadline.
 * - Nobody is answered before the ending has been written, or has failed once. The exceptions are
 *   the 504 at the timeout, the 502 for a response too large for `expect`, and a response that
 *   streams, which still has its end held back.
 * - A key is released only if nothing was sent, or the upstream said that nothing happened.
 * - The client's leaving changes nothing, unless the request is parked. */
#include "gateway/attempt.h"

#include "base/clock.h"
#include "base/random.h"
#include "gateway/answer.h"
#include "gateway/former.h"
#include "gateway/replay.h"
#include "gateway/sending.h"
#include "policy/probe.h"

#include <inttypes.h>

#define ATTEMPT_HEADER "Idempotency-Attempt"
#define LONGEST_OBSERVATION (7 * DAY)

/* A parked request is woken at once by its own worker, and polls for the others. */
enum { FIRST_POLL = 10, LONGEST_POLL = 250 };

enum step { STEP_SEEKING, STEP_PARKED, STEP_PROBING, STEP_FORWARDING, STEP_ENDING };

/* It lives in its exchange's arena. */
struct attempt {
    struct visit *visit;
    enum step step;
    struct tenure tenure;
    struct sending sending; /* of the request, or of a probe before it */
    struct ending ending;
    int64_t deadline;
    int64_t wait_until, poll_at, poll_pause;
    bool seeking; /* an observer is forwarding too */
    bool granted, probed, retried;
    bool owes_response;
    LIST_ENTRY(attempt) link;
    LIST_ENTRY(attempt) slot_link; /* among the parked, the leading, or a leader's followers */
    struct attempts followers;
};

static struct attempt *attempt_of_tenure(struct tenure *tenure)
{
    return CONTAINER_OF(tenure, struct attempt, tenure);
}

static struct attempt *attempt_of_forward(struct http_forward *forward)
{
    return CONTAINER_OF(forward, struct attempt, sending.forward);
}

static bool is_cutting(const struct attempt *attempt)
{
    return attempt->visit->worker->phase == PHASE_CUTTING;
}

static void close_attempt(struct attempt *attempt)
{
    LIST_REMOVE(attempt, link);
    claim_free(&attempt->tenure.claim);
    sending_free(&attempt->sending);
    http_release(attempt->visit->exchange);
}

/* Seeking and waiting */

static void seek(struct attempt *attempt, void (*move)(struct claim *claim))
{
    attempt->step = STEP_SEEKING;
    attempt->deadline = clock_steady() + attempt->visit->admission.terms.deadline;
    move(&attempt->tenure.claim);
    tenure_seek(&attempt->tenure);
}

static size_t bucket_of(const struct attempt *attempt)
{
    return attempt->visit->admission.terms.slot.bytes[ROW_FAMILY_BYTES];
}

static struct attempts *parked_beside(const struct attempt *attempt)
{
    return &attempt->visit->worker->parked[bucket_of(attempt)];
}

static bool are_twins(const struct attempt *one, const struct attempt *other)
{
    const struct terms *a = &one->visit->admission.terms, *b = &other->visit->admission.terms;
    return digest_equal(&a->slot, &b->slot) && digest_equal(&a->caller, &b->caller) &&
           (a->natural || digest_equal(&a->request, &b->request));
}

static void on_sought(struct tenure *tenure);

static void on_led(struct tenure *tenure)
{
    struct attempt *leader = attempt_of_tenure(tenure);
    LIST_REMOVE(leader, slot_link);
    for (struct attempt *twin = LIST_FIRST(&leader->followers), *next; twin; twin = next) {
        next = LIST_NEXT(twin, slot_link);
        if (tenure->claim.verdict == CLAIM_DONE) {
            answer_from_claim(twin->visit, &tenure->claim);
            close_attempt(twin);
        } else {
            seek(twin, claim_acquire);
        }
    }
    LIST_INIT(&leader->followers);
    tenure->on_sought = on_sought;
    on_sought(tenure);
}

static void lead_or_follow(struct attempt *attempt)
{
    struct attempts *leading = &attempt->visit->worker->leading[bucket_of(attempt)];
    struct attempt *leader = LIST_FIRST(leading);
    while (leader && !are_twins(leader, attempt))
        leader = LIST_NEXT(leader, slot_link);
    struct attempts *list = leader ? &leader->followers : leading;
    LIST_INSERT_HEAD(list, attempt, slot_link);
    attempt->step = STEP_SEEKING;
    if (leader)
        return;
    attempt->tenure.on_sought = on_led;
    seek(attempt, claim_acquire);
}

static bool park(struct attempt *attempt)
{
    int64_t now = clock_steady();
    if (now >= attempt->wait_until)
        return false;
    attempt->step = STEP_PARKED;
    attempt->poll_pause = MINIMUM(attempt->poll_pause * 2 + FIRST_POLL, LONGEST_POLL);
    attempt->poll_at = MINIMUM(now + attempt->poll_pause, attempt->wait_until);
    LIST_INSERT_HEAD(parked_beside(attempt), attempt, slot_link);
    return true;
}

static void unpark(struct attempt *attempt)
{
    LIST_REMOVE(attempt, slot_link);
    if (attempt->visit->exchange->gone)
        close_attempt(attempt);
    else
        lead_or_follow(attempt);
}

static void wake_waiters(const struct attempt *ended)
{
    const struct digest *slot = &ended->visit->admission.terms.slot;
    for (struct attempt *waiter = LIST_FIRST(parked_beside(ended)), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, slot_link);
        if (digest_equal(&waiter->visit->admission.terms.slot, slot))
            unpark(waiter);
    }
}

/* Ending */

static void on_ending(struct tenure *tenure, bool over)
{
    struct attempt *attempt = attempt_of_tenure(tenure);
    if (attempt->owes_response)
        sending_deliver(&attempt->sending);
    attempt->owes_response = false;
    if (!over)
        return;

    enum claim_verdict verdict = tenure->claim.verdict;
    bool matters = attempt->ending.kind != ENDING_RELEASE && !visit_only_observes(attempt->visit);
    if (matters && verdict != CLAIM_WRITTEN)
        visit_warn(attempt->visit, "its outcome (status %" PRId64 ") was not recorded, as %s",
                   attempt->ending.result.status,
                   verdict == CLAIM_LOST ? "the record was settled or retried meanwhile"
                                         : "the store failed until the gateway stopped");
    wake_waiters(attempt);
    close_attempt(attempt);
}

/* Gives up whatever the attempt holds, or may hold without knowing. */
static void end(struct attempt *attempt)
{
    enum claim_verdict verdict = attempt->tenure.claim.verdict;
    if (!attempt->granted && verdict != CLAIM_STORE_FAILED) {
        close_attempt(attempt);
        return;
    }
    if (!attempt->granted || attempt->ending.kind == ENDING_NONE)
        attempt->ending = (struct ending){ENDING_RELEASE};
    attempt->step = STEP_ENDING;
    tenure_end(&attempt->tenure, attempt->ending);
}

/* Forwarding */

static void report_ending(struct attempt *attempt)
{
    struct visit *visit = attempt->visit;
    const struct http_call *call = &attempt->sending.forward.call;
    if (attempt->ending.kind == ENDING_RELEASE) {
        visit->fate = FATE_FREED;
        if (call->failure)
            visit_warn(visit, "not sent: %s", call->failure_text);
    } else if (attempt->ending.kind == ENDING_ABANDON) {
        visit->fate = FATE_UNKNOWN;
        visit_tally(visit)->became_unknown++;
        visit_warn_unknown(visit, attempt->ending.cause);
    }
}

static void on_forwarded(struct http_forward *forward)
{
    struct attempt *attempt = attempt_of_forward(forward);
    attempt->step = STEP_ENDING;
    attempt->ending = sending_judge(&attempt->sending);
    attempt->owes_response = attempt->granted && !visit_only_observes(attempt->visit);
    if (attempt->owes_response)
        report_ending(attempt);
    else
        sending_deliver(&attempt->sending);
    if (!attempt->seeking)
        end(attempt);
}

static void forward(struct attempt *attempt, int64_t deadline)
{
    attempt->step = STEP_FORWARDING;
    sending_start(&attempt->sending, attempt->visit, deadline, on_forwarded);
}

static void on_granted(struct attempt *attempt)
{
    struct visit *visit = attempt->visit;
    struct http_exchange *exchange = visit->exchange;
    if (is_cutting(attempt)) {
        visit_refuse(visit, FATE_SHUTTING_DOWN);
        end(attempt);
        return;
    }
    int64_t number = attempt->tenure.claim.record.attempt;
    if (number > 1) {
        const char *text = arena_format(&exchange->arena, "%" PRId64, number);
        http_header_set(&exchange->request, &exchange->arena, ATTEMPT_HEADER, slice_of(text));
        visit_tally(visit)->suspect_retries++;
        visit_warn(visit, "forwarded again (attempt %s) after an unknown outcome; now suspect",
                   text);
    }
    visit->fate = FATE_EXECUTED;
    forward(attempt, attempt->deadline);
}

/* Unknown outcomes */

static void on_probed(struct http_forward *forward)
{
    struct attempt *attempt = attempt_of_forward(forward);
    const struct route *route = attempt->visit->admission.route;
    struct http_message *response = &forward->call.response;
    bool readable = !forward->call.failure && !forward->overflowed &&
                    replay_decode(response, route->max_response, forward->call.arena);
    enum probe_answer answer = readable ? probe_judge(route->probe, response) : PROBE_CANNOT_TELL;

    if (answer == PROBE_DONE) {
        attempt->step = STEP_SEEKING;
        claim_settle(&attempt->tenure.claim, replay_pack(response, &attempt->sending.packed));
        tenure_seek(&attempt->tenure);
    } else if (answer == PROBE_NOT_DONE) {
        seek(attempt, claim_restart);
    } else {
        visit_warn(attempt->visit, "the probe could not tell the outcome (%s)",
                   forward->call.failure ? forward->call.failure_text
                                         : http_reason(response->status));
        on_sought(&attempt->tenure);
    }
}

static bool probe(struct attempt *attempt)
{
    struct visit *visit = attempt->visit;
    struct http_exchange *exchange = visit->exchange;
    const struct route *route = visit->admission.route;
    if (!route->probe || attempt->probed)
        return false;
    attempt->probed = true;
    struct http_message *request = ARENA_NEW(&exchange->arena, struct http_message);
    if (!probe_request(&visit->admission, &exchange->request, request, &exchange->arena))
        return false;

    attempt->step = STEP_PROBING;
    attempt->sending.forward = (struct http_forward){
        .call = {visit_upstream(visit), request, &exchange->arena,
                 .deadline = clock_steady() + route->timeout},
        .limit = route->max_response,
        .on_done = on_probed,
    };
    http_forward_start(&attempt->sending.forward);
    return true;
}

static bool retry(struct attempt *attempt)
{
    if (attempt->visit->admission.route->on_unknown != ON_UNKNOWN_RETRY || attempt->retried)
        return false;
    attempt->retried = true;
    seek(attempt, claim_retry);
    return true;
}

/* The verdict */

static bool take_detour(struct attempt *attempt, enum claim_verdict verdict)
{
    if (is_cutting(attempt))
        return false;
    if (verdict == CLAIM_IN_PROGRESS)
        return park(attempt);
    return verdict == CLAIM_UNKNOWN && (probe(attempt) || retry(attempt));
}

static void on_sought(struct tenure *tenure)
{
    struct attempt *attempt = attempt_of_tenure(tenure);
    enum claim_verdict verdict = tenure->claim.verdict;
    attempt->granted = verdict == CLAIM_GRANTED;
    if (attempt->granted) {
        on_granted(attempt);
    } else if (!take_detour(attempt, verdict)) {
        answer_from_claim(attempt->visit, &tenure->claim);
        end(attempt);
    }
}

static void on_observed(struct tenure *tenure)
{
    struct attempt *attempt = attempt_of_tenure(tenure);
    attempt->seeking = false;
    attempt->granted = tenure->claim.verdict == CLAIM_GRANTED;
    visit_settle(attempt->visit, answer_fate(attempt->visit, tenure->claim.verdict));
    if (attempt->step == STEP_ENDING)
        end(attempt);
}

/* Starting */

static struct attempt *open_attempt(struct visit *visit)
{
    struct attempt *attempt = ARENA_NEW(&visit->exchange->arena, struct attempt);
    attempt->visit = visit;
    attempt->tenure.mailbox = &visit->worker->mailbox;
    attempt->tenure.on_ending = on_ending;
    LIST_INSERT_HEAD(&visit->worker->attempts, attempt, link);
    worker_keep_ticking(visit->worker);
    /* So that requests which wait for a failed store count against the limit on memory. */
    account_charge(&visit->exchange->account, 2 * sizeof *attempt);
    return attempt;
}

static void on_former_searched(void *context, const enum fate *refusal)
{
    struct attempt *attempt = context;
    if (!refusal) {
        lead_or_follow(attempt);
        return;
    }
    visit_refuse(attempt->visit, *refusal);
    close_attempt(attempt);
}

void attempt_protect(struct visit *visit)
{
    struct attempt *attempt = open_attempt(visit);
    attempt->tenure.on_sought = on_sought;
    attempt->wait_until = clock_steady() + visit->admission.route->wait;
    visit->fate = FATE_ABANDONED;
    http_header_remove(&visit->exchange->request, ATTEMPT_HEADER);
    claim_init(&attempt->tenure.claim, &visit->admission.terms,
               random_next(&visit->worker->random));
    if (visit->admission.former_count)
        former_search(visit, on_former_searched, attempt);
    else
        lead_or_follow(attempt);
}

/* Its records are apart from real ones, and all expire, so a trial leaves nothing to settle. */
void attempt_observe(struct visit *visit)
{
    struct terms terms = visit->admission.terms;
    terms.space = SLICE("observe");
    terms.slot = row_slot(terms.space, digest_slice(&terms.slot));
    terms.window = true;
    terms.ttl = MINIMUM(terms.ttl, LONGEST_OBSERVATION);

    struct attempt *attempt = open_attempt(visit);
    attempt->tenure.on_sought = on_observed;
    attempt->tenure.last_try = true; /* or a store outage would fill the memory that clients need */
    attempt->seeking = visit->fate_pending = true;
    forward(attempt, 0);
    claim_init(&attempt->tenure.claim, &terms, random_next(&visit->worker->random));
    claim_acquire(&attempt->tenure.claim);
    tenure_seek(&attempt->tenure);
}

void attempt_check(struct visit *visit)
{
    forward(open_attempt(visit), 0);
}

void attempts_tick(struct worker *worker, int64_t now)
{
    bool cutting = worker->phase == PHASE_CUTTING;
    /* A step can close its own attempt, but others only once the store has answered. */
    for (struct attempt *attempt = LIST_FIRST(&worker->attempts), *next; attempt; attempt = next) {
        next = LIST_NEXT(attempt, link);
        attempt->tenure.last_try |= cutting;
        http_forward_nudge(&attempt->sending.forward);
        if (attempt->step == STEP_PARKED && (cutting || now >= attempt->poll_at))
            unpark(attempt);
        else if (cutting && (attempt->step == STEP_FORWARDING || attempt->step == STEP_PROBING))
            http_forward_cancel(&attempt->sending.forward);
        else
            tenure_tick(&attempt->tenure, now);
    }
}
