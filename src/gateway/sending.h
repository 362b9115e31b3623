/* Forwarding a request whose response is judged, and what that response means for its key. */
#pragma once

#include "gateway/tenure.h"
#include "gateway/visit.h"
#include "http/forward.h"

struct sending {
    struct http_forward forward;
    struct visit *visit;
    struct buffer packed; /* the response as it is stored: the body is gathered behind the head */
    bool unexpected;
};

/* With a `deadline`, the request is protected and the client gets 504 at the route's timeout while
 * the call goes on. With 0, the response must begin within the timeout. */
void sending_start(struct sending *sending, struct visit *visit, int64_t deadline,
                   void (*on_done)(struct http_forward *forward));

/* In or after on_done. The ending points into the sending. */
struct ending sending_judge(struct sending *sending);
/* After sending_judge, gives the client what it is still owed. */
void sending_deliver(struct sending *sending);
void sending_free(struct sending *sending);
