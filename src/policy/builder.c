#include "policy/builder.h"

#include "base/units.h"
#include "policy/fingerprint.h"
#include "policy/jwt_keys.h"
#include "policy/probe.h"
#include "policy/webhook.h"
#include "json/pointer.h"

#include <stdlib.h>

#define DOUBLE_CLICK_TTL (10 * SECOND)
#define WEBHOOK_TTL (7 * DAY)

enum { MOST_RECORDED = 16, MOST_FORMER_CALLERS = 8 };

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

bool builder_set_caller(struct builder *builder, struct caller_rule *rule, struct slice text,
                        const struct jwt_verifier *jwt)
{
    struct error *error = builder->document.error;
    if (!caller_rule_parse(text, rule, builder->document.arena, error))
        return false;
    rule->jwt = jwt;
    return rule->kind != CALLER_JWT || jwt ||
           error_set(error, "tokens must be verified: add a jwt: section with secret_env, "
                            "key_file or jwks_file to the config file");
}

static bool read_key_files(const struct document *document, const struct json *member,
                           struct jwt_verifier *verifier)
{
    struct option_list paths = {0};
    if (!document_list(document, member, &paths))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        struct slice text;
        if (!document_read(document, member, paths.items[i], &text))
            return false;
        if (!jwt_add_keys(verifier, text, document->arena, document->error)) {
            error_write_prefix(document->error, "%s", paths.items[i]);
            return document_blame(document, member);
        }
    }
    return true;
}

