#include "base/random.h"
#include "base/units.h"
#include "policy/probe.h"
#include "support/policy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define KEYED "POST /pay\nIdempotency-Key: k\n"
#define JSON KEYED "Content-Type: application/json\n\n"
#define PARTS(boundary) KEYED "Content-Type: multipart/form-data; boundary=" boundary "\n\n"

static struct arena arena;
static struct policy *policy;

static void configure(const char *text)
{
    struct error error;
    policy_free(policy);
    policy = policy_of(slice_of(text), &arena, &error);
    if (!policy)
        fail_msg("%s", error.message);
}

static struct admission ask(const char *text)
{
    return admit(policy, request_of(slice_of(text), &arena), &arena);
}

static struct terms terms_of(const char *text)
{
    struct admission admission = ask(text);
    assert_int_equal(admission.verdict, ADMIT_PROTECT);
    return admission.terms;
}

static bool same(struct digest a, struct digest b)
{
    return digest_equal(&a, &b);
}

static const char *hex(struct digest digest)
{
    struct buffer out = {0};
    buffer_append_hex(&out, slice_first(digest_slice(&digest), 8));
    return arena_take(&arena, &out).data;
}

struct pair {
    bool same;
    const char *a, *b;
};

static void keys_are_bare_or_quoted(void **state)
{
    static const char *const good[][2] = {
        {"a b", "a b"}, {"\"a b\"", "a b"}, {"\"a\\\"\\\\\"", "a\"\\"}, {"a\"", "a\""}};
    static const char *const bad[] = {"",
                                      "\"\"",
                                      "\"",
                                      "\"a",
                                      "\"a\\",
                                      "\"a\\\"",
                                      "\"\\n\"",
                                      "a\tb",
                                      "\"a\", \"b\"",
                                      "caf\xc3\xa9",
                                      "a\nidempotency-key: a"};
    configure("");
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        const char *request = arena_format(&arena, "PUT /\nIdempotency-Key: %s", good[i][0]);
        assert_true(same(terms_of(request).slot, row_slot(SLICE("proxy"), slice_of(good[i][1]))));
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct admission refused = ask(arena_format(&arena, "PUT /\nIdempotency-Key: %s", bad[i]));
        assert_int_equal(refused.verdict, ADMIT_REFUSE);
        assert_string_equal(refused.refusal.code, "key_invalid");
    }
    assert_int_equal(
        terms_of(arena_format(&arena, "PUT /\nIdempotency-Key: \"%0255d\"", 1)).key.size, 255);
    assert_int_equal(ask(arena_format(&arena, "PUT /\nIdempotency-Key: %0256d", 1)).verdict,
                     ADMIT_REFUSE);
    assert_int_equal(ask("GET /\nIdempotency-Key: \"").verdict, ADMIT_PASS);
}

static void fingerprints_tell_requests_apart(void **state)
{
    static const struct pair pairs[] = {
        {true, JSON "{\"a\":1,\"b\":\"é\"}", JSON " {\"b\": \"\\u00e9\",\r\n\"a\": 1}"},
        {true, JSON "1", KEYED "content-type: Application/JSON; charset=utf-8\n\n1"},
        {true, KEYED "Host: API.example:80", KEYED "Host: api.example:8443"},
        {true, PARTS("a") "--a\r\nA: 1\r\n\r\nx\r\n--a--",
         PARTS("\"b c\"") "--b c\r\nA: 1\r\n\r\nx\r\n--b c--\r\n"},
        {false, PARTS("a") "--a\r\nA: 1\r\n\r\nx\r\n--a--",
         PARTS("a") "--a\r\nA: 2\r\n\r\nx\r\n--a--"},
        {false, PARTS("a") "--a\r\n\r\nx\r\n--a\r\n\r\ncut",
         PARTS("a") "--a\r\n\r\nx\r\n--a\r\n\r\noff"},
        {false, PARTS("a") "--a\r\n\r\nx\r\n--a--1", PARTS("a") "--a\r\n\r\nx\r\n--a--2"},
        {false, KEYED "Host: [::1]:80", KEYED "Host: [::2]:80"},
        {false, JSON "9007199254740993", JSON "9007199254740992"},
        {false, JSON "1.0", JSON "1.00"},
        {false, JSON "1", JSON "\"1\""},
        {false, JSON "[[],1]", JSON "[[1]]"},
        {false, JSON "[\"ab\",\"c\"]", JSON "[\"a\",\"bc\"]"},
        {false, JSON "{}", JSON "{\"a\":null}"},
        {false, JSON "{\"a\":1,\"a\":2}", JSON "{\"a\":2,\"a\":1}"},
        {false, JSON "{\"a\":1,\"a\":1}", JSON "{\"a\":1, \"a\":1}"},
        {false, JSON "[1,]", JSON "[1, ]"},
        {false, KEYED "\n{}", KEYED "\n{ }"},
    };
    configure("");
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (same(terms_of(pairs[i].a).request, terms_of(pairs[i].b).request) != pairs[i].same)
            fail_msg("%s\nand\n%s", pairs[i].a, pairs[i].b);
}

