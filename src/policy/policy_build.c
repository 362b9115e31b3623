/* From flags, variables and the file to a policy. */
#include "base/file.h"
#include "base/units.h"
#include "db/location.h"
#include "policy/builder.h"
#include "policy/cors.h"
#include "policy/jwt_keys.h"
#include "policy/outcome.h"
#include "json/yaml.h"

#include <stdlib.h>

enum { MOST_ROUTES = 1000, MOST_WORKERS = 256, SHORTEST_LEASE = 100 };

/* Where the settings came from, so that an error can point there. */
struct sources {
    struct builder builder;
    const struct json *root;
    uint64_t given;
};

static bool was_given(const struct sources *sources, const struct option *option)
{
    return sources->given >> (option - proxy_options) & 1;
}

static bool was_chosen(const struct sources *sources, const struct option *option)
{
    return was_given(sources, option) || document_get(sources->root, option->name);
}

static const struct json *member_in_force(const struct sources *sources, const char *name)
{
    return was_given(sources, option_find(proxy_options, slice_of(name)))
               ? NULL
               : document_get(sources->root, name);
}

static bool blame(const struct sources *sources, const char *name)
{
    const struct json *member = member_in_force(sources, name);
    return member ? document_blame(&sources->builder.document, member)
                  : error_prefix(sources->builder.document.error, "--%s", name);
}

/* A value that a flag overrides is still checked, so that the file is sound without the flag. */
static bool read_setting(struct sources *sources, const struct json *member,
                         const struct option *option)
{
    const struct document *document = &sources->builder.document;
    struct proxy_settings overridden = {0};
    struct proxy_settings *settings =
        was_given(sources, option) ? &overridden : &sources->builder.policy->settings;
    if (strcmp(option->name, "config") == 0 || strcmp(option->name, "check") == 0)
        return document_fail(document, member, "belongs on the command line, not in the file");
    if (!document_set(document, member, option, settings))
        return false;
    if (option->kind == OPTION_TEXT) {
        const char **text = (void *)((char *)settings + option->offset);
        if (strcmp(option->value, "FILE") == 0 ||
            (text == &settings->store && !strstr(*text, "://")))
            *text = document_path(document, *text);
    }
    return true;
}

static bool read_settings(struct sources *sources)
{
    if (!sources->root)
        return true;
    if (!document_check_keys(&sources->builder.document, sources->root, proxy_options,
                             "routes jwt"))
        return false;
    for (const struct json *member = sources->root->first; member; member = member->next) {
        const struct option *option = option_find(proxy_options, member->name);
        if (option && !read_setting(sources, member, option))
            return false;
    }
    return true;
}

static bool objection(const struct sources *sources, const char *name, const char *complaint)
{
    error_write(sources->builder.document.error, "%s", complaint);
    return blame(sources, name);
}

static bool check_settings(const struct sources *sources)
{
    struct policy *policy = sources->builder.policy;
    const struct proxy_settings *settings = &policy->settings;
    struct error *error = sources->builder.document.error;
    policy->space = slice_of(settings->space ? settings->space : PROXY_NAMESPACE);
    if (!policy->space.size)
        return objection(sources, "namespace", "is empty");
    if (!url_parse_address(slice_of(settings->listen), &policy->listen, &policy->arena, error))
        return blame(sources, "listen");
    if (settings->admin &&
        !url_parse_address(slice_of(settings->admin), &policy->admin, &policy->arena, error))
        return blame(sources, "admin");
    if (settings->admin && policy->admin.port && url_same_origin(&policy->admin, &policy->listen))
        return objection(sources, "admin", "needs a port of its own");
    if (settings->tls_cert && !settings->tls_key)
        return objection(sources, "tls-cert", "needs its private key in --tls-key");
    if (settings->tls_key && !settings->tls_cert)
        return objection(sources, "tls-key", "needs its certificate in --tls-cert");
    if (settings->workers > MOST_WORKERS)
        return objection(sources, "workers", "may be 256 at most");
    enum location_kind kind;
    if (settings->store && !location_classify(settings->store, &kind, error))
        return blame(sources, "store");
    if (settings->lease >= FOREVER)
        return objection(sources, "lease", "cannot be forever, or a crash would never show");
    if (settings->lease < SHORTEST_LEASE)
        return objection(sources, "lease", "must be at least 100ms, to leave time for renewing it");
    for (size_t i = 0; i < settings->cors_origins.count; i++)
        if (!cors_add_origins(policy, slice_of(settings->cors_origins.items[i]), error))
            return blame(sources, "cors-origins");
    return true;
}

