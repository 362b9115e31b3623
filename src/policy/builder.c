#include "policy/builder.h"

#include "base/units.h"
#include "policy/fingerprint.h"
#include "policy/webhook.h"

#include <stdlib.h>

#define DOUBLE_CLICK_TTL (10 * SECOND)
#define WEBHOOK_TTL (7 * DAY)

enum { MOST_RECORDED = 16 };

#define ROUTE(field) offsetof(struct route, field)

static const struct option route_options[] = {
    {"name", OPTION_TEXT, ROUTE(name)},
    {"require-key", OPTION_FLAG, ROUTE(require_key)},
    {"ttl", OPTION_DURATION, ROUTE(ttl), .positive = true},
    {"wait", OPTION_DURATION, ROUTE(wait)},
    {"timeout", OPTION_DURATION, ROUTE(timeout), .positive = true},
    {"deadline", OPTION_DURATION, ROUTE(deadline), .positive = true},
    {"max-body", OPTION_SIZE, ROUTE(max_body), .positive = true},
    {"max-response", OPTION_SIZE, ROUTE(max_response), .positive = true},
    {"upstream-host", OPTION_CHOICE, ROUTE(upstream_host), "auto|client|upstream"},
    {"duplicates", OPTION_CHOICE, ROUTE(duplicates), "replay|reject"},
    {"on-unknown", OPTION_CHOICE, ROUTE(on_unknown), "refuse|retry"},
    {"ignore-fields", OPTION_LIST, ROUTE(ignore_fields)},
    {0},
};

static const char other_route_keys[] = "match upstream caller jwt key client-key webhook "
                                       "secret-env secret-file record probe expect "
                                       "former-caller free-on store-on unknown-on";

bool builder_set_upstream(struct builder *builder, struct route *route, struct slice text)
{
    struct policy *policy = builder->policy;
    if (!url_parse(text, &route->upstream, &policy->arena, builder->document.error))
        return false;
    if (!slice_is(route->upstream.target, "/"))
        return error_set(builder->document.error, "requests keep their own path, so give only %s",
                         url_origin(&route->upstream, &policy->arena));
    if (url_leads_back(&route->upstream, &policy->listen))
        return error_set(
            builder->document.error,
            "that is where idem itself listens; give the API's address, or change --listen");
    size_t index = 0;
    while (index < policy->upstream_count &&
           !url_same_origin(&policy->upstreams[index], &route->upstream))
        index++;
    if (index == policy->upstream_count)
        *ARENA_PUSH(&policy->arena, policy->upstreams, policy->upstream_count) = route->upstream;
    route->upstream_index = index;
    return true;
}

static bool read_match(const struct document *document, const struct json *entry,
                       struct route *route)
{
    const struct json *match = document_get(entry, "match");
    if (!match)
        return document_fail(document, entry, "a route needs a match, as in match: POST /payments");
    struct slice text;
    if (!document_text(document, match, &text))
        return false;
    route->match = text;
    route->name = text.data;
    return pattern_parse(text, &route->pattern, document->arena, document->error) ||
           document_blame(document, match);
}

static bool read_webhook(const struct document *document, const struct json *entry,
                         const struct json *member, struct route *route)
{
    static const struct option provider = {"webhook", OPTION_CHOICE,
                                           offsetof(struct webhook, provider), WEBHOOK_PROVIDERS};
    struct webhook *webhook = ARENA_NEW(document->arena, struct webhook);
    struct option_list secrets = {0};
    if (!document_set(document, member, &provider, webhook) ||
        !document_secrets(document, entry, &secrets))
        return false;
    for (size_t i = 0; i < secrets.count; i++)
        if (!webhook_add_secret(webhook, slice_of(secrets.items[i]), document->arena,
                                document->error))
            return document_blame(document, member);
    route->webhook = webhook;
    route->source = KEY_FROM_WEBHOOK;
    return secrets.count ||
           document_fail(document, member, "needs secret_env or secret_file, to verify deliveries");
}

/* JSON fields such as /authorization/id are common and harmless, so there only the end counts. */
static bool is_secret(const struct selector *selector)
{
    static const char *const words[] = {"authorization", "cookie",       "secret",
                                        "password",      "api-key",      "api_key",
                                        "apikey",        "auth-token",   "auth_token",
                                        "access-token",  "access_token", "refresh_token"};
    struct slice name = selector->name;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t tail = name.size - MINIMUM(name.size, strlen(words[i]));
        if (slice_contains_fold(slice_from(name, selector->kind == SELECT_JSON ? tail : 0),
                                words[i]))
            return true;
    }
    return false;
}

