#include "apicheck/secrets.h"

#include "apicheck/name.h"
#include "base/escape.h"

#include <openssl/evp.h>
#include <stdlib.h>

/* Blanking every "1" in a report would hide nothing and ruin the rest. Shorter values are still
 * left out wherever they stand under their own name. */
enum { SHORTEST_NAMED = 4, SHORTEST_SUSPECTED = 8 };
/* Random text this long is a token where its path hints at one, or wherever it is. Ids are shorter.
 */
enum { SHORTEST_HINTED_TOKEN = 16, SHORTEST_TOKEN = 32 };

bool secrets_header_is_plain(struct slice name)
{
    return name_is_one_of(name, "accept acceptlanguage contenttype useragent origin host prefer "
                                "cachecontrol pragma dnt xrequestedwith ifmatch");
}

static void add(struct report *report, struct slice name, struct slice value)
{
    if (value.size < (name_is_secret(name) ? SHORTEST_NAMED : SHORTEST_SUSPECTED))
        return;
    report_redact(report, value);
    struct buffer spelling = {0};
    escape_url(&spelling, value);
    report_redact(report, buffer_slice(&spelling));
    buffer_clear(&spelling);
    unescape_url(&spelling, value, false);
    report_redact(report, buffer_slice(&spelling));
    buffer_free(&spelling);
}

static void add_basic_password(struct report *report, struct slice encoded)
{
    unsigned char *decoded = must(calloc(encoded.size + 4, 1));
    if (EVP_DecodeBlock(decoded, (const unsigned char *)encoded.data, (int)encoded.size) >= 0) {
        struct slice password = slice_of((const char *)decoded);
        struct slice user = slice_cut(&password, ':');
        add(report, SLICE("password"), password.size ? password : user);
    }
    free(decoded);
}

void secrets_learn_headers(struct report *report, const struct http_message *message)
{
    for (size_t i = 0; i < message->header_count; i++) {
        struct http_header header = message->headers[i];
        if (secrets_header_is_plain(header.name))
            continue;
        /* A Referer may hold a token in its query, but is itself an address on the target. */
        if (slice_is_fold(header.name, "Referer")) {
            secrets_learn_query(report, http_query(&(struct http_message){.target = header.value}));
            continue;
        }
        add(report, header.name, header.value);
        struct slice token = header.value;
        struct slice scheme = slice_cut(&token, ' ');
        if (name_is_secret(header.name) && !slice_is_fold(header.name, "Cookie"))
            add(report, header.name, slice_trim(token));
        if (slice_is_fold(scheme, "Basic") && token.size)
            add_basic_password(report, token);
    }
    struct http_cookies cookies = {.request = message};
    for (struct http_header cookie; http_cookie_next(&cookies, &cookie);)
        add(report, cookie.name, cookie.value);
}

static bool looks_random(struct slice text)
{
    size_t digits = 0, capitals = 0;
    for (size_t i = 0; i < text.size; i++) {
        digits += ascii_is_digit(text.data[i]);
        capitals += ascii_lower(text.data[i]) != text.data[i];
    }
    return digits > 1 || capitals * 4 > text.size;
}

static bool looks_like_token(struct slice text)
{
    return text.size >= SHORTEST_TOKEN && looks_random(text) && !text_is_uuid(text);
}

void secrets_learn_query(struct report *report, struct slice query)
{
    for (struct http_header pair; http_query_next(&query, &pair);)
        if (name_is_secret(pair.name) || looks_like_token(pair.value))
            add(report, pair.name, pair.value);
}

void secrets_learn_target(struct report *report, struct slice target)
{
    struct slice path = slice_cut(&target, '?');
    secrets_learn_query(report, target);
    bool is_hinted = false;
    for (struct slice previous = SLICE(""); path.size;) {
        struct slice parameters = slice_cut(&path, '/');
        struct slice piece = slice_cut(&parameters, ';');
        while (parameters.size)
            secrets_learn_query(report, slice_cut(&parameters, ';'));
        bool is_long = is_hinted && piece.size >= SHORTEST_HINTED_TOKEN;
        if (looks_like_token(piece) ||
            ((is_long || name_is_secret(previous)) && looks_random(piece)))
            add(report, SLICE(""), piece);
        is_hinted |=
            name_is_secret(piece) ||
            name_has_word(piece, "hook hooks webhook webhooks services tokens keys sessions "
                                 "invite invites invitations reset verify confirm magic");
        previous = piece;
    }
}

static bool is_secret_member(const struct json *parent, const struct json *member)
{
    return name_is_secret(member->name) ||
           (name_ends_with_word(parent->name, "card") && name_is_one_of(member->name, "number"));
}

static void learn_fields(struct report *report, const struct json *value, bool is_secret)
{
    if (is_secret && value->type == JSON_STRING)
        add(report, SLICE("secret"), value->text);
    JSON_EACH(child, value)
    {
        learn_fields(report, child,
                     is_secret_member(value, child) || (is_secret && value->type == JSON_ARRAY));
    }
}

void secrets_learn_recording(struct report *report, const struct operation *operation)
{
    secrets_learn_headers(report, &operation->extra);
    secrets_learn_target(report, slice_of(operation->path));
    secrets_learn_query(report, operation->query);
    if (operation->examples->fields)
        learn_fields(report, operation->examples->fields, false);
}

static void blank(struct json *value, bool is_secret)
{
    if (is_secret && value->type != JSON_NULL && value->type != JSON_BOOLEAN)
        *value = (struct json){JSON_STRING, .name = value->name, .text = SLICE(REDACTED),
                               .next = value->next};
    JSON_EACH(child, value)
    {
        blank(child, is_secret_member(value, child));
    }
}

struct json *secrets_mask(const struct json *value, struct arena *arena)
{
    if (!value)
        return NULL;
    struct json *copy = json_copy(arena, value);
    copy->name = value->name;
    blank(copy, name_is_secret(value->name));
    return copy;
}

const char *secrets_mask_target(struct slice target, struct arena *arena)
{
    struct buffer out = {0};
    buffer_append(&out, slice_cut(&target, '?'));
    char separator = '?';
    for (struct http_header pair; http_query_next(&target, &pair); separator = '&') {
        struct slice value = name_is_secret(pair.name) ? SLICE(REDACTED) : pair.value;
        buffer_format(&out, "%c%.*s=%.*s", separator, SLICE_ARGS(pair.name), SLICE_ARGS(value));
    }
    return arena_take(arena, &out).data;
}
