#include "http/server.h"

#include "base/log.h"
#include "http/connection.h"
#include "http/url.h"

#include <inttypes.h>
#include <malloc.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

enum {
    DEFAULT_HEAD_SIZE = 64 * KIB,
    DEFAULT_CONNECTIONS = 20000,
    FEW_CONNECTIONS = 2500,
    DEFAULT_CLIENT_TIMEOUT = 30 * SECOND,
    DEFAULT_IDLE_TIMEOUT = 75 * SECOND,
    /* Past the limit, this many more are kept long enough to be told why they are refused. */
    REFUSED_CONNECTIONS = 32,
    RESERVED_DESCRIPTORS = 96,
    ACCEPTS_PER_TURN = 64,
    ACCEPT_PAUSE = 100,
    BACKLOG = 65535,
};

/* For servers that name none. Exchanges may outlive their server, so it cannot hold these. */
static struct http_limits default_limits;

void http_prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    /* By default each large body gets new pages, and faulting them in takes half of its time. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 32 * MIB);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Leaves a third of the descriptors for upstream connections, and some for stores and files. */
static int64_t most_connections(const struct http_limits *limits)
{
    struct rlimit limit;
    int64_t wanted = limits->connections ? limits->connections : DEFAULT_CONNECTIONS;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > INT32_MAX)
        return wanted;
    int64_t possible = ((int64_t)limit.rlim_cur - RESERVED_DESCRIPTORS) * 2 / 3;
    return MINIMUM(MAXIMUM(possible, 8), wanted);
}

static void admit(struct http_server *server, int descriptor, const struct sockaddr_storage *peer)
{
    struct http_limits *limits = server->options.limits;
    int64_t excess = ++limits->connections_now - server->most_connections;
    if (excess > REFUSED_CONNECTIONS) {
        limits->connections_now--;
        close(descriptor);
        return;
    }
    struct http_connection *connection = connection_open(server, descriptor, peer, excess > 0);
    DL_PREPEND2(server->connections, connection, previous, next);
}

static void on_acceptable(uv_poll_t *listener, int status, int events);

static void on_rested(uv_timer_t *timer)
{
    struct http_server *server = timer->data;
    uv_poll_start(&server->listener, UV_READABLE, on_acceptable);
}

static void accept_some(struct http_server *server, int count)
{
    while (count--) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int descriptor = accept4(server->descriptor, (struct sockaddr *)&peer, &size,
                                 SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0) {
            admit(server, descriptor, &peer);
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            /* Clients wait in the backlog until a descriptor is free. */
            uv_poll_stop(&server->listener);
            uv_timer_start(&server->rest, on_rested, ACCEPT_PAUSE, 0);
            return;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            return;
        }
    }
}

static void on_acceptable(uv_poll_t *listener, int status, int events)
{
    (void)status, (void)events;
    accept_some(listener->data, ACCEPTS_PER_TURN);
}

static void set_option(int descriptor, int level, int name, int value)
{
    setsockopt(descriptor, level, name, &value, sizeof value);
}

