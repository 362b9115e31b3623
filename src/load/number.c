#include "load/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MANTISSA_DIGITS = 19, LONGEST_NUMBER = 100000, LARGEST_EXPONENT = 99999 };

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && ascii_is_digit(*at))
        at++;
    return at;
}

static bool parse_exponent(const char *at, const char *end, int *exponent)
{
    bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    if (at == end)
        return false;
    for (; at < end; at++) {
        if (!ascii_is_digit(*at) || *exponent > LARGEST_EXPONENT / 10)
            return false;
        *exponent = *exponent * 10 + (*at - '0');
    }
    *exponent *= negative ? -1 : 1;
    return true;
}

bool number_parse(struct slice text, struct number *number)
{
    if (text.size == 0 || text.size > LONGEST_NUMBER)
        return false;
    const char *end = text.data + text.size;
    const char *start = text.data + (text.data[0] == '-' || text.data[0] == '+');
    const char *point = skip_digits(start, end);
    bool has_point = point < end && *point == '.';
    const char *stop = has_point ? skip_digits(point + 1, end) : point;
    int exponent = 0;
    if (stop - start == has_point ||
        (stop < end && (ascii_lower(*stop) != 'e' || !parse_exponent(stop + 1, end, &exponent))))
        return false;

    const char *first = start;
    const char *last = stop;
    while (first < last && *first <= '0')
        first++;
    while (first < last && last[-1] <= '0')
        last--;
    uint64_t mantissa = 0;
    for (const char *at = first; at < last; at++)
        if (at != point)
            mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    bool negative = text.data[0] == '-';
    *number = (struct number){
        .text = text,
        .first = first,
        .digits = (int)(last - first) - (first < point && point < last),
        .magnitude = first == last ? 0 : (int)(point - first) + (first > point) + exponent,
        .scale = (int)(stop - point) - has_point - exponent,
        .mantissa = mantissa,
        .negative = negative,
        .is_whole = point == end,
        .is_padded = text.data[0] == '+' || (*start == '0' && point - start > 1) ||
                     (negative && point == end && first == last),
        .is_code = stop < end && !has_point && ascii_is_digit(stop[1]),
    };
    return true;
}

struct slice number_unmark(struct slice text, enum decimal_mark mark, struct buffer *scratch)
{
    if (mark == MARK_PLAIN)
        return text;
    char decimal = mark == MARK_COMMA ? ',' : '.';
    char grouping = mark == MARK_COMMA ? '.' : ',';
    size_t whole = slice_find(text, decimal);
    bool grouped = slice_find(text, grouping) < text.size;
    buffer_clear(scratch);
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        bool at_thousands = grouped && i > 0 && i < whole && (whole - i) % 4 == 0 &&
                            ascii_is_digit(text.data[i - 1]);
        if (at_thousands != (byte == grouping))
            return (struct slice){0};
        if (!at_thousands)
            buffer_append_byte(scratch, (char)(byte == decimal ? '.' : byte));
    }
    return buffer_slice(scratch);
}

bool number_to_integer(const struct number *number, int64_t *value)
{
    if (number->magnitude > MANTISSA_DIGITS || number->digits > number->magnitude)
        return false;
    uint64_t size = number->mantissa;
    for (int place = number->digits; place < number->magnitude; place++)
        size *= 10;
    if (size > (uint64_t)INT64_MAX + number->negative)
        return false;
    *value = (int64_t)(number->negative ? 0 - size : size);
    return true;
}

static bool prints_alike(const struct number *number, double value)
{
    char text[40];
    struct number printed;
    if (number->digits > DBL_DECIMAL_DIG)
        return false;
    snprintf(text, sizeof text, "%.*e", MAXIMUM(number->digits - 1, 0), value);
    return number_parse(slice_of(text), &printed) && printed.mantissa == number->mantissa &&
           printed.magnitude == number->magnitude;
}

double short_number_to_real(struct short_number number)
{
    return (double)number.digits / powers_of_ten[number.scale];
}

bool number_to_real(const struct number *number, double *value)
{
    /* Both factors are exact here, so the one rounding gives the nearest double. */
    int power = number->magnitude - number->digits;
    if (number->digits <= DBL_DIG && abs(power) < (int)COUNT_OF(powers_of_ten)) {
        double size = (double)number->mantissa;
        size = power < 0 ? size / powers_of_ten[-power] : size * powers_of_ten[power];
        *value = number->negative ? -size : size;
        return true;
    }
    char *text = must(strndup(number->text.data, number->text.size));
    *value = strtod(text, NULL);
    free(text);
    return prints_alike(number, *value);
}

bool number_fits_float(const struct number *number)
{
    double value = 0;
    if (!number_to_real(number, &value) || fabs(value) > FLT_MAX)
        return false;
    return (number->digits <= FLT_DIG && fabs(value) >= FLT_MIN) ||
           prints_alike(number, (float)value);
}

void number_append_sortable(struct buffer *out, const struct number *number)
{
    char *start = must(buffer_reserve(out, (size_t)number->digits + 5));
    char *at = start;
    *at++ = (char)(number->digits == 0 ? 2 : number->negative ? 1 : 3);
    if (number->digits > 0) {
        int flip = number->negative ? 0xff : 0;
        int biased = number->magnitude + (1 << 23);
        for (int shift = 16; shift >= 0; shift -= 8)
            *at++ = (char)((biased >> shift) ^ flip);
        const char *digit = number->first;
        for (int i = 0; i < number->digits; i++) {
            digit += *digit == '.';
            *at++ = (char)(*digit++ ^ flip);
        }
        *at++ = (char)flip;
    }
    out->size += (size_t)(at - start);
}
