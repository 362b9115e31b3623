/* http and https URLs, and addresses to listen on. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The slices are terminated. */
struct url {
    bool secure;
    struct slice host; /* in lower case; an IPv6 address has no brackets */
    int port;
    struct slice authority; /* as in a Host header: "[::1]:3000", or "example.com" for 80 or 443 */
    struct slice target;    /* "/path?query", at least "/", without the fragment */
};

/* Refuses a URL with a password, and does not repeat it in the error. */
bool url_parse(struct slice text, struct url *url, struct arena *arena, struct error *error);

/* "127.0.0.1:8080", "[::1]:0", "localhost:8080", or "8080" and ":8080", which mean loopback. */
bool url_parse_address(struct slice text, struct url *url, struct arena *arena,
                       struct error *error);

/* "http://127.0.0.1:3000" */
char *url_origin(const struct url *url, struct arena *arena);
bool url_same_origin(const struct url *a, const struct url *b);
/* "localhost", 127.0.0.0/8 and ::1. No name is looked up. */
bool url_is_loopback(const struct url *url);
/* Whether a connection to `target` would come back to `listener`. No name is looked up. */
bool url_leads_back(const struct url *target, const struct url *listener);
