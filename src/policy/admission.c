#include "policy/admission.h"

#include "base/buffer.h"
#include "policy/fingerprint.h"
#include "policy/webhook.h"

enum {
    LONGEST_KEY = 255,
    LONGEST_LABEL = 512,
    LONGEST_NOTE = 256,
    /* The tree of a larger body gets an arena of its own, so that it is gone before the upstream
     * is called. */
    LARGEST_SMALL_BODY = 2048,
};

static const struct selector key_header = {
    SELECT_HEADER,
    {"header:" KEY_HEADER, sizeof "header:" KEY_HEADER - 1},
    {KEY_HEADER, sizeof KEY_HEADER - 1},
};

static enum admission_verdict refuse(struct admission *admission, int status, const char *code,
                                     const char *detail)
{
    admission->refusal = (struct http_problem){status, code, detail, .final = true};
    return ADMIT_REFUSE;
}

static enum admission_verdict refuse_key(struct admission *admission, const char *code,
                                         const struct selector *selector, const char *complaint,
                                         struct arena *arena)
{
    static const char *const places[] = {[SELECT_HEADER] = "header",
                                         [SELECT_QUERY] = "query parameter",
                                         [SELECT_FORM] = "form field",
                                         [SELECT_JSON] = "JSON field"};
    return refuse(admission, 400, code,
                  arena_format(arena, "The key in the %s %s %s", places[selector->kind],
                               selector->name.data, complaint));
}

/* Reads a Structured Fields string (RFC 9651). */
static bool unquote(struct slice *key, struct arena *arena)
{
    char *plain = must(arena_try(arena, key->size));
    size_t size = 0, at = 1;
    for (; at < key->size && key->data[at] != '"'; at++) {
        if (key->data[at] == '\\') {
            struct slice escaped = slice_first(slice_from(*key, ++at), 1);
            if (!slice_is(escaped, "\"") && !slice_is(escaped, "\\"))
                return false;
        }
        plain[size++] = key->data[at];
    }
    bool closed_at_end = at == key->size - 1;
    *key = slice_make(plain, size);
    return closed_at_end;
}

static bool is_well_formed(struct slice key)
{
    for (size_t i = 0; i < key.size; i++)
        if (key.data[i] < ' ' || key.data[i] > '~')
            return false;
    return key.size >= 1 && key.size <= LONGEST_KEY;
}

/* Gives ADMIT_PROTECT and sets whole_key, or ADMIT_PASS if the request has no such value. */
static enum admission_verdict take_key(struct admission *admission, const struct selector *selector,
                                       bool natural, struct subject *subject)
{
    struct slice *key = &admission->whole_key;
    enum selection selection = selector_pick(selector, subject, key);
    const char *complaint = NULL;
    if (selection == SELECTED_SEVERAL)
        complaint = "is given more than once. Send it once.";
    else if (selection == SELECTED_UNREADABLE)
        complaint = "cannot be read: the body is compressed, or holds over 1,000,000 values.";
    else if (selection == SELECTED_NOTHING || natural)
        return key->size ? ADMIT_PROTECT : ADMIT_PASS;
    else if (selector->kind == SELECT_HEADER && slice_starts_with(*key, "\"") &&
             !unquote(key, subject->scratch))
        complaint = "starts with a quote but is not one quoted string.";
    else if (!is_well_formed(*key))
        complaint = "must be 1 to 255 printable ASCII characters. A random UUID makes a good key.";
    return complaint ? refuse_key(admission, "key_invalid", selector, complaint, subject->scratch)
                     : ADMIT_PROTECT;
}

/* Idempotency-Key counts on every route but a webhook's. It comes before `key: request`, which only
 * guesses at what the client means, and after any key that the operator has pointed to. */