/* For a value that goes into records and logs. */
static bool read_shown_selector(const struct document *document, const struct json *at,
                                struct slice text, struct selector *selector)
{
    if (!selector_parse(text, selector, document->arena, document->error))
        return document_blame(document, at);
    return !is_secret(selector) ||
           document_fail(document, at, "%.*s is a credential, and those are never stored",
                         SLICE_ARGS(text));
}

static bool read_key_source(const struct document *document, const struct json *entry,
                            struct route *route)
{
    const struct json *natural = document_get(entry, "key");
    const struct json *chosen = document_get(entry, "client-key");
    const struct json *webhook = document_get(entry, "webhook");
    if (!!natural + !!chosen + !!webhook > 1)
        return document_fail(document, webhook ? webhook : chosen,
                             "a route takes only one of key, client_key and webhook");
    if (webhook)
        return read_webhook(document, entry, webhook, route);
    const struct json *secret = document_get(entry, "secret-env");
    if (secret || (secret = document_get(entry, "secret-file")))
        return document_fail(document, secret, "belongs beside webhook, or under jwt");

    const struct json *member = natural ? natural : chosen;
    struct slice text;
    if (!member || !document_text(document, member, &text))
        return !member;
    if (natural)
        route->source = slice_is(text, "request") ? KEY_FROM_REQUEST : KEY_FROM_CONTENT;
    return route->source == KEY_FROM_REQUEST ||
           read_shown_selector(document, member, text, &route->key);
}

