#include "gateway/arrival.h"

#include "base/clock.h"
#include "gateway/attempt.h"
#include "http/forward.h"

static void dispatch(struct visit *visit)
{
    const struct admission *admission = &visit->admission;
    struct http_exchange *exchange = visit->exchange;
    bool observes = visit_only_observes(visit);
    visit->fate = admission->verdict == ADMIT_REFUSE ? FATE_REJECTED : FATE_PASSED;

    if (visit->worker->phase == PHASE_CUTTING) {
        visit_refuse(visit, FATE_SHUTTING_DOWN);
        http_release(exchange);
    } else if (admission->verdict == ADMIT_PROTECT) {
        (observes ? attempt_observe : attempt_protect)(visit);
    } else if (admission->verdict == ADMIT_REFUSE && !observes) {
        http_reply_problem(exchange, &admission->refusal);
        http_release(exchange);
    } else if (admission->expects && !observes) {
        attempt_check(visit);
    } else {
        http_pass(exchange, visit_upstream(visit), admission->route->timeout);
    }
}

static void on_body(struct http_exchange *exchange)
{
    struct visit *visit = exchange->owner;
    if (exchange->gone) {
        http_release(exchange);
        return;
    }
    admission_of_request(&visit->admission, visit->edition->policy, &exchange->request,
                         clock_wall(), &exchange->arena);
    dispatch(visit);
}

void arrival_admit(struct http_exchange *exchange)
{
    struct visit *visit = visit_begin(exchange);
    const struct policy *policy = visit->edition->policy;
    struct admission *admission = &visit->admission;
    admission_of_head(admission, policy, &exchange->request, &exchange->arena);

    /* An observer refuses nothing: it passes a body that it cannot hold, and only counts it. */
    bool observes = visit_only_observes(visit);
    int64_t limit = admission->route->max_body;
    if (observes && admission->verdict == ADMIT_READ_BODY &&
        exchange->length > MINIMUM(limit, visit_spare_memory(visit) / 2))
        admission->verdict = ADMIT_REFUSE;
    if (admission->verdict == ADMIT_READ_BODY)
        http_read_body(exchange, observes ? policy->settings.max_buffered : limit, on_body);
    else
        dispatch(visit);
}