static bool make_defaults(struct sources *sources)
{
    struct builder *builder = &sources->builder;
    const struct proxy_settings *settings = &builder->policy->settings;
    builder->deadline_chosen = was_chosen(sources, option_find(proxy_options, SLICE("deadline")));
    builder->timeout_chosen = was_chosen(sources, option_find(proxy_options, SLICE("timeout")));
    builder->defaults = (struct route){
        .pattern = {.open = true},
        .upstream_host = settings->upstream_host,
        .wait = settings->wait,
        .timeout = settings->timeout,
        .deadline = settings->deadline,
        .max_body = settings->max_body,
        .max_response = settings->max_response,
        .ttl = settings->ttl,
    };
    outcome_set_defaults(&builder->defaults);
    if (!builder_read_jwt(builder, document_get(sources->root, "jwt"), &builder->jwt))
        return false;
    if (!builder_set_caller(builder, &builder->defaults.caller, slice_of(settings->caller),
                            builder->jwt))
        return blame(sources, "caller");
    if (!settings->upstream)
        return error_set(builder->document.error,
                         "say which API to protect, as in --upstream http://127.0.0.1:3000%s",
                         settings->config ? ", or with upstream: at the top of the file" : "");
    return builder_set_upstream(builder, &builder->defaults, slice_of(settings->upstream)) ||
           blame(sources, "upstream");
}

static void warn_if_hidden(struct builder *builder, const struct json *entry,
                           const struct route *route)
{
    struct policy *policy = builder->policy;
    for (const struct route *earlier = policy->routes; earlier < route; earlier++) {
        if (!pattern_hides(&earlier->pattern, &route->pattern))
            continue;
        builder_warn(builder,
                     "%s:%u: this route never applies, because \"%s\" comes first; move it up",
                     builder->document.path, entry->line, earlier->name);
        return;
    }
}

static struct route *next_route(struct builder *builder)
{
    struct route *route = &builder->policy->routes[builder->policy->route_count];
    *route = builder->defaults;
    route->index = builder->policy->route_count++;
    return route;
}

static bool make_routes(struct builder *builder, const struct json *list)
{
    if (list && list->type != JSON_ARRAY && list->type != JSON_NULL)
        return document_fail(&builder->document, list,
                             "must be a list; start each route with \"- match:\"");
    size_t count = list ? list->count : 0;
    if (count > MOST_ROUTES)
        return document_fail(&builder->document, list, "there are more than %d", MOST_ROUTES);
    struct policy *policy = builder->policy;
    policy->routes = arena_array(&policy->arena, count + 1, sizeof *policy->routes);
    for (const struct json *entry = json_first(list); entry; entry = entry->next) {
        struct route *route = next_route(builder);
        if (!builder_read_route(builder, entry, route))
            return false;
        warn_if_hidden(builder, entry, route);
    }
    builder_finish_route(builder, NULL, next_route(builder));
    return true;
}

/* The last route is made from the settings alone. */
static bool check_limits(const struct sources *sources)
{
    const struct policy *policy = sources->builder.policy;
    const struct route *route = &policy->routes[policy->route_count - 1];
    for (const struct option *option = proxy_options; option->name; option++)
        if (was_chosen(sources, option) && !builder_check_limit(&sources->builder, route, option))
            return blame(sources, option->name);
    return true;
}

struct policy *policy_build_from(const struct proxy_settings *flags, uint64_t given,
                                 struct slice text, struct error *error)
{
    struct policy *policy = must(calloc(1, sizeof *policy));
    policy->settings = *flags;
    const char *path = flags->config ? flags->config : "config";
    const struct json *root = json_read_yaml(text, path, &policy->arena, error);
    struct sources sources = {
        .builder = {.policy = policy, .document = {path, &policy->arena, error}},
        .root = json_is(root, JSON_NULL) ? NULL : root,
        .given = given,
    };
    if (root && read_settings(&sources) && check_settings(&sources) && make_defaults(&sources) &&
        make_routes(&sources.builder, document_get(sources.root, "routes")) &&
        check_limits(&sources))
        return policy;
    policy_free(policy);
    return NULL;
}

struct policy *policy_build(const struct proxy_settings *flags, uint64_t given, struct error *error)
{
    struct buffer text = {0};
    struct policy *policy = NULL;
    if (!flags->config || file_read(flags->config, MIB, &text, error))
        policy = policy_build_from(flags, given, buffer_slice(&text), error);
    buffer_free(&text);
    return policy;
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    for (size_t i = 0; i < policy->verifier_count; i++)
        jwt_free(policy->verifiers[i]);
    arena_free(&policy->arena);
    free(policy);
}
