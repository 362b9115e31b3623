#include "http/exchange.h"

#include "http/connection.h"
#include "http/head.h"

/* After an early answer, skipping this much body is cheaper than a new connection. */
enum { LARGEST_SKIPPED_BODY = MIB };

struct http_exchange *exchange_create(struct http_connection *connection)
{
    const struct http_server_options *options = &connection->server->options;
    struct arena arena = {0};
    struct http_exchange *exchange = must(arena_try(&arena, sizeof *exchange));
    *exchange = (struct http_exchange){
        .secure = options->tls,
        .context = options->context,
        .started = uv_hrtime(),
        .connection = connection,
        .account.budget = &options->limits->memory,
        .holders = 2, /* the connection and the handler */
    };
    memcpy(&exchange->listener, &connection->server->address, sizeof exchange->listener);
    exchange->peer = arena_text(&arena, slice_of(connection->peer));
    exchange->arena = arena;
    connection->exchange = exchange;
    connection->asked_for_head = false;
    return exchange;
}

static void let_go(struct http_exchange *exchange)
{
    CHECK(exchange->holders > 0);
    if (--exchange->holders)
        return;
    account_close(&exchange->account);
    buffer_free(&exchange->gathered);
    arena_free(&exchange->arena);
}

void http_release(struct http_exchange *exchange)
{
    exchange->on_gone = exchange->on_body = exchange->on_alarm = NULL;
    exchange->relay = NULL;
    http_abort(exchange);
    let_go(exchange);
}

static void call_on_body(struct http_exchange *exchange)
{
    http_exchange_callback *on_body = exchange->on_body;
    exchange->on_body = NULL;
    on_body(exchange);
}

void exchange_depart(struct http_exchange *exchange)
{
    if (exchange->on_body) {
        exchange->gone = true;
        call_on_body(exchange);
    } else {
        if (exchange->relay)
            exchange->relay->on_gone(exchange->relay);
        if (exchange->gone && exchange->on_gone)
            exchange->on_gone(exchange);
    }
    let_go(exchange);
}

void http_abort(struct http_exchange *exchange)
{
    if (exchange->connection)
        connection_close(exchange->connection, false);
}

void exchange_gather(struct http_exchange *exchange, struct slice piece, bool last)
{
    struct buffer *gathered = &exchange->gathered;
    account_charge(&exchange->account, (int64_t)piece.size);
    if (!last || gathered->size)
        buffer_append(gathered, piece);
    if (!last)
        return;
    exchange->request.body = gathered->size ? slice_make(buffer_text(gathered), gathered->size)
                                            : arena_copy(&exchange->arena, piece);
    exchange->has_body = true;
    call_on_body(exchange);
}

void http_read_body(struct http_exchange *exchange, int64_t limit, http_exchange_callback *on_body)
{
    CHECK(!exchange->on_body && !exchange->has_body);
    exchange->body_limit = MINIMUM(limit, budget_limit(exchange->account.budget));
    exchange->on_body = on_body;
    if (exchange->connection) {
        connection_set_flowing(exchange->connection, true);
    } else {
        exchange->gone = true;
        call_on_body(exchange);
    }
}

void http_stream_body(struct http_exchange *exchange, bool flowing)
{
    if (exchange->connection)
        connection_set_flowing(exchange->connection, flowing);
}

void http_set_alarm(struct http_exchange *exchange, int64_t delay, http_exchange_callback *on_alarm)
{
    struct http_connection *connection = exchange->connection;
    exchange->on_alarm = on_alarm;
    if (!connection)
        return;
    connection->alarm_due = on_alarm ? channel_now(&connection->channel) + delay : FOREVER;
    connection_schedule(connection);
}

static bool can_begin(const struct http_exchange *exchange)
{
    return exchange->connection && !exchange->gone && !exchange->status;
}

static void write_headers(struct buffer *out, const struct http_message *head)
{
    head_write_status(out, head);
    for (size_t i = 0; i < head->header_count; i++) {
        if (!head_is_framing(head->headers[i].name))
            head_write_header(out, head->headers[i].name, head->headers[i].value);
    }
}

void http_reply_interim(struct http_exchange *exchange, const struct http_message *head)
{
    if (!can_begin(exchange) || exchange->connection->parser.is_version_1_0 ||
        http_reply_is_congested(exchange))
        return;
    struct channel *channel = &exchange->connection->channel;
    write_headers(&channel->output, head);
    channel_send(channel, SLICE("\r\n"), false, false);
}

