#include "gateway/identity.h"

#include "base/random.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MOST_SIBLINGS = 16 };

bool identity_check_upstream(struct store *store, const struct policy *policy, struct error *error)
{
    if (policy->settings.store || policy->settings.space)
        return true;
    const struct url *url = &policy->routes[policy->route_count - 1].upstream;
    struct arena memory = {0};
    const char *path = slice_is(url->target, "/") ? "" : url->target.data;
    struct slice upstream = slice_of(arena_format(&memory, "%s%s", url_origin(url, &memory), path));
    struct digest slot = row_slot(SLICE("note"), SLICE("upstream"));
    struct row_op op = {ROW_INSERT, row_note(slot, upstream, random_seed()), .arena = &memory};
    bool fits = store_apply(store, &op, error);
    const struct row *note = fits && op.result == ROW_FOUND ? row_op_own(&op) : NULL;
    if (note && !slice_equal(note->body, op.row.body))
        fits = error_set(error,
                         "the default store %s holds the keys of %.*s, not of %.*s.\nFor another "
                         "API, pass --store PATH or --namespace NAME. If the same API has moved, "
                         "pass --namespace " PROXY_NAMESPACE " to keep its keys.",
                         store_name(store), SLICE_ARGS(note->body), SLICE_ARGS(op.row.body));
    arena_free(&memory);
    return fits;
}

struct digest identity_badge(struct store *store, const char *location, const struct policy *policy,
                             int port)
{
    char *path = store_is_remote(store) ? NULL : realpath(location, NULL);
    struct hash hash;
    hash_begin(&hash);
    hash_field(&hash, slice_of(path ? path : store_name(store)));
    hash_field(&hash, policy->space);
    hash_field(&hash, policy->listen.host);
    hash_integer(&hash, (uint64_t)port);
    free(path);
    return hash_end(&hash);
}

/* A badge is a name in Linux's abstract socket namespace. Like the port, it belongs to the network
 * namespace and goes with the process. Nothing listens on it. */
static int take_seat(const struct digest *badge, int seat)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = "\0idem "};
    memcpy(name.sun_path + sizeof "idem ", badge->bytes, sizeof badge->bytes);
    name.sun_path[sizeof name.sun_path - 1] = (char)seat;
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)&name, sizeof name) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

bool identity_has_sibling(const struct digest *badge)
{
    for (int seat = 0; seat < MOST_SIBLINGS; seat++) {
        int descriptor = take_seat(badge, seat);
        if (descriptor < 0)
            return errno == EADDRINUSE;
        close(descriptor);
    }
    return false;
}

int identity_wear(const struct digest *badge)
{
    int descriptor = -1;
    for (int seat = 0; seat < MOST_SIBLINGS && descriptor < 0; seat++)
        descriptor = take_seat(badge, seat);
    return descriptor;
}