static enum admission_verdict find_key(struct admission *admission, struct subject *subject)
{
    const struct route *route = admission->route;
    const struct selector *own =
        route->webhook ? webhook_id(route->webhook, subject->request) : &route->key;
    enum admission_verdict verdict = ADMIT_PASS;
    if (own->kind)
        verdict = take_key(admission, own, route->source != KEY_FROM_CLIENT, subject);
    if (verdict == ADMIT_PASS && !route->webhook) {
        verdict = take_key(admission, &key_header, false, subject);
        if (verdict == ADMIT_PROTECT && route->ordinary)
            admission->route = route->ordinary;
    }
    if (verdict != ADMIT_PASS)
        return verdict;
    if (route->source == KEY_FROM_REQUEST)
        return ADMIT_PROTECT;
    if (!route->require_key)
        return ADMIT_PASS;
    return refuse_key(admission, "key_missing", own->kind ? own : &key_header,
                      "is missing. This operation needs one, and the same one on every retry.",
                      subject->scratch);
}

/* Of the methods that change nothing: one that `match` names, and whose answer has a body. */
static bool is_named_read(const struct route *route, struct slice method)
{
    return route->pattern.method_count && !slice_is(method, "HEAD") && !slice_is(method, "OPTIONS");
}

static bool is_guarded(const struct route *route, struct slice method)
{
    if (slice_is(method, "POST") || slice_is(method, "PATCH") || slice_is(method, "PUT") ||
        slice_is(method, "DELETE"))
        return true;
    return route->asks_for_key && is_named_read(route, method);
}

void admission_of_head(struct admission *admission, const struct policy *policy,
                       const struct http_message *request, struct arena *arena)
{
    const struct route *route = policy_route(policy, request, arena);
    *admission = (struct admission){.verdict = ADMIT_PASS, .route = route};
    bool guarded = is_guarded(route, request->method);
    admission->expects = route->expect && (guarded || is_named_read(route, request->method));
    if (!guarded)
        return;
    admission->verdict = route->webhook || selector_needs_body(&route->key)
                             ? ADMIT_READ_BODY
                             : find_key(admission, &(struct subject){request, arena});
    if (admission->verdict == ADMIT_PROTECT)
        admission->verdict = ADMIT_READ_BODY;
}

static struct slice label_of(const struct http_message *request, struct arena *arena)
{
    struct slice path = slice_shorten(http_path(request), LONGEST_LABEL);
    size_t size = request->method.size + 1 + path.size;
    char *label = must(arena_try(arena, size));
    memcpy(label, request->method.data, request->method.size);
    label[request->method.size] = ' ';
    memcpy(label + size - path.size, path.data, path.size);
    return slice_make(label, size);
}

static struct slice notes_of(const struct route *route, struct subject *subject,
                             struct arena *arena)
{
    size_t room = 0;
    for (size_t i = 0; i < route->record_count; i++)
        room += route->record[i].text.size + LONGEST_NOTE + 2;
    char *notes = must(arena_try(arena, room)), *end = notes;
    for (size_t i = 0; i < route->record_count; i++) {
        struct slice value, name = route->record[i].text;
        selector_pick(&route->record[i], subject, &value);
        if (!value.size)
            continue;
        value = slice_shorten(value, LONGEST_NOTE);
        end = mempcpy(end, name.data, name.size);
        *end++ = '=';
        for (size_t j = 0; j < value.size; j++)
            *end++ = (char)((unsigned char)value.data[j] < ' ' ? ' ' : value.data[j]);
        *end++ = '\n';
    }
    return slice_make(notes, (size_t)(end - notes));
}

static struct slice key_of_fingerprint(const struct digest *fingerprint, struct arena *arena)
{
    struct buffer hex = {0};
    buffer_append_hex(&hex, slice_first(digest_slice(fingerprint), 16));
    return arena_take(arena, &hex);
}

/* A natural key belongs to the operation that the request names. The route's position and wording
 * stay out of it, so that editing the file forgets nothing. No client's key starts with a zero. */
