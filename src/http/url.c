#include "http/url.h"

#include <arpa/inet.h>

static bool is_name_character(char c)
{
    return ascii_is_digit(c) || (c >= 'a' && c <= 'z') || c == '-' || c == '.' || c == '_';
}

static bool is_host(const char *host, bool bracketed)
{
    struct in6_addr address;
    if (bracketed)
        return inet_pton(AF_INET6, host, &address) == 1;
    size_t size = 0;
    while (is_name_character(host[size]))
        size++;
    return size > 0 && size <= 253 && !host[size];
}

/* `usual_port` is -1 where a port must be given. */
static bool parse_authority(struct slice text, int usual_port, struct url *url, struct arena *arena,
                            struct error *error)
{
    bool bracketed = slice_starts_with(text, "[");
    size_t end = slice_find(text, bracketed ? ']' : ':');
    struct slice name = slice_from(slice_first(text, end), bracketed);
    struct slice port_text = slice_from(text, end + bracketed);

    char *host = arena_text(arena, name);
    for (char *c = host; *c; c++)
        *c = ascii_lower(*c);
    if (strlen(host) != name.size || !is_host(host, bracketed) || (bracketed && end == text.size))
        return error_set(error, "the host is not a name, an IPv4 address or an [IPv6] address");

    int64_t port = usual_port;
    if (port_text.size &&
        (port_text.data[0] != ':' || !slice_to_integer(slice_from(port_text, 1), &port)))
        port = -1;
    if (port < 0 || port > 65535)
        return error_set(error, "expected a port from 0 to 65535 after the host and a colon");

    url->host = slice_of(host);
    url->port = (int)port;
    const char *shown = bracketed ? arena_format(arena, "[%s]", host) : host;
    url->authority =
        slice_of(port == usual_port ? shown : arena_format(arena, "%s:%d", shown, url->port));
    return true;
}

bool url_parse(struct slice text, struct url *url, struct arena *arena, struct error *error)
{
    text = slice_trim(text);
    *url = (struct url){.secure = slice_starts_with_fold(text, "https://")};
    /* Whatever stands before an "@" may be a password. */
    const char *at = text.size ? memrchr(text.data, '@', text.size) : NULL;
    struct slice shown = at ? slice_from(text, (size_t)(at - text.data)) : text;
    if (!url->secure && !slice_starts_with_fold(text, "http://"))
        return error_set(error, "\"%.*s\" is not a URL: start it with http:// or https://",
                         SLICE_ARGS(shown));

    struct slice rest = slice_from(text, url->secure ? strlen("https://") : strlen("http://"));
    rest = slice_first(rest, slice_find(rest, '#'));
    size_t end = MINIMUM(slice_find(rest, '/'), slice_find(rest, '?'));
    if (slice_find(rest, '@') < end)
        return error_set(error, "a URL cannot hold a user name or password: send an Authorization "
                                "header instead");
    if (!parse_authority(slice_first(rest, end), url->secure ? 443 : 80, url, arena, error))
        return error_prefix(error, "\"%.*s\"", SLICE_ARGS(shown));

    struct slice target = slice_from(rest, end);
    url->target = slice_of(arena_format(arena, "%s%.*s", slice_starts_with(target, "/") ? "" : "/",
                                        SLICE_ARGS(target)));
    return true;
}

bool url_parse_address(struct slice text, struct url *url, struct arena *arena, struct error *error)
{
    *url = (struct url){.target = SLICE("/")};
    struct slice whole = slice_trim(text);
    struct slice port = slice_from(whole, slice_starts_with(whole, ":"));
    int64_t number = 0;
    if (slice_to_integer(port, &number))
        whole = slice_of(arena_format(arena, "127.0.0.1:%.*s", SLICE_ARGS(port)));
    return parse_authority(whole, -1, url, arena, error) ||
           error_prefix(error, "\"%.*s\" is not an address like 127.0.0.1:8080", SLICE_ARGS(text));
}

char *url_origin(const struct url *url, struct arena *arena)
{
    return arena_format(arena, "%s://%s", url->secure ? "https" : "http", url->authority.data);
}

bool url_same_origin(const struct url *a, const struct url *b)
{
    return a->secure == b->secure && a->port == b->port && slice_equal(a->host, b->host);
}

bool url_is_loopback(const struct url *url)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, url->host.data, &four) == 1)
        return ntohl(four.s_addr) >> 24 == 127;
    if (inet_pton(AF_INET6, url->host.data, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return slice_is(url->host, "localhost");
}

bool url_leads_back(const struct url *target, const struct url *listener)
{
    struct slice host = slice_is(target->host, "localhost") ? SLICE("127.0.0.1") : target->host;
    bool takes_all = slice_is(listener->host, "::") ||
                     (slice_is(listener->host, "0.0.0.0") && slice_find(host, ':') == host.size);
    return target->port == listener->port &&
           (slice_equal(host, listener->host) || (takes_all && url_is_loopback(target)));
}
