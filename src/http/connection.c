/* Reads requests from one client, one at a time.
 *
 * Pipelined requests wait in the channel until the response before them has left. The handler can
 * answer, release or abort inside any callback, so after one the exchange is looked up afresh. */
#include "http/connection.h"

#include <stdlib.h>

enum {
    LINGER_TIME = 2 * SECOND,
    REFUSAL_TIME = 5 * SECOND, /* for a connection past the limit to send its request */
    /* A client that used its connection this recently may have a request on the way. */
    DRAIN_GRACE = SECOND,
    /* A body that is held in memory must grow by this much in each client timeout. */
    LEAST_PROGRESS = 16 * KIB,
    /* Any stream may have one read's worth waiting. */
    FREE_BACKLOG = 128 * KIB,
};

static struct http_connection *connection_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct http_connection, channel);
}

void connection_schedule(struct http_connection *connection)
{
    channel_set_deadline(&connection->channel,
                         MINIMUM(connection->read_due, connection->alarm_due));
}

static void expect_within(struct http_connection *connection, int64_t time)
{
    connection->read_due = MINIMUM(channel_now(&connection->channel) + time, FOREVER);
    connection_schedule(connection);
}

void connection_close(struct http_connection *connection, bool reset)
{
    struct http_exchange *exchange = connection->exchange;
    if (exchange)
        exchange->gone = true;
    /* Where a close would mark the end of the body, only a reset shows that it was cut. */
    reset |= exchange && exchange->status && connection->parser.is_version_1_0;
    channel_close(&connection->channel, reset);
}

static void charge_unsent(struct http_connection *connection, int64_t size)
{
    budget_add_unsent(&connection->server->options.limits->memory, size - connection->charged);
    connection->charged = size;
}

void connection_charge_backlog(struct http_connection *connection)
{
    size_t queued = channel_queued(&connection->channel);
    charge_unsent(connection, queued > FREE_BACKLOG ? (int64_t)queued : 0);
}

/* Starts the clock on an idle or lingering connection, once its last response has left. */
static void rest(struct http_connection *connection)
{
    const struct http_server *server = connection->server;
    size_t queued = channel_queued(&connection->channel);
    charge_unsent(connection, (int64_t)queued);
    connection->idle_since = channel_now(&connection->channel);
    if (queued)
        expect_within(connection, FOREVER);
    else if (connection->state == CONNECTION_LINGERING)
        expect_within(connection, LINGER_TIME);
    else
        expect_within(connection, server->draining ? DRAIN_GRACE : server->idle_timeout);
}

static void tell_departed(struct http_connection *connection)
{
    struct http_exchange *exchange = connection->departed;
    connection->departed = NULL;
    if (exchange)
        exchange_depart(exchange);
}

static void detach(struct http_connection *connection)
{
    struct http_exchange *exchange = connection->exchange;
    CHECK(!connection->departed);
    connection->exchange = NULL;
    exchange->connection = NULL;
    connection->alarm_due = FOREVER;
    connection->departed = exchange;
    if (connection->server->options.on_finish)
        connection->server->options.on_finish(exchange);
    if (!exchange->on_body && !exchange->relay && !exchange->gone)
        tell_departed(connection);
}

void connection_finish(struct http_connection *connection)
{
    struct channel *channel = &connection->channel;
    detach(connection);
    connection->flowing = true;
    if (!connection->keep_alive) {
        connection->state = CONNECTION_LINGERING;
        channel_shutdown(channel);
    } else if (connection->parser.complete) {
        connection->state = CONNECTION_IDLE;
    }
    if (connection->state == CONNECTION_BODY)
        expect_within(connection, connection->server->client_timeout);
    else
        rest(connection);
    if (connection->departed || channel->leftover.size || channel->ended || channel->in_input)
        channel_kick(channel);
}

/* Answers in the handler's place, and ends the connection. */
static void refuse(struct http_connection *connection, int status, const char *code,
                   const char *detail)
{
    struct http_exchange *exchange = connection->exchange;
    if (!exchange || exchange->status) {
        connection_close(connection, exchange);
        return;
    }
    connection->keep_alive = false;
    exchange->holders++;
    http_reply_problem(exchange, &(struct http_problem){.status = status,
                                                        .code = code,
                                                        .detail = detail,
                                                        .retry_after = status == 503});
    exchange->gone = true;
    if (connection->departed)
        exchange->holders--;
    else
        connection->departed = exchange;
    channel_kick(&connection->channel);
}

/* For a head that no handler will see. */
static void refuse_head(struct http_connection *connection, int status, const char *code,
                        const char *detail)
{
    struct http_exchange *exchange = connection->exchange;
    if (!exchange)
        exchange = exchange_create(connection);
    refuse(connection, status, code, detail);
    http_release(exchange);
}

static const char *malformed(struct http_connection *connection, struct arena *arena)
{
    return arena_format(arena, "The request is not valid HTTP: %s.", connection->parser.error);
}