static socklen_t size_of(const struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

/* Returns the socket, or -1 with errno set. Fills in the port that was bound. */
static int open_listener(struct sockaddr_storage *address, bool join)
{
    enum { KEEPALIVE_SECONDS = 60 };
    int descriptor = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
    /* Accepted sockets inherit these. */
    set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    if (address->ss_family == AF_INET6)
        set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);

    /* Binding without SO_REUSEPORT fails on a port in use; setting it later lets others join. */
    socklen_t size = size_of(address);
    set_option(descriptor, SOL_SOCKET, SO_REUSEPORT, join);
    if (bind(descriptor, (struct sockaddr *)address, size) == 0) {
        set_option(descriptor, SOL_SOCKET, SO_REUSEPORT, 1);
        if (listen(descriptor, BACKLOG) == 0 &&
            getsockname(descriptor, (struct sockaddr *)address, &size) == 0)
            return descriptor;
    }
    int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

static in_port_t *port_of(struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET ? &((struct sockaddr_in *)address)->sin_port
                                         : &((struct sockaddr_in6 *)address)->sin6_port;
}

/* Where a name has both kinds of address, more clients reach the IPv4 one. */
static bool look_up(const struct url *url, struct sockaddr_storage *address, struct error *error)
{
    struct addrinfo *found = NULL;
    int result =
        getaddrinfo(url->host.data, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result != 0)
        return error_set(error, "cannot listen on %s: %s", url->authority.data,
                         gai_strerror(result));
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    *port_of(address) = htons((uint16_t)url->port);
    return true;
}

static bool find_address(const struct http_server_options *options,
                         struct sockaddr_storage *address, struct error *error)
{
    if (options->beside) {
        *address = options->beside->address;
        return true;
    }
    struct arena arena = {0};
    struct url url;
    bool found = url_parse_address(slice_of(options->listen), &url, &arena, error) &&
                 look_up(&url, address, error);
    arena_free(&arena);
    return found;
}

static void write_url(struct http_server *server)
{
    char host[INET6_ADDRSTRLEN] = "";
    bool six = server->address.ss_family == AF_INET6;
    uv_ip_name((const struct sockaddr *)&server->address, host, sizeof host);
    server->port = ntohs(*port_of(&server->address));
    snprintf(server->url, sizeof server->url, "%s://%s%s%s:%d",
             server->options.tls ? "https" : "http", six ? "[" : "", host, six ? "]" : "",
             server->port);
}

static void settle_limits(struct http_server *server)
{
    if (!server->options.limits)
        server->options.limits = &default_limits;
    const struct http_limits *limits = server->options.limits;
    server->most_connections = most_connections(limits);
    /* Nobody asked for the default, so a small cut in it is no news. */
    int64_t expected =
        limits->connections == DEFAULT_CONNECTIONS ? FEW_CONNECTIONS : limits->connections;
    if (server->most_connections < expected && !server->options.beside)
        log_say("the limit on open files leaves room for %" PRId64 " connections, not %" PRId64
                "; raise it with ulimit -n, or LimitNOFILE under systemd",
                server->most_connections, limits->connections);
    server->head_size = limits->head_size ? limits->head_size : DEFAULT_HEAD_SIZE;
    server->client_timeout =
        limits->client_timeout ? limits->client_timeout : DEFAULT_CLIENT_TIMEOUT;
    server->idle_timeout = limits->idle_timeout ? limits->idle_timeout : DEFAULT_IDLE_TIMEOUT;
}

struct http_server *http_server_start(uv_loop_t *loop, const struct http_server_options *options,
                                      struct error *error)
{
    struct sockaddr_storage address = {0};
    if (!find_address(options, &address, error))
        return NULL;
    bool join = options->beside || (options->share_port && *port_of(&address));
    int descriptor = open_listener(&address, join);
    if (descriptor < 0) {
        error_write(error, "cannot listen on %s: %s%s",
                    options->beside ? options->beside->url : options->listen, strerror(errno),
                    errno == EADDRINUSE ? "; stop what listens there, or choose another port" : "");
        return NULL;
    }

    struct http_server *server = must(malloc(sizeof *server));
    *server = (struct http_server){
        .options = *options, .descriptor = descriptor, .address = address, .open_handles = 2};
    int result = uv_poll_init(loop, &server->listener, descriptor);
    if (result < 0) {
        error_write(error, "cannot watch the listening socket: %s", uv_strerror(result));
        close(descriptor);
        free(server);
        return NULL;
    }
    settle_limits(server);
    write_url(server);
    uv_timer_init(loop, &server->rest);
    server->listener.data = server->rest.data = server;
    uv_poll_start(&server->listener, UV_READABLE, on_acceptable);
    return server;
}

const char *http_server_url(const struct http_server *server)
{
    return server->url;
}

int http_server_port(const struct http_server *server)
{
    return server->port;
}

/* Runs whenever a handle or a connection has gone. */
static void settle(struct http_server *server)
{
    if (server->connections || server->open_handles)
        return;
    void (*on_drained)(void *) = server->on_drained;
    server->on_drained = NULL;
    if (server->closing)
        free(server);
    else if (on_drained)
        on_drained(server->options.context);
}

void server_forget(struct http_server *server, struct http_connection *connection)
{
    DL_DELETE2(server->connections, connection, previous, next);
    server->options.limits->connections_now--;
    settle(server);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct http_server *server = handle->data;
    server->open_handles--;
    settle(server);
}

static void stop_accepting(struct http_server *server)
{
    if (server->descriptor < 0)
        return;
    uv_close((uv_handle_t *)&server->listener, on_handle_closed);
    uv_close((uv_handle_t *)&server->rest, on_handle_closed);
    close(server->descriptor);
    server->descriptor = -1;
}

void http_server_drain(struct http_server *server, void (*on_drained)(void *context))
{
    server->draining = true;
    server->on_drained = on_drained;
    /* Closing the socket would reset the connections that wait in its backlog. */
    if (server->descriptor >= 0)
        accept_some(server, BACKLOG);
    stop_accepting(server);
    for (struct http_connection *each = server->connections; each; each = each->next)
        connection_drain(each);
}

void http_server_close(struct http_server *server)
{
    server->closing = true;
    stop_accepting(server);
    for (struct http_connection *each = server->connections; each; each = each->next)
        connection_close(each, false);
    settle(server);
}
