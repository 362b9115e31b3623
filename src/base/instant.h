/* Points in time as data holds them, to the nanosecond. */
#pragma once

#include "base/units.h"

struct instant {
    int64_t seconds;     /* since 1970, in UTC */
    int32_t nanoseconds; /* 0 to 999,999,999 */
};

/* Reads ISO 8601, RFC 3339 and SQL's forms: "2026-06-02", "2026/6/2 9:30", "20260602T093000Z",
 * "2026-06-02 09:30:00.123456+02". A time without a zone is in UTC. False for anything else,
 * including days that do not exist. */
bool instant_parse(struct slice text, struct instant *instant);

enum date_order { DATE_YEAR_FIRST, DATE_DAY_FIRST, DATE_MONTH_FIRST };

/* An instant, and how it was written. */
struct written_instant {
    struct instant instant;
    bool has_time;
    bool has_zone;
    int fraction_digits; /* up to the last that is not zero */
};

/* Also reads "02/06/2026 9:30 PM" and "2.6.2026", unless `order` is DATE_YEAR_FIRST. */
bool instant_read(struct slice text, enum date_order order, struct written_instant *written);

struct instant instant_from_milliseconds(int64_t wall);
int64_t instant_milliseconds(struct instant instant);
struct instant instant_add(struct instant instant, int64_t milliseconds);

/* "2026-06-02T09:30:00.123456Z", with no trailing zeroes in the fraction. */
struct words instant_words(struct instant instant);
/* The same with a fraction of exactly 0 to 9 digits. */
struct words instant_words_cut(struct instant instant, int fraction_digits);
