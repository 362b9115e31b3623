/* What the gateway knows about each request, keyed or not, and reports when it is over. */
#pragma once

#include "gateway/worker.h"
#include "policy/admission.h"

/* It lives in its exchange's arena, and is the exchange's owner. */
struct visit {
    struct http_exchange *exchange;
    struct worker *worker;
    struct edition *edition;
    struct admission admission;
    enum fate fate;
    bool fate_pending; /* holds back the report: see visit_settle */
    bool over;         /* the response has ended, or the client is gone */
};

struct visit *visit_begin(struct http_exchange *exchange);

bool visit_only_observes(const struct visit *visit);
/* What is left of --max-buffered. It can be negative. */
int64_t visit_spare_memory(const struct visit *visit);
struct tally *visit_tally(const struct visit *visit);
struct http_client *visit_upstream(const struct visit *visit);

/* Answers with the error that belongs to `fate`. */
void visit_refuse(struct visit *visit, enum fate fate);

/* Sets a fate that was pending, which may be after the response has ended. */
void visit_settle(struct visit *visit, enum fate fate);

/* Logs a message about a keyed request, after its method, path and key. */
PRINTF_LIKE(2, 3) void visit_warn(const struct visit *visit, const char *format, ...);
void visit_warn_unknown(const struct visit *visit, const char *cause);

/* The server's hooks. */
void visit_on_response(struct http_exchange *exchange, struct http_message *response);
void visit_on_finish(struct http_exchange *exchange);
