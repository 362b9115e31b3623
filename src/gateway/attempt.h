/* A request that the gateway follows to its outcome, step by step. */
#pragma once

#include "gateway/visit.h"

/* Each takes over the visit's exchange, and releases it. */

/* Forwards the request only if its key is granted. */
void attempt_protect(struct visit *visit);
/* Forwards it at once, and counts what protecting it would have done. */
void attempt_observe(struct visit *visit);
/* For a request without a key, whose response must pass `expect`. */
void attempt_check(struct visit *visit);

/* Does what has fallen due for the worker's attempts. In PHASE_CUTTING, that is to end them. */
void attempts_tick(struct worker *worker, int64_t now);