/* `shape` decides the value, and `style` only how it is spelt. */
static const char *spell(uint64_t shape, uint64_t *style, int depth)
{
    const char *space = &"  \n"[random_below(style, 4)];
    uint64_t kind = random_below(&shape, depth ? 4 : 2), number = random_below(&shape, 1000);
    if (kind < 2)
        return arena_format(&arena, kind ? "%s%d" : "%s\"%0300d\"", space, (int)number);
    const char *a = spell(random_next(&shape), style, depth - 1);
    const char *b = spell(random_next(&shape), style, depth - 1);
    if (kind == 2)
        return arena_format(&arena, "[%s,%s%s]", a, b, space);
    return random_below(style, 2) ? arena_format(&arena, "{\"a\":%s,\"b\"%s:%s}", a, space, b)
                                  : arena_format(&arena, "{\"\\u0062\":%s,\"a\":%s}", b, a);
}

static void any_spelling_agrees_and_any_digit_counts(void **state)
{
    configure("");
    for (uint64_t seed = 1, style = 1; seed <= 500; seed++) {
        char *first = arena_format(&arena, JSON "%s", spell(seed, &style, 5));
        char *second = arena_format(&arena, JSON "%s", spell(seed, &style, 5));
        struct digest fingerprint = terms_of(first).request;
        assert_true(same(fingerprint, terms_of(second).request));
        char *digit = strpbrk(second + random_below(&style, strlen(second)), "12345678");
        if (digit) {
            ++*digit;
            assert_false(same(fingerprint, terms_of(second).request));
        }
    }
}

static void ignored_fields_may_change_or_be_absent(void **state)
{
    configure("routes: [{match: /pay, ignore_fields: [/at, /list/0]}]");
    struct terms terms = terms_of(JSON "{\"at\":1,\"list\":[1,2]}");
    assert_true(same(terms.request, terms_of(JSON "{\"list\":[9,2]}").request));
    assert_false(same(terms.request, terms_of(JSON "{\"at\":1,\"list\":[1,3]}").request));
    configure("routes: [{match: /pay, ignore_fields: [/list/0, /at]}]");
    assert_true(terms.request_rule && terms.request_rule == terms_of(JSON "1").request_rule);
}

