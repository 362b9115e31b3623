/* Sends a request upstream, and holds the response or passes it on to a client.
 *
 *   A plain proxy:   http_pass(exchange, client, timeout);
 *   With no client:  set .call.client, .call.request, .call.arena and .on_done, and start it.
 *   A gateway:       http_read_body, then a forward with .exchange, .call.once and .on_head; in
 *                    on_done it stores the result, and then calls http_forward_deliver. */
#pragma once

#include "http/client.h"
#include "http/exchange.h"

enum http_delivery {
    HTTP_HOLD, /* gather the response and send the client nothing; past `limit`, as HTTP_RECORD */
    HTTP_WITHHOLD, /* likewise, but past `limit` drop it: the owner must then answer the client */
    HTTP_RECORD,   /* gather it while streaming it, all but its end */
    HTTP_STREAM,   /* only stream it */
};

/* The caller zeroes it, fills in the first part, and keeps it in place until on_done, or until
 * http_forward_deliver if it calls that. The exchange's arena is a good place. */
struct http_forward {
    /* Set .client, and at will .once, .timeout, .deadline and .on_connected. With an exchange,
     * .request and .arena default to the exchange's; X-Forwarded-* are sent too, and the body
     * is streamed unless http_read_body has read it.
     *
     * Read .response, .failure, .failure_text and .sent here. */
    struct http_call call;
    /* NULL for a request with no client. It must not be released before on_done. A forward that
     * gathers or is `once` goes on when the client has left or has been answered (say, with a
     * 504). One that only streams is cancelled. */
    struct http_exchange *exchange;
    enum http_delivery delivery;
    int64_t limit; /* on the gathered body; 0 means 10 MiB */
    /* Optional: the body is gathered here, after what on_head has put in, and not in the arena.
     * The owner frees it. */
    struct buffer *into;
    /* Whether gathering pauses while the exchange's budget is used up. See http_forward_nudge. */
    bool waits_for_memory;
    void *owner;
    /* Optional. At the final head: may edit call.response's headers, and change `delivery`. */
    void (*on_head)(struct http_forward *forward);
    /* Called exactly once, and never inside http_forward_start. Unless call.failure or
     * `overflowed` is set, a gathered body is in call.response.body. */
    void (*on_done)(struct http_forward *forward);

    bool overflowed; /* the body passed `limit` and was not kept; it was still read to its end */
    bool streaming;  /* the client has been sent this response's head */

    /* The rest is private to http/. */
    struct http_relay relay;
    struct buffer gathered;
    int64_t received; /* bytes of the gathered body */
    int64_t reserved; /* for it, in the exchange's account */
    bool starved;     /* paused until there is memory */
    bool awaits_body;
    char last_byte;
    bool holds_last_byte;
    bool done;
    bool *ended;
};

void http_forward_start(struct http_forward *forward);

/* Lets a forward that waits for memory go on, if it can. Call it now and then. */
void http_forward_nudge(struct http_forward *forward);

/* Hangs up on the upstream and calls on_done, with HTTP_CANCELLED, before it returns. Does nothing
 * if on_done has been called. */
void http_forward_cancel(struct http_forward *forward);

/* In or after on_done, gives the client what it is still owed: the held response, or the end of
 * the streamed one; after a failure, a 502 or 504 problem, or a cut if the response had begun. */
void http_forward_deliver(struct http_forward *forward);

/* Streams the exchange both ways, and releases it. `timeout` is the call's. */
void http_pass(struct http_exchange *exchange, struct http_client *client, int64_t timeout);
