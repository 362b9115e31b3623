#include "base/clock.h"
#include "base/instant.h"
#include "base/random.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void reads_each_form(void **state)
{
    static const char *const cases[][2] = {
        {"2026-06-02", "2026-06-02T00:00:00Z"},
        {"2026/6/2 9:30", "2026-06-02T09:30:00Z"},
        {"20260602T093000Z", "2026-06-02T09:30:00Z"},
        {"2026-06-02 09:30:00.123456789+02", "2026-06-02T07:30:00.123456789Z"},
        {"2026-06-02t23:30:00,50 -0530", "2026-06-03T05:00:00.5Z"},
        {"2024-02-29 12:00 AM UTC", "2024-02-29T00:00:00Z"},
        {"1969-12-31T24:00:00", "1970-01-01T00:00:00Z"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instant instant;
        assert_true(instant_parse(slice_of(cases[i][0]), &instant));
        struct words words = instant_words(instant);
        assert_string_equal(words.text, cases[i][1]);
    }
}

static void refuses_the_rest(void **state)
{
    static const char *const cases[] = {
        "",           "2026-02-29",      "1900-02-29",       "2026-13-01",
        "01/02/2026", "2026-06-02T",     "2026-06-02 25:00", "2026-06-02 09:30 CET",
        "1780392600", "2026-06-02 09:3", "2026-06/02",       "2026-06-02 13:00 PM",
    };
    struct instant instant;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(instant_parse(slice_of(cases[i]), &instant));
}

static void follows_the_order_of_day_and_month(void **state)
{
    struct written_instant day_first, month_first;
    assert_true(instant_read(SLICE("01.02.2026"), DATE_DAY_FIRST, &day_first));
    assert_true(instant_read(SLICE("2/1/2026"), DATE_MONTH_FIRST, &month_first));
    assert_int_equal(day_first.instant.seconds, month_first.instant.seconds);
}

/* instant_words rests on the C library's calendar. */
static void agrees_with_the_c_library(void **state)
{
    uint64_t random = 1;
    for (int i = 0; i < 20000; i++) {
        int64_t wall = (int64_t)random_below(&random, 3000000 * DAY) - 700000 * DAY;
        struct instant parsed;
        assert_true(
            instant_parse(slice_of(instant_words(instant_from_milliseconds(wall)).text), &parsed));
        assert_true(instant_milliseconds(parsed) == wall);
    }
}

static void the_clock_is_written_to_the_millisecond(void **state)
{
    assert_string_equal(clock_words(0).text, "1970-01-01T00:00:00.000Z");
    assert_string_equal(clock_words(1780392600050).text, "2026-06-02T09:30:00.050Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_form),
        cmocka_unit_test(refuses_the_rest),
        cmocka_unit_test(follows_the_order_of_day_and_month),
        cmocka_unit_test(agrees_with_the_c_library),
        cmocka_unit_test(the_clock_is_written_to_the_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
