/* A client's connection to a server, shared by server.c, connection.c and exchange.c alone. */
#pragma once

#include "http/channel.h"
#include "http/parser.h"
#include "http/server.h"

struct http_server {
    struct http_server_options options;
    int64_t most_connections;
    int64_t head_size;
    int64_t client_timeout;
    int64_t idle_timeout;
    uv_poll_t listener;
    uv_timer_t rest; /* while descriptors are short */
    int descriptor;  /* -1 once it has stopped accepting */
    struct sockaddr_storage address;
    int port;
    char url[80];
    struct http_connection *connections;
    int open_handles;
    bool draining;
    bool closing;
    void (*on_drained)(void *context);
};

enum connection_state {
    CONNECTION_IDLE,
    CONNECTION_HEAD,    /* part of a head has come */
    CONNECTION_BODY,    /* with no exchange, the body is thrown away */
    CONNECTION_WAITING, /* the request has been read */
    CONNECTION_TUNNEL,
    /* The last response is out. Closing on unread input would reset the connection, and the client
     * could lose that response; so input is thrown away until the client closes, or for a while. */
    CONNECTION_LINGERING,
};

struct http_connection {
    struct channel channel;
    struct parser parser;
    struct http_server *server;
    struct http_connection *previous, *next;
    enum connection_state state;
    struct http_exchange *exchange;
    struct http_exchange *departed; /* over, and still to be told so from the loop */
    int64_t idle_since;
    int64_t read_due;
    int64_t alarm_due;
    int64_t charged; /* for the unsent part of a response */
    size_t progress; /* bytes of a gathered body since read_due last moved */
    bool flowing;
    bool asked_for_head; /* the method is HEAD */
    bool keep_alive;
    bool chunked; /* these two describe the response */
    bool bodiless;
    bool over_limit;
    char peer[INET6_ADDRSTRLEN];
};

/* server.c */
void server_forget(struct http_server *server, struct http_connection *connection);

/* connection.c */
struct http_connection *connection_open(struct http_server *server, int descriptor,
                                        const struct sockaddr_storage *peer, bool over_limit);
void connection_set_flowing(struct http_connection *connection, bool flowing);
void connection_schedule(struct http_connection *connection);
/* Counts what waits of an unfinished response against the limit on memory. */
void connection_charge_backlog(struct http_connection *connection);
/* The whole response has been handed to the channel. */
void connection_finish(struct http_connection *connection);
void connection_drain(struct http_connection *connection);
void connection_close(struct http_connection *connection, bool reset);

/* exchange.c */
struct http_exchange *exchange_create(struct http_connection *connection);
/* Adds to the body that http_read_body asked for, and after the last piece hands it over. */
void exchange_gather(struct http_exchange *exchange, struct slice piece, bool last);
/* Tells whoever still waits on an exchange that has left its connection, and lets go of it. */
void exchange_depart(struct http_exchange *exchange);