static void begin_exchange(struct http_connection *connection, struct slice *input)
{
    struct http_exchange *exchange = exchange_create(connection);
    struct parser *parser = &connection->parser;
    if (!parser_head(parser, PARSER_REQUEST, input, &exchange->request, &exchange->arena)) {
        exchange->request = (struct http_message){0};
        refuse_head(connection, 400, "bad_request", malformed(connection, &exchange->arena));
        return;
    }
    exchange->length = parser->length;
    exchange->wants_websocket = parser->websocket && slice_is(exchange->request.method, "GET");
    connection->asked_for_head = slice_is(exchange->request.method, "HEAD");
    connection->keep_alive = parser->keep_alive;
    connection->state = CONNECTION_BODY;
    connection->flowing = false;
    expect_within(connection, FOREVER);
    if (connection->over_limit)
        refuse_head(connection, 503, "too_many_connections",
                    "The server has as many connections as it can take. Try again shortly.");
    else
        connection->server->options.on_request(exchange);
}

/* Each step returns whether there may be more to do. */

static bool read_head(struct http_connection *connection, struct slice *input)
{
    const struct http_server *server = connection->server;
    if (channel_queued(&connection->channel)) {
        connection->channel.paused = true;
        return false;
    }
    while (input->size && (input->data[0] == '\r' || input->data[0] == '\n'))
        *input = slice_from(*input, 1);

    enum parser_scan found = parser_scan(&connection->parser, *input, (size_t)server->head_size);
    if (found == PARSER_WHOLE) {
        begin_exchange(connection, input);
    } else if (found == PARSER_TOO_LARGE) {
        struct arena *arena = &exchange_create(connection)->arena;
        refuse_head(connection, connection->parser.lines ? 431 : 414, "headers_too_large",
                    arena_format(arena,
                                 "A request may have %d headers, and %s with its first line.",
                                 PARSER_MOST_HEADERS, size_words(server->head_size).text));
    } else if (found == PARSER_INVALID) {
        struct arena *arena = &exchange_create(connection)->arena;
        refuse_head(connection, 400, "bad_request", malformed(connection, arena));
    } else if (connection->channel.ended) {
        connection_close(connection, false);
    } else if (input->size && connection->state == CONNECTION_IDLE) {
        connection->state = CONNECTION_HEAD;
        expect_within(connection, server->client_timeout);
    }
    return found != PARSER_PARTIAL;
}

/* Refuses a body that is, or is going to be, more than can be held. */
static bool has_room(struct http_connection *connection, size_t more)
{
    struct http_exchange *exchange = connection->exchange;
    int64_t held = (int64_t)exchange->gathered.size;
    int64_t size = MAXIMUM(exchange->length, held + (int64_t)more);
    if (size > exchange->body_limit) {
        refuse(connection, 413, "body_too_large",
               arena_format(&exchange->arena, "The body of this request may be at most %s.",
                            size_words(exchange->body_limit).text));
        return false;
    }
    if ((held ? (int64_t)more : size) > budget_spare(exchange->account.budget)) {
        refuse(connection, 503, "overloaded",
               "The server has no memory to spare for this request, which was not carried out. "
               "Try again shortly.");
        return false;
    }
    return true;
}

static void note_progress(struct http_connection *connection, size_t size, bool streamed)
{
    connection->progress += size;
    if (connection->read_due != FOREVER && connection->progress < (streamed ? 1 : LEAST_PROGRESS))
        return;
    connection->progress = 0;
    expect_within(connection, connection->server->client_timeout);
}

static bool read_body(struct http_connection *connection, struct slice *input)
{
    struct http_exchange *exchange = connection->exchange;
    struct parser *parser = &connection->parser;
    bool gathers = exchange && exchange->on_body;
    struct slice piece;
    if (!parser_body(parser, input, &piece)) {
        refuse(connection, 400, "bad_request",
               exchange ? malformed(connection, &exchange->arena) : "");
        return true;
    }
    if (!parser->complete && connection->channel.ended) {
        connection_close(connection, false);
        return false;
    }
    if (gathers && !has_room(connection, piece.size))
        return true;

    bool last = parser->complete;
    if (last && exchange) {
        connection->state = CONNECTION_WAITING;
        expect_within(connection, FOREVER);
    } else if (last) {
        connection->state = CONNECTION_IDLE;
        rest(connection);
    } else {
        note_progress(connection, piece.size, exchange && !gathers);
        if (parser->awaits_continue && exchange)
            http_reply_interim(exchange, &(struct http_message){.status = 100});
    }
    parser->awaits_continue = false;

    if (gathers)
        exchange_gather(exchange, piece, last);
    else if (exchange && exchange->relay)
        exchange->relay->on_piece(exchange->relay, piece, last);
    return last;
}

static bool read_tunnel(struct http_connection *connection, struct slice *input)
{
    struct http_relay *relay = connection->exchange->relay;
    struct slice piece = *input;
    *input = slice_from(piece, piece.size);
    if (connection->channel.ended)
        connection->state = CONNECTION_WAITING;
    if (relay)
        relay->on_piece(relay, piece, connection->channel.ended);
    return false;
}

