/* An HTTP/1.1 server on one event loop. It hands each request to its owner as an exchange. */
#pragma once

#include "base/error.h"
#include "http/exchange.h"
#include "http/tls.h"

#include <stdatomic.h>
#include <uv.h>

/* Limits that the servers of several threads can share. A zero takes the default. */
struct http_limits {
    int64_t head_size;      /* 64 KiB: the request line and headers; then 431 */
    int64_t connections;    /* 20,000; never more than the descriptor limit allows; then 503 */
    int64_t client_timeout; /* 30s: to send a head, or to send or take more of a body */
    int64_t idle_timeout;   /* 75s between requests */
    _Atomic int64_t connections_now;
    struct budget memory;
};

struct http_server_options {
    const char *listen; /* see url_parse_address */
    /* Listens on the port of this server instead, which may be on another loop. */
    const struct http_server *beside;
    bool share_port; /* join another process that already listens there */
    struct tls *tls; /* NULL for plain HTTP */
    /* NULL for the defaults. It must outlive the server and its exchanges. */
    struct http_limits *limits;
    void *context;

    /* Called with the head of each request. The exchange is the handler's until it calls
     * http_release, which it must do exactly once, now or later. */
    void (*on_request)(struct http_exchange *exchange);
    /* Both are optional, and also see the server's own refusals, whose request may be empty and
     * whose `owner` is NULL. on_response may edit the headers of any final response just before
     * they are written. on_finish runs once, when the response ends or the client is gone; that
     * can be inside http_reply. */
    void (*on_response)(struct http_exchange *exchange, struct http_message *response);
    void (*on_finish)(struct http_exchange *exchange);
};

/* Ignores SIGPIPE, raises the descriptor limit and tunes malloc. Call it once, before any server or
 * client. */
void http_prepare_process(void);

/* Call on the loop's thread, or before the loop runs. */
struct http_server *http_server_start(uv_loop_t *loop, const struct http_server_options *options,
                                      struct error *error);

/* "http://127.0.0.1:8080", with the port that was really bound. */
const char *http_server_url(const struct http_server *server);
int http_server_port(const struct http_server *server);

/* Stops accepting, lets running exchanges finish, and closes connections as they fall idle. Then
 * calls `on_drained` (if not NULL) with the context. The server must still be closed. */
void http_server_drain(struct http_server *server, void (*on_drained)(void *context));

/* Cuts every connection. The hooks and on_gone still run for the exchanges that were cut, and the
 * server is freed, as the loop next turns. */
void http_server_close(struct http_server *server);