static void callers_are_their_credentials(void **state)
{
    static const char *const counted[] = {
        "Authorization", "X-Api-Key",  "X-Token",     "Client-Secret", "X-Session",
        "X-JWT",         "Ssl-Cert",   "Remote-User", "X-Identity",    "X-Principal",
        "X-Email",       "X-Consumer", "client_id",   "X-Tenant",      "Stripe-Account"};
    static const struct pair pairs[] = {
        {true, "User-Agent: a\nX-Stripe-Client-User-Agent: a\nX-Request-Id: 1", ""},
        {true, "Cookie: a=1; b=2\nX-Key: 1", "x-key: 1\nCookie: b=2\nCookie: a=1"},
        {true, "Cookie: _ga_X1=1; AWSALB=1; csrftoken=1; XSRF-TOKEN=1; a=1", "Cookie: a=1"},
        {false, "Cookie: _game=1", "Cookie: _game=2"},
        {false, "Cookie: a=1; a=2", "Cookie: a=2; a=1"},
        {false, "Cookie: x-key=1", "X-Key: 1"},
    };
    configure("");
    for (size_t i = 0; i < COUNT_OF(counted); i++)
        assert_false(same(terms_of(arena_format(&arena, KEYED "%s: a", counted[i])).caller,
                          terms_of(arena_format(&arena, KEYED "%s: b", counted[i])).caller));
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (same(terms_of(arena_format(&arena, KEYED "%s", pairs[i].a)).caller,
                 terms_of(arena_format(&arena, KEYED "%s", pairs[i].b)).caller) != pairs[i].same)
            fail_msg("%s\nand\n%s", pairs[i].a, pairs[i].b);
}

static void routes_match_the_normal_path(void **state)
{
    static const char *const cases[][2] = {
        {"POST /pay?x=/a", "pay"},
        {"POST //pay/", "pay"},
        {"POST /%70ay", "pay"},
        {"POST /PAY", "pay"},
        {"POST /a/../pay", "pay"},
        {"POST /%2e%2e/pay", "pay"},
        {"POST /pay;v=1", "pay"},
        {"POST /x/..%2Fpay", "pay"},
        {"POST /pay#x", "pay"},
        {"POST /x\\..\\pay", "pay"},
        {"PUT /pay", "default"},
        {"POST /payment", "default"},
        {"POST /pay/1", "default"},
        {"POST /%2570ay", "default"},
        {"PUT /o/1/refund", "refund"},
        {"PATCH /o/a%2Fb/refund", "refund"},
        {"PUT /o/refund", "default"},
        {"PUT /o/1/2/refund", "default"},
        {"GET /v1", "v1"},
        {"GET /v1/a/b", "v1"},
        {"GET /v10", "default"},
        {"GET /f/a.csv", "csv"},
        {"GET /f/a.tsv", "default"},
        {"GET /", "root"},
        {"OPTIONS /pay\nAccess-Control-Request-Method: POST", "pay"},
    };
    configure("routes:\n"
              "- {name: pay, match: POST /pay}\n"
              "- {name: refund, match: 'PUT,PATCH /o/{id}/refund'}\n"
              "- {name: v1, match: /v1/*}\n"
              "- {name: csv, match: /f/*.csv}\n"
              "- {name: root, match: /}\n");
    assert_int_equal(policy->warnings.count, 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(ask(cases[i][0]).route->name, cases[i][1]) != 0)
            fail_msg("%s went to %s", cases[i][0], ask(cases[i][0]).route->name);
}

