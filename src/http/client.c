/* The pool of connections to one origin.
 *
 * A call takes the connection that was used last, or dials: look the name up, then try each of its
 * addresses in turn. A connection returns only if both messages were whole and nothing followed.
 *
 * The danger is a server that closes an idle connection just as a request is written to it, since
 * nobody can then tell whether the request ran. So a connection is dropped well before the timeout
 * that the server announced, and a request that cannot be repeated takes only a warm one. */
#include "base/clock.h"
#include "http/upstream.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    DEFAULT_CONNECT_TIMEOUT = 10 * SECOND,
    LONGEST_IDLE = 30 * SECOND,
    WARM_TIME = SECOND, /* gunicorn closes after 2 seconds without saying so */
    ADDRESS_LIFE = 30 * SECOND,
    MOST_ADDRESSES = 8,
};

struct http_client {
    struct arena arena;
    struct http_client_options options;
    struct slice prefix;
    struct tls *own_tls;
    uv_loop_t *loop;
    struct upstream *idle; /* the newest first */
    size_t holders;        /* the owner, each connection, and the look-up */
    bool closed;

    struct sockaddr_in6 addresses[MOST_ADDRESSES]; /* an IPv4 address fits too */
    size_t address_count;
    size_t last_good;
    int64_t addresses_due;
    uv_getaddrinfo_t look_up; /* one serves all who wait; its `data` is set while it runs */
    struct upstream *awaiting;
};

static void dial(struct http_call *call, const struct upstream *failed);

struct http_client *http_client_open(uv_loop_t *loop, const struct http_client_options *options)
{
    struct http_client *client = must(malloc(sizeof *client));
    *client = (struct http_client){.options = *options, .loop = loop, .holders = 1};
    struct url *url = &client->options.url;
    url->host = arena_copy(&client->arena, url->host);
    url->authority = arena_copy(&client->arena, url->authority);
    url->target = arena_copy(&client->arena, url->target);
    client->prefix = slice_first(url->target, slice_find(url->target, '?'));
    client->prefix.size -= slice_ends_with(client->prefix, "/");
    if (!options->connect_timeout)
        client->options.connect_timeout = DEFAULT_CONNECT_TIMEOUT;
    if (url->secure && !options->tls) {
        struct error never;
        client->options.tls = client->own_tls = must(tls_for_client(NULL, &never));
    }
    return client;
}

const struct http_client_options *http_client_options(const struct http_client *client)
{
    return &client->options;
}

struct slice client_prefix(const struct http_client *client)
{
    return client->prefix;
}

static void let_go(struct http_client *client)
{
    if (--client->holders)
        return;
    tls_free(client->own_tls);
    arena_free(&client->arena);
    free(client);
}

static void discard(struct upstream *upstream, bool reset)
{
    if (upstream->state == UPSTREAM_IDLE)
        DL_DELETE2(upstream->client->idle, upstream, previous, next);
    else if (upstream->awaits_addresses)
        DL_DELETE2(upstream->client->awaiting, upstream, previous, next);
    channel_close(&upstream->channel, reset);
}

void http_client_close(struct http_client *client)
{
    if (!client)
        return;
    client->closed = true;
    while (client->idle)
        discard(client->idle, false);
    let_go(client);
}

void client_take_back(struct upstream *upstream, bool reusable)
{
    struct http_client *client = upstream->client;
    struct channel *channel = &upstream->channel;
    bool abandoned = upstream->call->failure != HTTP_OK;
    upstream->call->upstream = NULL;
    upstream->call = NULL;
    if (!reusable || client->closed) {
        /* A reset also drops what the kernel has yet to send of an abandoned request. */
        discard(upstream, abandoned);
        return;
    }
    int64_t announced =
        MINIMUM(upstream->parser.keep_alive_timeout, LONGEST_IDLE / SECOND) * SECOND;
    upstream->idle_limit = announced ? MAXIMUM(announced - SECOND, announced / 2) : LONGEST_IDLE;
    if (!upstream->idle_since)
        upstream->idle_since = clock_steady();
    upstream->state = UPSTREAM_IDLE;
    upstream->reused = true;
    DL_PREPEND2(client->idle, upstream, previous, next);
    channel->paused = false;
    channel_set_referenced(channel, false);
    channel_set_deadline(channel, channel_now(channel) + upstream->idle_limit);
}

