/* What the wire remembers once its memory has wrapped around. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "wire/attempts.h"

static struct wire_attempts attempts;
static int64_t requests;

/* Gives the number of the request that this one is taken to repeat, or 0. */
static int64_t send_request(const char *key, const char *body, int status)
{
    struct http_exchange exchange = {.request = {.method = SLICE("POST"), .body = slice_of(body)}};
    struct wire_trip trip = {.seen.status = status};
    struct wire_entry entry = {.number = ++requests, .key = slice_of(key), .trip = &trip};
    attempts_begin(&attempts, &exchange, &entry);
    attempts_end(&attempts, &exchange, &entry);
    return entry.retry_of;
}

/* Half are answered, and half are left in doubt. */
static void send_others(int count)
{
    struct arena arena = {0};
    while (count--) {
        const char *unique = arena_format(&arena, "%lld", (long long)requests);
        assert_int_equal(send_request(unique, unique, count % 2 ? 201 : 0), 0);
    }
    arena_free(&arena);
}

static void a_key_is_remembered_for_as_long_as_stated(void **state)
{
    send_request("k", "pay", 201);
    int64_t first = requests;
    send_others(ATTEMPTS_REMEMBERED - 2);
    assert_int_equal(send_request("k", "pay", 201), first);
    send_others(ATTEMPTS_REMEMBERED - 1);
    assert_int_equal(send_request("k", "pay", 201), 0);
}

static void a_doubt_is_remembered_as_long_and_explains_one_retry(void **state)
{
    send_request(NULL, "refund", 0);
    int64_t first = requests;
    send_others(ATTEMPTS_REMEMBERED - 3);
    assert_int_equal(send_request(NULL, "refund", 201), first);
    assert_int_equal(send_request(NULL, "refund", 0), 0);
    send_others(ATTEMPTS_REMEMBERED - 1);
    assert_int_equal(send_request(NULL, "refund", 201), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_remembered_for_as_long_as_stated),
        cmocka_unit_test(a_doubt_is_remembered_as_long_and_explains_one_retry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
