/* The part of a route that says who is calling: caller, former_caller and jwt. */
#include "policy/builder.h"
#include "policy/jwt_keys.h"

enum { MOST_FORMER_CALLERS = 8 };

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

bool builder_read_caller(struct builder *builder, const struct json *entry, struct route *route)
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