static bool linger(struct http_connection *connection, struct slice *input)
{
    struct channel *channel = &connection->channel;
    if (channel_queued(channel)) {
        *input = slice_from(*input, input->size);
    } else if (channel->ended) {
        connection_close(connection, false);
    } else if (input->size) {
        *input = slice_from(*input, input->size);
        if (channel_now(channel) - connection->idle_since < connection->server->client_timeout)
            expect_within(connection, LINGER_TIME);
    }
    return false;
}

static bool step(struct http_connection *connection, struct slice *input)
{
    connection->channel.paused = false;
    switch (connection->state) {
    case CONNECTION_IDLE:
    case CONNECTION_HEAD:
        return read_head(connection, input);
    case CONNECTION_BODY:
        if (connection->flowing)
            return read_body(connection, input);
        break;
    case CONNECTION_TUNNEL:
        if (connection->flowing)
            return read_tunnel(connection, input);
        break;
    case CONNECTION_WAITING:
        break;
    case CONNECTION_LINGERING:
        return linger(connection, input);
    }
    connection->channel.paused = true;
    return false;
}

static void on_input(struct channel *channel, struct slice *input)
{
    struct http_connection *connection = connection_of(channel);
    if (channel->failure)
        connection_close(connection, false);
    do {
        tell_departed(connection);
    } while (!channel->closing && step(connection, input));

    struct http_exchange *exchange = connection->exchange;
    if (!exchange || !channel->ended || exchange->hung_up)
        return;
    exchange->hung_up = true;
    /* A client that only closes its sending side does so at once. This one has left. */
    if (exchange->status >= 200 && connection->parser.complete && !channel->leftover.size)
        connection_close(connection, false);
}

void connection_set_flowing(struct http_connection *connection, bool flowing)
{
    if (flowing == connection->flowing)
        return;
    connection->flowing = flowing;
    if (flowing)
        channel_kick(&connection->channel);
    else
        expect_within(connection, FOREVER);
}

static void on_drained(struct channel *channel)
{
    struct http_connection *connection = connection_of(channel);
    struct http_exchange *exchange = connection->exchange;
    charge_unsent(connection, 0);
    if (exchange && exchange->relay) {
        exchange->relay->on_writable(exchange->relay);
    } else if (connection->state == CONNECTION_IDLE || connection->state == CONNECTION_LINGERING) {
        rest(connection);
        channel_kick(channel);
    }
}

static void on_timeout(struct channel *channel)
{
    struct http_connection *connection = connection_of(channel);
    struct http_exchange *exchange = connection->exchange;
    const char *too_slow = "The request took too long to arrive, and was not carried out.";
    if (channel->stalled) {
        connection_close(connection, true);
    } else if (exchange && connection->alarm_due <= channel_now(channel)) {
        connection->alarm_due = FOREVER;
        connection_schedule(connection);
        if (exchange->on_alarm && !exchange->status)
            exchange->on_alarm(exchange);
    } else if (connection->state == CONNECTION_HEAD) {
        refuse_head(connection, 408, "request_timeout", too_slow);
    } else {
        refuse(connection, 408, "request_timeout", too_slow);
    }
}

static void on_closed(struct channel *channel)
{
    struct http_connection *connection = connection_of(channel);
    tell_departed(connection);
    if (connection->exchange)
        detach(connection);
    tell_departed(connection);
    charge_unsent(connection, 0);
    server_forget(connection->server, connection);
    free(connection);
}

void connection_drain(struct http_connection *connection)
{
    if (connection->state != CONNECTION_IDLE || channel_queued(&connection->channel))
        return;
    connection->read_due = connection->idle_since + DRAIN_GRACE;
    connection_schedule(connection);
}

static void name_peer(const struct sockaddr_storage *peer, char text[INET6_ADDRSTRLEN])
{
    const struct in6_addr *six = &((const struct sockaddr_in6 *)peer)->sin6_addr;
    if (peer->ss_family == AF_INET)
        uv_ip4_name((const struct sockaddr_in *)peer, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(six))
        uv_inet_ntop(AF_INET, six->s6_addr + 12, text, INET6_ADDRSTRLEN);
    else
        uv_inet_ntop(AF_INET6, six, text, INET6_ADDRSTRLEN);
}

struct http_connection *connection_open(struct http_server *server, int descriptor,
                                        const struct sockaddr_storage *peer, bool over_limit)
{
    static const struct channel_events events = {on_input, on_drained, on_timeout, on_closed};
    struct http_connection *connection = must(calloc(1, sizeof *connection));
    struct channel *channel = &connection->channel;
    struct tls *tls = server->options.tls;
    connection->server = server;
    connection->alarm_due = FOREVER;
    name_peer(peer, connection->peer);
    channel_init(channel, server->listener.loop, &events, tls ? tls_begin(tls, NULL) : NULL);
    channel->stall_timeout = server->client_timeout;
    channel_adopt(channel, descriptor);
    connection->idle_since = channel_now(channel);
    connection->over_limit = over_limit;
    expect_within(connection, over_limit ? REFUSAL_TIME : server->client_timeout);
    return connection;
}