static void write_framing(struct http_connection *connection, const struct http_message *head,
                          int64_t length)
{
    struct buffer *out = &connection->channel.output;
    connection->chunked = false;
    connection->bodiless = connection->asked_for_head || head->status == 204 || head->status == 304;
    if (head->status == 101 || head->status == 204)
        return;
    if (connection->bodiless) {
        int64_t stated = 0;
        if (slice_to_integer(http_header(head, "Content-Length"), &stated) && stated >= 0)
            head_write_length(out, stated);
        else if (length > 0)
            head_write_length(out, length);
    } else if (length < 0 && connection->parser.is_version_1_0) {
        connection->keep_alive = false;
    } else {
        connection->chunked = length < 0;
        head_write_length(out, length);
    }
}

static void write_persistence(struct http_connection *connection, int status)
{
    struct buffer *out = &connection->channel.output;
    const struct parser *parser = &connection->parser;
    bool can_skip_body = parser->complete || (!parser->awaits_continue && parser->length >= 0 &&
                                              parser->length <= LARGEST_SKIPPED_BODY);
    connection->keep_alive &= can_skip_body && !connection->server->draining && status != 101;
    if (status == 101)
        buffer_append(out, SLICE("Connection: upgrade\r\nUpgrade: websocket\r\n"));
    else if (!connection->keep_alive)
        buffer_append(out, SLICE("Connection: close\r\n"));
    else if (parser->is_version_1_0)
        buffer_append(out, SLICE("Connection: keep-alive\r\n"));
}

/* The hook edits a copy, since the response may be stored or shared. */
static struct http_message after_hook(struct http_exchange *exchange,
                                      const struct http_message *head)
{
    const struct http_server_options *options = &exchange->connection->server->options;
    struct http_message edited = *head;
    if (!options->on_response)
        return edited;
    size_t size = head->header_count * sizeof *head->headers;
    edited.headers =
        (struct http_header *)(void *)arena_text(&exchange->arena, slice_make(head->headers, size));
    edited.header_capacity = head->header_count;
    options->on_response(exchange, &edited);
    return edited;
}

bool http_reply_begin(struct http_exchange *exchange, const struct http_message *head,
                      int64_t length)
{
    if (!can_begin(exchange))
        return false;
    struct http_connection *connection = exchange->connection;
    struct buffer *out = &connection->channel.output;
    exchange->status = head->status;
    struct http_message edited = after_hook(exchange, head);
    write_headers(out, &edited);
    if (!http_header_find(&edited, "Date"))
        head_write_date(out);
    write_framing(connection, &edited, length);
    write_persistence(connection, head->status);
    buffer_append(out, SLICE("\r\n"));
    if (head->status == 101) {
        connection->state = CONNECTION_TUNNEL;
        connection->flowing = false;
    }
    return true;
}

void http_reply_write(struct http_exchange *exchange, struct slice piece, bool last)
{
    struct http_connection *connection = exchange->connection;
    if (!connection || exchange->gone)
        return;
    CHECK(exchange->status);
    if (connection->bodiless)
        piece.size = 0;
    exchange->bytes_sent += (int64_t)piece.size;
    channel_send(&connection->channel, piece, connection->chunked, last);
    if (last) {
        exchange->finished = true;
        connection_finish(connection);
    } else {
        connection_charge_backlog(connection);
    }
}

bool http_reply_is_congested(const struct http_exchange *exchange)
{
    return exchange->connection && !exchange->gone &&
           channel_queued(&exchange->connection->channel);
}

void http_reply(struct http_exchange *exchange, const struct http_message *response)
{
    if (http_reply_begin(exchange, response, (int64_t)response->body.size))
        http_reply_write(exchange, response->body, true);
}

void http_reply_with(struct http_exchange *exchange, int status, const char *content_type,
                     struct slice body)
{
    struct http_header type = {SLICE("Content-Type"), slice_of(content_type)};
    http_reply(exchange, &(struct http_message){.status = status,
                                                .headers = &type,
                                                .header_count = content_type != NULL,
                                                .body = body});
}

void http_reply_problem(struct http_exchange *exchange, const struct http_problem *problem)
{
    if (!can_begin(exchange))
        return;
    exchange->code = problem->code;
    struct http_message response = http_problem_response(problem, &exchange->arena);
    http_reply(exchange, &response);
}