static void attach(struct upstream *upstream, struct http_call *call)
{
    upstream->call = call;
    call->upstream = upstream;
    upstream->idle_since = 0;
    upstream->call_due = call->deadline
                             ? channel_now(&upstream->channel) + call->deadline - clock_steady()
                             : FOREVER;
}

static bool suits(const struct upstream *upstream, const struct http_call *call)
{
    int64_t idle = clock_steady() - upstream->idle_since;
    return idle < upstream->idle_limit && (idle <= WARM_TIME || call_can_be_repeated(call)) &&
           (!call->once || channel_is_quiet(&upstream->channel));
}

void client_assign(struct http_call *call, bool may_reuse)
{
    struct http_client *client = call->client;
    struct upstream *upstream = may_reuse && !call->on_connected ? client->idle : NULL;
    if (upstream && suits(upstream, call)) {
        DL_DELETE2(client->idle, upstream, previous, next);
        channel_set_referenced(&upstream->channel, true);
        attach(upstream, call);
        call_ready(upstream);
        return;
    }
    if (upstream)
        discard(upstream, false);
    dial(call, NULL);
}

static struct upstream *upstream_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct upstream, channel);
}

static void cannot_connect(struct upstream *upstream, const char *cause)
{
    struct http_client *client = upstream->client;
    struct http_call *call = upstream->call;
    /* A bad certificate at one address says more than a closed port at the next. */
    if (upstream->channel.connected)
        upstream->refusal = cause;
    if (!upstream->awaits_addresses && upstream->tries + 1 < client->address_count &&
        channel_now(&upstream->channel) < upstream->call_due) {
        dial(call, upstream);
        upstream->call = NULL;
        discard(upstream, false);
        return;
    }
    client->addresses_due = 0;
    call_fail(upstream, HTTP_UNREACHABLE,
              arena_format(call->arena, "cannot connect to %s: %s",
                           client->options.url.authority.data,
                           upstream->refusal ? upstream->refusal : cause));
}

static void on_input(struct channel *channel, struct slice *input)
{
    struct upstream *upstream = upstream_of(channel);
    if (upstream->state == UPSTREAM_IDLE) {
        if (input->size || channel->ended || channel->failure)
            discard(upstream, false);
    } else if (upstream->state != UPSTREAM_CONNECTING) {
        call_input(upstream, input);
    } else if (channel->ended || channel->failure) {
        cannot_connect(upstream, channel->failure ? channel->failure : "closed by the server");
    } else if (channel->ready && input->size) {
        cannot_connect(upstream, "the server spoke before it was asked");
    } else if (channel->ready) {
        upstream->client->last_good = upstream->address;
        call_ready(upstream);
    }
}

static void on_drained(struct channel *channel)
{
    struct upstream *upstream = upstream_of(channel);
    if (upstream->call && upstream->state != UPSTREAM_CONNECTING)
        call_drained(upstream);
}

static void on_timeout(struct channel *channel)
{
    struct upstream *upstream = upstream_of(channel);
    if (upstream->state == UPSTREAM_IDLE)
        discard(upstream, false);
    else if (upstream->state == UPSTREAM_CONNECTING && channel_now(channel) < upstream->call_due)
        cannot_connect(upstream, "timed out");
    else
        call_timed_out(upstream);
}

static void on_closed(struct channel *channel)
{
    struct upstream *upstream = upstream_of(channel);
    let_go(upstream->client);
    free(upstream);
}

static void allow(struct upstream *upstream, int64_t time)
{
    channel_set_deadline(&upstream->channel,
                         MINIMUM(channel_now(&upstream->channel) + time, upstream->call_due));
}

static struct url name_address(const struct sockaddr_in6 *address, char host[INET6_ADDRSTRLEN])
{
    uv_ip_name((const struct sockaddr *)address, host, INET6_ADDRSTRLEN);
    return (struct url){.host = slice_of(host), .port = ntohs(address->sin6_port)};
}

