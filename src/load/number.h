/* Decimal numbers of any length, and which machine types hold them exactly. */
#pragma once

#include "base/buffer.h"
#include "load/settings.h"

#include <float.h>

/* The value is 0.DIGITS times ten to the `magnitude`. */
struct number {
    struct slice text;
    const char *first; /* the first digit that is not zero */
    int digits;        /* from there to the last that is not zero; none for 0 */
    int magnitude;
    int scale;         /* of the last digit written, zero or not: 2 for "1.50" */
    uint64_t mantissa; /* those digits, if there are at most 19 */
    bool negative;
    bool is_whole;  /* written with no point and no exponent */
    bool is_padded; /* "007", "+44" or "-0": as a number it would lose a character that counts */
    bool is_code;   /* "12E3" is more often a name than a number */
};

/* Digits with an optional sign, point and exponent, and nothing around them. */
bool number_parse(struct slice text, struct number *number);

/* Most numbers are plain and short: at most 15 digits, with no padding, exponent or bare point.
 * Every numeric type holds those exactly, so they need no closer look. */
struct short_number {
    int64_t digits; /* with the sign, and without the point */
    int scale;      /* how many stand after the point */
};

static inline bool number_is_short(struct slice text, struct short_number *number)
{
    if (text.size == 0 || text.size > DBL_DIG)
        return false;
    bool negative = text.data[0] == '-';
    const char *start = text.data + negative;
    const char *end = text.data + text.size;
    const char *at = start;
    int64_t digits = 0;
    for (; at < end && ascii_is_digit(*at); at++)
        digits = digits * 10 + (*at - '0');
    if (at == start || (at - start > 1 && *start == '0'))
        return false;
    number->scale = 0;
    if (at + 1 < end && *at == '.') {
        number->scale = (int)(end - ++at);
        for (; at < end && ascii_is_digit(*at); at++)
            digits = digits * 10 + (*at - '0');
    }
    number->digits = negative ? -digits : digits;
    return at == end && (digits || !negative);
}

double short_number_to_real(struct short_number number);

/* Rewrites "1.234,5" or "1,234.5" in `scratch` as "1234.5". Text that is not a number under that
 * mark gives the empty slice. Under MARK_PLAIN, gives `text`. */
struct slice number_unmark(struct slice text, enum decimal_mark mark, struct buffer *scratch);

/* False if there is a fraction, or it does not fit. */
bool number_to_integer(const struct number *number, int64_t *value);
/* Gives the nearest double. False if that would not print as the same digits. */
bool number_to_real(const struct number *number, double *value);
/* Whether the nearest float would print as the same digits. */
bool number_fits_float(const struct number *number);

/* Appends bytes that sort as the values do, and are equal for 1.5 and 1.50. */
void number_append_sortable(struct buffer *out, const struct number *number);
