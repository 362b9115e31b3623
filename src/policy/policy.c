#include "policy/policy.h"

bool policy_is_preflight(const struct http_message *request)
{
    return slice_is(request->method, "OPTIONS") &&
           http_header_find(request, "Access-Control-Request-Method");
}

static size_t first_match(const struct policy *policy, struct slice method, struct slice path)
{
    size_t index = 0;
    while (index + 1 < policy->route_count &&
           !pattern_matches(&policy->routes[index].pattern, method, path))
        index++;
    return index;
}

const struct route *policy_route(const struct policy *policy, const struct http_message *request,
                                 struct arena *arena)
{
    if (policy->route_count == 1)
        return policy->routes;
    struct slice method = policy_is_preflight(request)
                              ? http_header(request, "Access-Control-Request-Method")
                              : request->method;
    struct slice path = http_path(request);
    size_t index = first_match(policy, method, path_normalise(path, PATH_FOLD_CASE, arena));
    /* Servers disagree on whether %2F and \ separate segments, so a rule covers both readings. */
    if (slice_find(path, '%') < path.size || slice_find(path, '\\') < path.size) {
        size_t other = first_match(policy, method,
                                   path_normalise(path, PATH_FOLD_CASE | PATH_DECODE_SLASH, arena));
        index = MINIMUM(index, other);
    }
    return &policy->routes[index];
}

bool route_overlooks(const struct route *route, uint64_t caller_rule)
{
    for (size_t i = 0; i < route->former_count; i++)
        if (route->former_callers[i].id == caller_rule)
            return false;
    return route->source != KEY_FROM_CLIENT && route->caller.id != caller_rule;
}

bool policy_natural_rules(const struct policy *policy, struct digest *digest)
{
    bool any = false;
    struct hash hash;
    hash_begin(&hash);
    for (size_t i = 0; i < policy->route_count; i++) {
        const struct route *route = &policy->routes[i];
        bool natural = route->source != KEY_FROM_CLIENT;
        any |= natural;
        hash_field(&hash, route->match);
        hash_integer(&hash, natural ? route->caller.id : 0);
        hash_integer(&hash, route->former_count);
        for (size_t j = 0; j < route->former_count; j++)
            hash_integer(&hash, route->former_callers[j].id);
    }
    *digest = hash_end(&hash);
    return any;
}

static bool differs(const struct option *option, const struct proxy_settings *a,
                    const struct proxy_settings *b)
{
    const void *left = (const char *)a + option->offset, *right = (const char *)b + option->offset;
    if (option->kind == OPTION_TEXT)
        return !slice_equal(slice_of(*(const char *const *)left),
                            slice_of(*(const char *const *)right));
    return *(const int64_t *)left != *(const int64_t *)right;
}

const char *policy_needs_restart(const struct policy *old, const struct policy *fresh)
{
    static const char *const fixed[] = {"listen",         "admin",           "store",
                                        "namespace",      "workers",         "max-store-size",
                                        "client-timeout", "max-connections", "max-buffered"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (differs(option_find(proxy_options, slice_of(fixed[i])), &old->settings,
                    &fresh->settings))
            return fixed[i];
    return !old->settings.tls_cert != !fresh->settings.tls_cert ? "tls-cert" : NULL;
}
