#include "policy/probe.h"

#include "base/escape.h"

static bool is_plain_target(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] >= 0x7f || strchr("#}", text.data[i]))
            return false;
    return true;
}

bool probe_parse_target(struct probe *probe, struct slice target, struct arena *arena,
                        struct error *error)
{
    if (!slice_starts_with(target, "/"))
        return error_set(error, "must be a path on the upstream, as in /payments/by-key/{key}");
    while (target.size) {
        struct probe_piece *piece = ARENA_PUSH(arena, probe->pieces, probe->piece_count);
        size_t opening = slice_find(target, '{');
        piece->literal = slice_first(target, opening);
        if (!is_plain_target(piece->literal))
            return error_set(error, "\"%.*s\" holds a character that a URL must escape",
                             SLICE_ARGS(piece->literal));
        if (opening == target.size)
            break;
        target = slice_from(target, opening + 1);
        if (slice_find(target, '}') == target.size)
            return error_set(error, "a { is never closed");
        struct slice name = slice_cut(&target, '}');
        piece->key = slice_is(name, "key");
        if (!piece->key && !selector_parse(name, &piece->selector, arena, error))
            return error_prefix(error, "between braces goes key, or a selector");
    }
    return true;
}

/* However it is escaped, a server would take an empty value, "." or ".." for another path. */
static bool fill_in(struct buffer *target, const struct probe_piece *piece, struct slice key,
                    struct subject *subject)
{
    buffer_append(target, piece->literal);
    if (!piece->key && !piece->selector.kind)
        return true;
    struct slice value = key;
    if (!piece->key && selector_pick(&piece->selector, subject, &value) != SELECTED_ONE)
        return false;
    escape_url(target, value);
    return value.size && !slice_is(value, ".") && !slice_is(value, "..");
}

/* Headers that are about the retry's body, or that would change what a GET does or returns. */
static bool suits_probe(struct slice name)
{
    static const char *const prefixes[] = {
        "Content-", "If-",    "Idempotency-",  "Accept-Encoding",   "Range",
        "Expect",   "Digest", "X-HTTP-Method", "X-Method-Override", "Cache-Control"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (slice_starts_with_fold(name, prefixes[i]))
            return false;
    return true;
}

bool probe_request(const struct admission *admission, const struct http_message *retry,
                   struct http_message *request, struct arena *arena)
{
    const struct probe *probe = admission->route->probe;
    struct arena scratch = {0};
    struct subject subject = {retry, &scratch};
    struct buffer target = {0};
    bool safe = true;
    for (size_t i = 0; safe && i < probe->piece_count; i++)
        safe = fill_in(&target, &probe->pieces[i], admission->whole_key, &subject);
    *request = (struct http_message){SLICE("GET"), arena_take(arena, &target)};
    arena_free(&scratch);

    for (size_t i = 0; i < retry->header_count; i++)
        if (suits_probe(retry->headers[i].name))
            http_header_add(request, arena, retry->headers[i].name, retry->headers[i].value);
    http_header_add(request, arena, SLICE("Accept-Encoding"), SLICE("identity"));
    /* A "no" that some cache kept from before the work would lead to a second run. */
    http_header_add(request, arena, SLICE("Cache-Control"), SLICE("no-cache"));
    return safe;
}

enum probe_answer probe_judge(const struct probe *probe, const struct http_message *response)
{
    bool success = response->status / 100 == 2;
    if (!success && response->status != 404)
        return PROBE_CANNOT_TELL;
    struct arena scratch = {0};
    const struct json *body = outcome_json(response, &scratch);
    enum probe_answer answer = PROBE_CANNOT_TELL;
    if (expectation_is_met(&probe->done, body))
        answer = success ? PROBE_DONE : PROBE_CANNOT_TELL;
    else if (expectation_is_met(&probe->not_done, body))
        answer = PROBE_NOT_DONE;
    arena_free(&scratch);
    return answer;
}
