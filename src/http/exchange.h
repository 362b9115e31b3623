/* One request to a server, and its response.
 *
 * An exchange and its arena stay valid until http_release, whatever the client does. Replying to a
 * client that is gone, or that already has its answer, does nothing. No function here calls back
 * before it returns, apart from the server's on_response and on_finish. */
#pragma once

#include "base/buffer.h"
#include "http/budget.h"
#include "http/problem.h"

#include <netinet/in.h>

/* The length of a body that is only known at its end. */
#define HTTP_UNSIZED INT64_C(-1)

struct http_exchange;
typedef void http_exchange_callback(struct http_exchange *exchange);

/* The other end of streamed bodies. The forwarder is one. */
struct http_relay {
    void (*on_piece)(struct http_relay *relay, struct slice piece, bool last);
    void (*on_writable)(struct http_relay *relay);
    void (*on_gone)(struct http_relay *relay);
};

struct http_exchange {
    struct arena arena;
    struct http_message request;  /* may be edited; has its body after http_read_body */
    int64_t length;               /* of the request's body, or HTTP_UNSIZED */
    const char *peer;             /* the client's address, without the port */
    struct sockaddr_in6 listener; /* the server's address; an IPv4 one fits too */
    bool secure;
    bool wants_websocket;
    void *context;          /* the server's */
    struct account account; /* charge what is held for the exchange; it is closed with it */

    /* The handler may set these two. on_gone says that the response can no longer be finished:
     * the connection broke, or the server refused the rest of the request and answered itself. It
     * is never called after http_release. */
    void *owner;
    http_exchange_callback *on_gone;

    bool gone;
    bool hung_up;     /* the client closed its side; it has probably left, but is still answered */
    bool finished;    /* the whole response was handed to the connection */
    int status;       /* 0 until a response begins */
    const char *code; /* if the response is a problem, its code */
    int64_t bytes_sent; /* of the response's body */
    uint64_t started;   /* uv_hrtime() at the head */

    /* The rest is private to http/. */
    struct http_connection *connection;
    struct http_relay *relay;
    http_exchange_callback *on_body;
    http_exchange_callback *on_alarm;
    struct buffer gathered;
    int64_t body_limit;
    int holders;
    bool has_body;
};

/* If the response was not finished, the connection is cut. */
void http_release(struct http_exchange *exchange);

/* Reads the whole body into request.body, sending 100 Continue if the client waits for it. Calls
 * `on_body` exactly once. If `gone` is then set there is no body and only http_release is left to
 * do: the client left, or was answered 400, 408, 413 or 503. on_gone is not called as well.
 * For an exchange that is over already, this alone calls back before it returns. */
void http_read_body(struct http_exchange *exchange, int64_t limit, http_exchange_callback *on_body);

/* Calls `on_alarm` after `delay`, unless by then a response has begun, the client is gone or the
 * exchange is released. It costs next to nothing. A new alarm replaces the last; NULL clears it. */
void http_set_alarm(struct http_exchange *exchange, int64_t delay,
                    http_exchange_callback *on_alarm);

/* The response is not changed, and need not outlive the call. */
void http_reply(struct http_exchange *exchange, const struct http_message *response);
void http_reply_with(struct http_exchange *exchange, int status, const char *content_type,
                     struct slice body);
void http_reply_problem(struct http_exchange *exchange, const struct http_problem *problem);

/* A response in pieces. The head leaves with the first piece, which may be empty. Begin returns
 * false if it is too late to answer. */
bool http_reply_begin(struct http_exchange *exchange, const struct http_message *head,
                      int64_t length);
void http_reply_write(struct http_exchange *exchange, struct slice piece, bool last);
/* Whether the client is behind. The relay's on_writable says when it has caught up. */
bool http_reply_is_congested(const struct http_exchange *exchange);
/* Passes on a 1xx response, if the client can take one. */
void http_reply_interim(struct http_exchange *exchange, const struct http_message *head);

/* Cuts the connection, so that the client sees a failure. */
void http_abort(struct http_exchange *exchange);

/* Starts or pauses the flow of the request's body to the relay's on_piece. */
void http_stream_body(struct http_exchange *exchange, bool flowing);
