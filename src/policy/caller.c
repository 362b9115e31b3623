#include "policy/caller.h"

#include "policy/jwt.h"

#include <stdlib.h>

/* Header and cookie names are cut to this for the tests below. */
enum { LONGEST_NAME = 255 };

struct folded {
    char text[LONGEST_NAME + 1];
};

/* In lower case, with "-" for "_". */
static const char *fold(struct slice name, struct folded *folded)
{
    size_t size = MINIMUM(name.size, (size_t)LONGEST_NAME);
    for (size_t i = 0; i < size; i++)
        folded->text[i] = (char)(name.data[i] == '_' ? '-' : ascii_lower(name.data[i]));
    folded->text[size] = '\0';
    return folded->text;
}

static inline bool begins(const char *text, const char *prefix)
{
    while (*prefix && *prefix == *text) {
        prefix++;
        text++;
    }
    return !*prefix;
}

/* Every header of every keyed request comes here, so the words are filed by their first letter. */
static bool sounds_like_credential(const char *name)
{
    static const char *const words['z' - 'a' + 1][4] = {
        ['a' - 'a'] = {"auth", "account"},
        ['c' - 'a'] = {"cert", "consumer", "client-id"},
        ['e' - 'a'] = {"email"},
        ['i' - 'a'] = {"identity"},
        ['j' - 'a'] = {"jwt"},
        ['k' - 'a'] = {"key"},
        ['p' - 'a'] = {"principal"},
        ['s' - 'a'] = {"secret", "session"},
        ['t' - 'a'] = {"token", "tenant"},
        ['u' - 'a'] = {"user"},
    };
    for (; *name; name++)
        if (*name >= 'a' && *name <= 'z')
            for (const char *const *word = words[*name - 'a']; *word; word++)
                if (begins(name, *word))
                    return true;
    return false;
}

static bool is_credential(struct slice name)
{
    struct folded folded;
    const char *text = fold(name, &folded);
    return name.size > LONGEST_NAME ||
           (sounds_like_credential(text) && !strstr(text, "user-agent") &&
            !strstr(text, "idempotency-key") && strcmp(text, "sec-fetch-user") != 0);
}

/* Cookies that change between a request and its retry, and that no server takes for a login. A
 * name that ends in "*" is a prefix. */
static bool is_incidental_cookie(struct slice name)
{
    /* clang-format off */
    static const char *const names[] = {
        /* Analytics and consent */
        "-ga", "-ga-*", "-gid", "-gat", "-gat-*", "-gac-*", "-gcl-*", "--utm*", "--gads", "--gpi",
        "-fbp", "-fbc", "-hj*", "-clck", "-clsk", "-uetsid", "-uetvid", "-pk-id*", "-pk-ses*",
        "--hstc", "--hssc", "--hssrc", "hubspotutk", "ajs-anonymous-id", "-dd-s", "-ttp",
        "-pin-unauth", "-rdt-uuid", "ai-user", "ai-session", "optanonconsent",
        "optanonalertboxclosed", "--stripe-mid", "--stripe-sid",
        /* Load balancers and bot filters */
        "awsalb", "awsalbcors", "awsalbtg", "awsalbtgcors", "awsalbapp-*", "awselb", "awselbcors",
        "gclb", "gcilb", "arraffinity", "arraffinitysamesite", "applicationgatewayaffinity*",
        "ingresscookie", "serverid", "routeid", "bigipserver*", "--cf-bm", "--cflb", "--cfruid",
        "-cfuvid", "cf-clearance", "ak-bmsc", "bm-sv", "bm-sz", "-abck", "incap-ses-*",
        "visid-incap-*", "datadome", "aws-waf-token",
        /* Guards against forged requests, beside those that say so below */
        ".aspnetcore.antiforgery.*", "--requestverificationtoken*",
    };
    /* clang-format on */
    struct folded folded;
    const char *text = fold(name, &folded);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t same = 0;
        while (text[same] && text[same] == names[i][same])
            same++;
        if (names[i][same] == '*' || names[i][same] == text[same])
            return true;
    }
    bool analytics = (begins(text, "mp-") && strstr(text, "-mixpanel")) ||
                     (begins(text, "ph-") && strstr(text, "-posthog"));
    return analytics || strstr(text, "csrf") || strstr(text, "xsrf");
}

enum place { IN_COOKIE = 'c', IN_HEADER = 'h', IN_QUERY = 'q' };

struct credential {
    char place;
    struct slice name;
    struct slice value;
    size_t position;
};

struct credentials {
    struct credential *items;
    size_t count;
    struct arena *arena;
};

static void add(struct credentials *all, enum place place, struct http_header found)
{
    if (place == IN_HEADER) {
        char *lower = arena_text(all->arena, found.name);
        for (size_t i = 0; i < found.name.size; i++)
            lower[i] = ascii_lower(lower[i]);
        found.name.data = lower;
    }
    struct credential credential = {(char)place, found.name, found.value, all->count};
    *ARENA_PUSH(all->arena, all->items, all->count) = credential;
}