static struct digest natural_slot(const struct admission *admission, const struct digest *caller,
                                  struct subject *subject)
{
    const struct http_message *request = subject->request;
    struct hash hash;
    hash_begin(&hash);
    hash_field(&hash, request->method);
    hash_field(&hash, path_normalise(http_path(request), PATH_FOLD_NOTHING, subject->scratch));
    hash_field(&hash, digest_slice(caller));
    hash_field(&hash, admission->route->key.text);
    hash_field(&hash, admission->whole_key);
    struct {
        char zero;
        struct digest digest;
    } key = {0, hash_end(&hash)};
    return row_slot(admission->terms.space, slice_make(&key, sizeof key));
}

static void identify(struct admission *admission, struct subject *subject, int64_t now,
                     struct arena *arena)
{
    const struct route *route = admission->route;
    struct terms *terms = &admission->terms;
    if (!terms->natural)
        terms->slot = row_slot(terms->space, admission->whole_key);
    struct caller_question question = {
        .request = subject->request,
        .salt = digest_slice(&terms->slot),
        .key_header = route->key.kind == SELECT_HEADER ? route->key.name : SLICE(""),
        .in_query = terms->natural, /* otherwise the fingerprint keeps such callers apart */
        .now = now,
    };
    struct caller caller = caller_identify(&route->caller, &question, subject->scratch);
    if (!terms->natural) {
        terms->caller_rule = caller.rule;
        terms->caller = caller.digest;
        return;
    }
    terms->caller_rule = route->caller.id; /* for route_overlooks */
    struct digest slot = natural_slot(admission, &caller.digest, subject);
    for (size_t i = 0; i < route->former_count; i++) {
        caller = caller_identify(&route->former_callers[i], &question, subject->scratch);
        struct digest former = natural_slot(admission, &caller.digest, subject);
        if (!digest_equal(&former, &slot))
            *ARENA_PUSH(arena, admission->former_slots, admission->former_count) = former;
    }
    terms->slot = slot;
}

static void write_terms(struct admission *admission, const struct policy *policy,
                        struct subject *subject, int64_t now, struct arena *arena)
{
    const struct route *route = admission->route;
    struct terms *terms = &admission->terms;
    *terms = (struct terms){
        .request = fingerprint_of(subject, &route->ignore_fields),
        .request_rule = route->request_rule,
        .space = policy->space,
        .label = label_of(subject->request, arena),
        .notes = notes_of(route, subject, arena),
        .lease = policy->settings.lease,
        .deadline = route->deadline,
        .ttl = route->ttl,
        .natural = route->source != KEY_FROM_CLIENT,
        .window = route->source == KEY_FROM_REQUEST,
    };
    admission->whole_key = terms->window ? key_of_fingerprint(&terms->request, arena)
                                         : arena_copy(arena, admission->whole_key);
    terms->key = slice_shorten(admission->whole_key, LONGEST_KEY);
    identify(admission, subject, now, arena);
}

void admission_of_request(struct admission *admission, const struct policy *policy,
                          const struct http_message *request, int64_t now, struct arena *arena)
{
    CHECK(admission->verdict == ADMIT_READ_BODY);
    const struct route *route = admission->route;
    struct arena large = {0};
    struct subject subject = {request, request->body.size > LARGEST_SMALL_BODY ? &large : arena};

    const char *forged =
        route->webhook ? webhook_verify(route->webhook, request, now, subject.scratch) : NULL;
    if (forged)
        admission->verdict = refuse(admission, 401, "signature_invalid", forged);
    else
        admission->verdict =
            admission->whole_key.size ? ADMIT_PROTECT : find_key(admission, &subject);

    if (admission->verdict == ADMIT_PROTECT)
        write_terms(admission, policy, &subject, now, arena);
    else if (admission->verdict == ADMIT_REFUSE)
        admission->refusal.detail = arena_text(arena, slice_of(admission->refusal.detail));
    arena_free(&large);
}