bool builder_read_jwt(struct builder *builder, const struct json *mapping,
                      const struct jwt_verifier **jwt)
{
    static const struct option options[] = {
        {"issuer", OPTION_TEXT, offsetof(struct jwt_verifier, issuer)},
        {"audience", OPTION_TEXT, offsetof(struct jwt_verifier, audience)},
        {"header", OPTION_TEXT, offsetof(struct jwt_verifier, header)},
        {"cookie", OPTION_TEXT, offsetof(struct jwt_verifier, cookie)},
        {0},
    };
    if (!mapping)
        return true;
    const struct document *document = &builder->document;
    struct policy *policy = builder->policy;
    struct jwt_verifier *verifier = ARENA_NEW(document->arena, struct jwt_verifier);
    *jwt = *ARENA_PUSH(document->arena, policy->verifiers, policy->verifier_count) = verifier;

    struct option_list secrets = {0};
    if (!document_check_keys(document, mapping, options,
                             "secret-env secret-file key-file jwks-file") ||
        !document_set_all(document, mapping, options, verifier) ||
        !document_secrets(document, mapping, &secrets) ||
        !read_key_files(document, document_get(mapping, "key-file"), verifier) ||
        !read_key_files(document, document_get(mapping, "jwks-file"), verifier))
        return false;
    for (size_t i = 0; i < secrets.count; i++)
        if (!jwt_add_secret(verifier, slice_of(secrets.items[i]), document->error))
            return document_blame(document, mapping);
    return verifier->key_count ||
           document_fail(document, mapping, "needs secret_env, secret_file, key_file or jwks_file");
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

static bool read_former_callers(struct builder *builder, const struct json *member,
                                struct route *route, const struct jwt_verifier *jwt)
{
    const struct document *document = &builder->document;
    struct option_list texts = {0};
    if (!document_list(document, member, &texts))
        return false;
    if (texts.count > MOST_FORMER_CALLERS)
        return document_fail(document, member, "lists more than %d", MOST_FORMER_CALLERS);
    if (texts.count && route->source == KEY_FROM_CLIENT)
        return document_fail(document, member, "is needed only beside key or webhook");
    struct caller_rule *rules = arena_array(document->arena, texts.count, sizeof *rules);
    for (size_t i = 0; i < texts.count; i++)
        if (!builder_set_caller(builder, &rules[i], slice_of(texts.items[i]), jwt))
            return document_blame(document, member);
    route->former_callers = rules;
    route->former_count = texts.count;
    return true;
}

static bool reads_tokens(const struct route *route)
{
    for (size_t i = 0; i < route->former_count; i++)
        if (route->former_callers[i].kind == CALLER_JWT)
            return true;
    return route->caller.kind == CALLER_JWT;
}

static bool read_caller(struct builder *builder, const struct json *entry, struct route *route)
{
    const struct document *document = &builder->document;
    const struct json *member = document_get(entry, "caller");
    const struct json *own_jwt = document_get(entry, "jwt");
    const struct jwt_verifier *jwt = builder->jwt;
    struct slice text = slice_of(route->webhook ? "none" : builder->policy->settings.caller);
    if (!builder_read_jwt(builder, own_jwt, &jwt) ||
        (member && !document_text(document, member, &text)))
        return false;
    if (!builder_set_caller(builder, &route->caller, text, jwt))
        return document_blame(document, member ? member : entry);
    if (!read_former_callers(builder, document_get(entry, "former-caller"), route, jwt))
        return false;
    return !own_jwt || reads_tokens(route) ||
           document_fail(document, own_jwt, "has no effect without caller: jwt:CLAIM");
}

static bool read_upstream(struct builder *builder, const struct json *member, struct route *route)
{
    struct slice text;
    return !member || (document_text(&builder->document, member, &text) &&
                       (builder_set_upstream(builder, route, text) ||
                        document_blame(&builder->document, member)));
}

static bool check_pointer(const struct document *document, const struct json *at,
                          struct slice pointer)
{
    return json_pointer_is_valid(pointer) ||
           document_fail(document, at, "\"%.*s\" is not a JSON Pointer such as /order/id",
                         SLICE_ARGS(pointer));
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
        if (!check_pointer(document, member, slice_of(fields->items[i])))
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

/* Reads `json`, and the list of values under `key`. */
static bool read_expectation(const struct document *document, const struct json *mapping,
                             const char *key, struct expectation *expectation)
{
    const struct json *pointer = document_get(mapping, "json"),
                      *values = document_get(mapping, key);
    if (!pointer)
        return document_fail(document, mapping, "needs json, as in json: /status");
    if (!document_text(document, pointer, &expectation->pointer) ||
        !check_pointer(document, pointer, expectation->pointer))
        return false;
    if (values && values->type != JSON_ARRAY) {
        struct slice text;
        if (!document_text(document, values, &text))
            return false;
        struct json *list = json_make(document->arena, JSON_ARRAY, SLICE(""));
        json_append(list, json_copy(document->arena, values));
        values = list;
    }
    expectation->one_of = values;
    return true;
}

static bool read_expect(const struct document *document, const struct json *mapping,
                        struct route *route)
{
    if (!mapping)
        return true;
    struct expectation *expect = ARENA_NEW(document->arena, struct expectation);
    route->expect = expect;
    return document_check_keys(document, mapping, NULL, "json one-of") &&
           read_expectation(document, mapping, "one-of", expect) &&
           (json_first(expect->one_of) ||
            document_fail(document, mapping, "needs one_of, as in one_of: [succeeded, failed]"));
}

static bool overlaps(struct slice pointer, const char *other)
{
    size_t shared = MINIMUM(pointer.size, strlen(other));
    struct slice longer = pointer.size > shared ? pointer : slice_of(other);
    return memcmp(pointer.data, other, shared) == 0 &&
           (longer.size == shared || longer.data[shared] == '/');
}

/* A probe is filled in from the retry. A value that may differ from the first attempt's would ask
 * about other work, and a "no" would then repeat this work. */
static bool is_same_on_retry(const struct route *route, const struct selector *selector)
{
    if (!selector->kind)
        return true;
    if (route->source == KEY_FROM_CONTENT || route->source == KEY_FROM_WEBHOOK)
        return slice_equal(selector->text, route->key.text);
    for (size_t i = 0; selector->kind == SELECT_JSON && i < route->ignore_fields.count; i++)
        if (overlaps(selector->name, route->ignore_fields.items[i]))
            return false;
    return selector->kind != SELECT_HEADER;
}

static bool read_probe_target(const struct document *document, const struct json *get,
                              const struct route *route, struct probe *probe)
{
    struct slice target;
    if (!document_text(document, get, &target))
        return false;
    if (!probe_parse_target(probe, target, document->arena, document->error))
        return document_blame(document, get);
    if (!probe->pieces[0].key && !probe->pieces[0].selector.kind)
        return document_fail(document, get, "must name the work, with {key} or {json:/pointer}");
    for (size_t i = 0; i < probe->piece_count; i++)
        if (!is_same_on_retry(route, &probe->pieces[i].selector))
            return document_fail(document, get,
                                 "{%s} can differ between a request and its retry; use {key}",
                                 probe->pieces[i].selector.text.data);
    return true;
}

static bool read_probe(const struct document *document, const struct json *mapping,
                       struct route *route)
{
    if (!mapping)
        return true;
    struct probe *probe = ARENA_NEW(document->arena, struct probe);
    route->probe = probe;
    if (!document_check_keys(document, mapping, NULL, "get json done not-done") ||
        !read_expectation(document, mapping, "done", &probe->done) ||
        !read_expectation(document, mapping, "not-done", &probe->not_done))
        return false;
    const struct json *get = document_get(mapping, "get");
    if (!get || (!json_first(probe->done.one_of) && !json_first(probe->not_done.one_of)))
        return document_fail(document, mapping, "needs get, and values under done or not_done");
    struct expectation itself = {.one_of = probe->done.one_of};
    for (const struct json *value = json_first(probe->not_done.one_of); value; value = value->next)
        if (expectation_is_met(&itself, value))
            return document_fail(document, mapping, "\"%.*s\" is under both done and not_done",
                                 SLICE_ARGS(value->text));
    return read_probe_target(document, get, route, probe);
}

/* The keys apply in the order written, so a later one can make an exception to an earlier one. */
static bool read_outcomes(const struct document *document, const struct json *entry,
                          struct route *route)
{
    static const struct option keys[] = {[OUTCOME_STORE] = {"store-on"},
                                         [OUTCOME_FREE] = {"free-on"},
                                         [OUTCOME_UNKNOWN] = {"unknown-on"},
                                         {0}};
    outcome_set_defaults(route);
    for (const struct json *member = entry->first; member; member = member->next) {
        const struct option *key = option_find(keys, member->name);
        struct option_list statuses = {0};
        if (key && !document_list(document, member, &statuses))
            return false;
        for (size_t i = 0; i < statuses.count; i++)
            if (!outcome_assign(route, slice_of(statuses.items[i]), (enum outcome_kind)(key - keys),
                                document->error))
                return document_blame(document, member);
    }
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
    return read_outcomes(&builder->document, entry, twin);
}

bool builder_read_route(struct builder *builder, const struct json *entry, struct route *route)
{
    const struct document *document = &builder->document;
    if (!document_check_keys(document, entry, route_options, other_route_keys) ||
        !read_match(document, entry, route) ||
        !document_set_all(document, entry, route_options, route) ||
        !read_key_source(document, entry, route) || !read_caller(builder, entry, route) ||
        !read_upstream(builder, document_get(entry, "upstream"), route) ||
        !read_ignored(document, document_get(entry, "ignore-fields"), route) ||
        !read_recorded(document, document_get(entry, "record"), route) ||
        !read_expect(document, document_get(entry, "expect"), route) ||
        !read_probe(document, document_get(entry, "probe"), route) ||
        !read_outcomes(document, entry, route))
        return false;
    if (route->max_response > LARGEST_MAX_RESPONSE)
        return document_fail(document, document_get(entry, "max-response"), MAX_RESPONSE_COMPLAINT);
    apply_preset(entry, route);
    route->asks_for_key = route->source != KEY_FROM_CLIENT || route->key.kind || route->require_key;
    builder_finish_route(builder, entry, route);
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

void builder_finish_route(struct builder *builder, const struct json *entry, struct route *route)
{
    route->name = entry ? unique_name(builder->policy, route) : "default";
    if (!builder->deadline_chosen && !document_get(entry, "deadline"))
        route->deadline = MAXIMUM(route->deadline, route->timeout);
    /* A server that is reached over HTTPS is usually somebody else's, and knows only its name. */
    if (route->upstream_host == HOST_AUTO)
        route->upstream_host = route->upstream.secure ? HOST_OF_UPSTREAM : HOST_OF_CLIENT;
}