/* Namesakes keep their order, since a server heeds the first or the last. */
static int compare_credentials(const void *left, const void *right)
{
    const struct credential *a = left, *b = right;
    int order = a->place != b->place ? a->place - b->place : slice_compare(a->name, b->name);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static void gather_credentials(struct credentials *all, const struct caller_question *question)
{
    const struct http_message *request = question->request;
    for (size_t i = 0; i < request->header_count; i++) {
        struct http_header header = request->headers[i];
        if (is_credential(header.name) && !slice_equal_fold(header.name, question->key_header))
            add(all, IN_HEADER, header);
    }
    struct http_header pair;
    for (struct http_cookies cookies = {.request = request}; http_cookie_next(&cookies, &pair);)
        if (!is_incidental_cookie(pair.name))
            add(all, IN_COOKIE, pair);
    for (struct slice query = http_query(request);
         question->in_query && http_query_next(&query, &pair);)
        if (is_credential(pair.name))
            add(all, IN_QUERY, pair);
}

/* All the values count, so a client cannot pose as another by adding one of its own. */
static void gather_named(struct credentials *all, const struct caller_rule *rule,
                         const struct http_message *request)
{
    for (size_t i = 0; rule->kind == CALLER_HEADER && i < request->header_count; i++)
        if (slice_equal_fold(request->headers[i].name, rule->name) &&
            request->headers[i].value.size)
            add(all, IN_HEADER, request->headers[i]);
    struct http_header cookie;
    struct http_cookies cookies = {.request = request};
    while (rule->kind == CALLER_COOKIE && http_cookie_next(&cookies, &cookie))
        if (slice_equal(cookie.name, rule->name) && cookie.value.size)
            add(all, IN_COOKIE, cookie);
}

static uint64_t rule_id(uint64_t kind, struct slice name)
{
    struct hash hash;
    hash_begin(&hash);
    hash_integer(&hash, kind);
    hash_field(&hash, name);
    struct digest digest = hash_end(&hash);
    return digest_number(&digest) | 1; /* 0 is no rule */
}

/* A claim means something only beside its issuer, so each issuer counts as a rule of its own. */
static uint64_t gather_claim(struct credentials *all, const struct caller_rule *rule,
                             const struct caller_question *question)
{
    const struct json *claims = jwt_verify(rule->jwt, question->request, question->now, all->arena);
    const struct json *claim = json_member(claims, rule->name);
    if (!json_text(claim).size || json_is(claim, JSON_BOOLEAN))
        return 0;
    add(all, IN_COOKIE, (struct http_header){rule->name, claim->text});
    return rule_id(rule->id, json_text(json_get(claims, "iss")));
}

struct caller caller_identify(const struct caller_rule *rule,
                              const struct caller_question *question, struct arena *scratch)
{
    struct credentials all = {.arena = scratch};
    struct caller caller = {.rule = rule->id};
    if (rule->kind == CALLER_JWT)
        caller.rule = gather_claim(&all, rule, question);
    else
        gather_named(&all, rule, question->request);
    if (!all.count && rule->kind != CALLER_NONE) {
        caller.rule = 0;
        gather_credentials(&all, question);
    }
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, compare_credentials);

    struct hash hash;
    hash_begin(&hash);
    hash_field(&hash, question->salt);
    hash_integer(&hash, caller.rule);
    for (size_t i = 0; i < all.count; i++) {
        hash_bytes(&hash, slice_make(&all.items[i].place, 1));
        hash_field(&hash, all.items[i].name);
        hash_field(&hash, all.items[i].value);
    }
    caller.digest = hash_end(&hash);
    return caller;
}

bool caller_rule_parse(struct slice text, struct caller_rule *rule, struct arena *arena,
                       struct error *error)
{
    static const char *const kinds[] = {"credentials", "none", "header", "cookie", "jwt"};
    struct slice name = text, word = slice_cut(&name, ':');
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && !slice_is(word, kinds[kind]))
        kind++;
    bool well_named = kind < CALLER_HEADER ? !name.size
                      : kind == CALLER_JWT ? name.size > 0
                                           : http_is_token(name);
    if (kind == COUNT_OF(kinds) || !well_named)
        return error_set(error,
                         "\"%.*s\" is not header:NAME, cookie:NAME, jwt:CLAIM, credentials or none",
                         SLICE_ARGS(text));
    char *kept = arena_text(arena, name);
    for (char *c = kept; kind == CALLER_HEADER && *c; c++)
        *c = ascii_lower(*c);
    *rule = (struct caller_rule){.kind = (enum caller_kind)kind, .name = slice_of(kept)};
    rule->id = rule_id(kind, rule->name);
    return true;
}