static bool read_upstream(struct builder *builder, const struct json *member, struct route *route)
{
    struct slice text;
    return !member || (document_text(&builder->document, member, &text) &&
                       (builder_set_upstream(builder, route, text) ||
                        document_blame(&builder->document, member)));
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Fingerprints that leave out different fields cannot be compared, so the record says which. */
static bool read_ignored(const struct document *document, const struct json *member,
                         struct route *route)
{
    const struct option_list *fields = &route->ignore_fields;
    if (!fields->count)
        return true;
    if (fields->count > FINGERPRINT_MOST_IGNORED)
        return document_fail(document, member, "lists more than %d", FINGERPRINT_MOST_IGNORED);
    qsort(fields->items, fields->count, sizeof *fields->items, compare_texts);
    struct hash hash;
    hash_begin(&hash);
    for (size_t i = 0; i < fields->count; i++) {
        if (!document_check_pointer(document, member, slice_of(fields->items[i])))
            return false;
        hash_field(&hash, slice_of(fields->items[i]));
    }
    struct digest digest = hash_end(&hash);
    route->request_rule = digest_number(&digest) | 1; /* 0 ignores nothing */
    return true;
}

static bool read_recorded(const struct document *document, const struct json *member,
                          struct route *route)
{
    struct option_list texts = {0};
    if (!document_list(document, member, &texts))
        return false;
    if (texts.count > MOST_RECORDED)
        return document_fail(document, member, "lists more than %d", MOST_RECORDED);
    struct selector *selectors = arena_array(document->arena, texts.count, sizeof *selectors);
    for (size_t i = 0; i < texts.count; i++)
        if (!read_shown_selector(document, member, slice_of(texts.items[i]), &selectors[i]))
            return false;
    route->record = selectors;
    route->record_count = texts.count;
    return true;
}

/* What the source of keys implies, wherever the entry itself is silent. */
static void apply_preset(const struct json *entry, struct route *route)
{
    if (route->source != KEY_FROM_CLIENT && !document_get(entry, "wait"))
        route->wait = MAXIMUM(route->wait, route->timeout);
    if (route->source == KEY_FROM_REQUEST && !document_get(entry, "ttl"))
        route->ttl = DOUBLE_CLICK_TTL;
    if (route->source != KEY_FROM_WEBHOOK)
        return;
    if (!document_get(entry, "ttl"))
        route->ttl = WEBHOOK_TTL;
    if (!document_get(entry, "on-unknown"))
        route->on_unknown = ON_UNKNOWN_RETRY;
    if (!document_get(entry, "require-key"))
        route->require_key = true;
}

/* The twin keeps nothing that is about the natural key: not a ten-second ttl, and not a probe that
 * would be asked about the wrong kind of key. */
static bool add_ordinary_twin(struct builder *builder, const struct json *entry,
                              struct route *route)
{
    struct route *twin = ARENA_NEW(builder->document.arena, struct route);
    *twin = *route;
    twin->source = KEY_FROM_CLIENT;
    twin->key = (struct selector){0};
    twin->ttl = MAXIMUM(route->ttl, builder->defaults.ttl);
    twin->probe = NULL;
    route->ordinary = twin;
    return builder_read_statuses(&builder->document, entry, twin);
}

bool builder_check_limit(const struct builder *builder, const struct route *route,
                         const struct option *option)
{
    struct error *error = builder->document.error;
    struct slice name = slice_of(option ? option->name : NULL);
    int64_t buffered = builder->policy->settings.max_buffered;
    if (slice_is(name, "max-body") && route->max_body > buffered)
        return error_set(error,
                         "such a body would never fit in the %s that all bodies share; "
                         "raise --max-buffered too",
                         size_words(buffered).text);
    /* A result that the store cannot take would fail every batch that it was retried in. */
    if (slice_is(name, "max-response") && route->max_response > 256 * MIB)
        return error_set(error, "may be 256MiB at most");
    return true;
}

bool builder_read_route(struct builder *builder, const struct json *entry, struct route *route)
{
    const struct document *document = &builder->document;
    if (!document_check_keys(document, entry, route_options, other_route_keys) ||
        !read_match(document, entry, route) ||
        !document_set_all(document, entry, route_options, route) ||
        !read_key_source(document, entry, route) || !builder_read_caller(builder, entry, route) ||
        !read_upstream(builder, document_get(entry, "upstream"), route) ||
        !read_ignored(document, document_get(entry, "ignore-fields"), route) ||
        !read_recorded(document, document_get(entry, "record"), route) ||
        !builder_read_outcomes(document, entry, route))
        return false;
    apply_preset(entry, route);
    route->asks_for_key = route->source != KEY_FROM_CLIENT || route->key.kind || route->require_key;
    builder_finish_route(builder, entry, route);
    for (const struct json *member = entry->first; member; member = member->next)
        if (!builder_check_limit(builder, route, option_find(route_options, member->name)))
            return document_blame(document, member);
    bool natural = route->source == KEY_FROM_CONTENT || route->source == KEY_FROM_REQUEST;
    return !natural || add_ordinary_twin(builder, entry, route);
}

/* An earlier route may have the same match, and two series of metrics may not share a name. */
static const char *unique_name(struct policy *policy, const struct route *route)
{
    bool taken = strcmp(route->name, "default") == 0;
    for (size_t i = 0; i < route->index; i++)
        taken |= strcmp(policy->routes[i].name, route->name) == 0;
    return taken ? arena_format(&policy->arena, "%s #%zu", route->name, route->index + 1)
                 : route->name;
}

void builder_warn(struct builder *builder, const char *format, ...)
{
    struct policy *policy = builder->policy;
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&policy->arena, format, arguments);
    va_end(arguments);
    *ARENA_PUSH(&policy->arena, policy->warnings.items, policy->warnings.count) = text;
}

void builder_finish_route(struct builder *builder, const struct json *entry, struct route *route)
{
    route->name = entry ? unique_name(builder->policy, route) : "default";
    if (!builder->deadline_chosen && !document_get(entry, "deadline"))
        route->deadline = MAXIMUM(route->deadline, route->timeout);
    /* It is no error, since requests without a key have no deadline. */
    if (route->timeout > route->deadline &&
        (entry ? document_get(entry, "timeout") != NULL : builder->timeout_chosen))
        builder_warn(builder,
                     "route \"%s\": a request with a key ends at the deadline of %s, before its "
                     "timeout; raise deadline, or leave it out",
                     route->name, duration_words(route->deadline).text);
    /* A server that is reached over HTTPS is usually somebody else's, and knows only its name. */
    if (route->upstream_host == HOST_AUTO)
        route->upstream_host = route->upstream.secure ? HOST_OF_UPSTREAM : HOST_OF_CLIENT;
}