static void statuses_follow_the_preset_and_then_the_operator(void **state)
{
    static const int statuses[] = {200, 302, 400, 401, 409, 422, 429, 500, 502, 503, 504, 999};
    static const char *const cases[][2] = {
        {"", "sssfssfsuuus"},
        {"key: request", "ssfffffuuuuu"},
        {"free_on: 4xx, store_on: [401, 503], unknown_on: [500-501]", "ssfsfffuusus"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        configure(arena_format(&arena, "routes: [{match: /, %s}]", cases[i][0]));
        char found[COUNT_OF(statuses) + 1] = "";
        for (size_t j = 0; j < COUNT_OF(statuses); j++) {
            struct http_message response = {.status = statuses[j]};
            found[j] = "sfu"[outcome_judge(policy->routes, &response).kind];
        }
        assert_string_equal(found, cases[i][1]);
    }
}

static void presets_give_way_only_to_the_route(void **state)
{
    setenv("HOOK_SECRET", "secret", true);
    configure("ttl: 1h\ntimeout: 20m\nroutes:\n"
              "- {match: /click, key: request}\n"
              "- {match: /hook, webhook: github, secret_env: HOOK_SECRET}\n"
              "- {match: GET /link, key: 'query:url', wait: 0s}\n");
    assert_int_equal(terms_of("POST /click").ttl, 10 * SECOND);
    assert_int_equal(terms_of("POST /click\nIdempotency-Key: k").ttl, HOUR);
    assert_int_equal(terms_of("POST /click").deadline, 20 * MINUTE);
    assert_int_equal(ask("POST /click").route->wait, 20 * MINUTE);
    assert_int_equal(ask("GET /click").verdict, ADMIT_PASS);
    assert_int_equal(ask("POST /hook").route->ttl, 7 * DAY);
    assert_int_equal(terms_of("GET /link?url=u").ttl, HOUR);
    assert_int_equal(ask("GET /link?url=u").route->wait, 0);
}

static void a_probe_never_leaves_its_path(void **state)
{
    configure("routes: [{match: /pay, probe: {get: '/by/{key}', json: /s, done: ok}}]");
    struct http_message probe, *retry = request_of(SLICE(KEYED), &arena);
    struct admission admission = ask("POST /pay\nIdempotency-Key: ../a?b#c %");
    assert_true(probe_request(&admission, retry, &probe, &arena));
    assert_string_equal(probe.target.data, "/by/..%2Fa%3Fb%23c%20%25");
    admission = ask("POST /pay\nIdempotency-Key: ..");
    assert_false(probe_request(&admission, retry, &probe, &arena));
}

/* Stores hold these. If one changes, an upgrade forgets keys or refuses their retries. */
static void stored_digests_never_change(void **state)
{
    configure("routes: [{match: /links, key: 'json:/url', caller: 'header:X-User'}]");
    struct terms chosen = terms_of(KEYED "Host: a\nAuthorization: b\nCookie: c=d\n"
                                         "Content-Type: application/json\n\n{\"e\":[1,\"f\"]}");
    struct terms natural = terms_of("POST /links\nX-User: 1\n\n{\"url\":\"u\"}");
    const char *found = arena_format(&arena, "%s %s %s %s %s %llx", hex(chosen.request),
                                     hex(chosen.caller), hex(natural.slot), hex(natural.request),
                                     hex(terms_of(PARTS("a") "--a\r\n\r\nx\r\n--a--").request),
                                     (unsigned long long)natural.caller_rule);
    assert_string_equal(found, "920da20316545da6 05b704b788dae77b 1241db65acdc28bf "
                               "3ec6eabe11226e1b f7a62efb000eb47a 85fedcd8dd1189e5");
}

static void nor_does_the_digest_of_a_large_body(void **state)
{
    configure("");
    struct buffer text = {0};
    buffer_append_text(&text, JSON "{");
    for (int i = 0; i < 500; i++)
        buffer_format(&text, "\"%d\": [{\"b\": \"%*s\\n\", \"\xc3\xa9\": null, \"\": %d}],",
                      i * 7 % 500, i * 11, "", i);
    buffer_append_text(&text, "\"end\": true}");
    assert_string_equal(hex(terms_of(arena_take(&arena, &text).data).request), "6498fbe19c5f40d3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_bare_or_quoted),
        cmocka_unit_test(fingerprints_tell_requests_apart),
        cmocka_unit_test(any_spelling_agrees_and_any_digit_counts),
        cmocka_unit_test(ignored_fields_may_change_or_be_absent),
        cmocka_unit_test(callers_are_their_credentials),
        cmocka_unit_test(routes_match_the_normal_path),
        cmocka_unit_test(statuses_follow_the_preset_and_then_the_operator),
        cmocka_unit_test(presets_give_way_only_to_the_route),
        cmocka_unit_test(a_probe_never_leaves_its_path),
        cmocka_unit_test(stored_digests_never_change),
        cmocka_unit_test(nor_does_the_digest_of_a_large_body),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    policy_free(policy);
    arena_free(&arena);
    return failures;
}