static bool leads_back(const struct sockaddr_in6 *address, const struct sockaddr_in6 *listener)
{
    char hosts[2][INET6_ADDRSTRLEN] = {"", ""};
    struct url target = name_address(address, hosts[0]), own = name_address(listener, hosts[1]);
    return url_leads_back(&target, &own);
}

static void connect_to_address(struct upstream *upstream)
{
    struct http_client *client = upstream->client;
    CHECK(client->address_count);
    upstream->address %= client->address_count;
    /* A silent address must leave time for the others. */
    allow(upstream, client->options.connect_timeout / (int64_t)MINIMUM(client->address_count, 3));
    const struct sockaddr_in6 *address = &client->addresses[upstream->address];
    const struct http_exchange *behind = upstream->call->behind;
    if (behind && leads_back(address, &behind->listener))
        channel_fail(&upstream->channel,
                     upstream->refusal =
                         "that is idem's own address; change --listen or --upstream");
    else
        channel_connect(&upstream->channel, (const struct sockaddr *)address);
}

static void remember(struct http_client *client, const struct addrinfo *found)
{
    client->address_count = 0;
    for (; found && client->address_count < MOST_ADDRESSES; found = found->ai_next) {
        struct sockaddr_in6 *address = &client->addresses[client->address_count++];
        memcpy(address, found->ai_addr, MINIMUM(found->ai_addrlen, sizeof *address));
        /* Both families keep the port at the same place. */
        address->sin6_port = htons((uint16_t)client->options.url.port);
    }
    client->addresses_due =
        client->address_count ? (int64_t)uv_now(client->loop) + ADDRESS_LIFE : 0;
}

/* A failure forgets the old addresses, which may be another machine's by now. */
static void on_looked_up(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    struct http_client *client = request->data;
    request->data = NULL;
    remember(client, found);
    uv_freeaddrinfo(found);
    while (client->awaiting) {
        struct upstream *upstream = client->awaiting;
        DL_DELETE2(client->awaiting, upstream, previous, next);
        upstream->awaits_addresses = false;
        if (status == 0)
            connect_to_address(upstream);
        else
            channel_fail(&upstream->channel, uv_strerror(status));
    }
    let_go(client);
}

static void await_addresses(struct upstream *upstream)
{
    struct http_client *client = upstream->client;
    upstream->awaits_addresses = true;
    DL_APPEND2(client->awaiting, upstream, previous, next);
    allow(upstream, client->options.connect_timeout);
    if (client->look_up.data)
        return;
    client->look_up.data = client;
    client->holders++;
    int result =
        uv_getaddrinfo(client->loop, &client->look_up, on_looked_up, client->options.url.host.data,
                       NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM});
    if (result < 0)
        on_looked_up(&client->look_up, result, NULL);
}

static void find_address(struct upstream *upstream)
{
    struct http_client *client = upstream->client;
    const char *host = client->options.url.host.data;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    struct addrinfo *found = NULL;
    if (upstream->tries || (int64_t)uv_now(client->loop) < client->addresses_due) {
        connect_to_address(upstream);
    } else if (getaddrinfo(host, NULL, &hints, &found) == 0) {
        remember(client, found);
        freeaddrinfo(found);
        connect_to_address(upstream);
    } else {
        await_addresses(upstream);
    }
}

/* `failed` is the try at the address before, or NULL. */
static void dial(struct http_call *call, const struct upstream *failed)
{
    static const struct channel_events events = {on_input, on_drained, on_timeout, on_closed};
    struct http_client *client = call->client;
    const struct url *url = &client->options.url;
    struct upstream *upstream = must(calloc(1, sizeof *upstream));
    upstream->client = client;
    upstream->address = failed ? failed->address + 1 : client->last_good;
    upstream->tries = failed ? failed->tries + 1 : 0;
    upstream->refusal = failed ? failed->refusal : NULL;
    client->holders++;
    channel_init(&upstream->channel, client->loop, &events,
                 url->secure ? tls_begin(client->options.tls, url->host.data) : NULL);
    attach(upstream, call);
    find_address(upstream);
}
