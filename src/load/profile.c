#include "load/profile.h"

#include "load/number.h"
#include "load/type.h"

#include <math.h>

static unsigned profile_number(const struct number *number)
{
    int64_t integer;
    double real;
    if (number->is_whole)
        return number_to_integer(number, &integer) ? profile_integer(integer) : SEEN_LONG_NUMBER;
    return number_to_real(number, &real) ? SEEN_DECIMAL : SEEN_LONG_NUMBER;
}

static unsigned profile_time(struct slice text, enum date_order order)
{
    struct written_instant time;
    /* Unless dates are announced, "2026.1.2" is a version and "20260102" a code. */
    if (!instant_read(text, order, &time) || (text.data[4] != '-' && order == DATE_YEAR_FIRST) ||
        (!time.has_time && order == DATE_YEAR_FIRST && text.size < sizeof "2026-06-02" - 1) ||
        time.fraction_digits > POSTGRES_FRACTION_DIGITS)
        return SEEN_TEXT;
    return time.has_zone ? SEEN_TIMESTAMPTZ : time.has_time ? SEEN_TIMESTAMP : SEEN_DATE;
}

static unsigned profile_bare(struct slice text, struct notation notation, bool for_postgres,
                             struct buffer *scratch)
{
    struct number number;
    if (number_parse(number_unmark(text, notation.decimal_mark, scratch), &number))
        return number.is_padded || number.is_code ? SEEN_TEXT : profile_number(&number);
    if (!for_postgres)
        return SEEN_TEXT;
    if (slice_is_fold(text, "true") || slice_is_fold(text, "false"))
        return SEEN_BOOLEAN;
    return profile_time(text, notation.date_order);
}

unsigned profile_with_care(struct field field, struct notation notation, bool for_postgres,
                           struct buffer *scratch)
{
    struct number number;
    switch (field.kind) {
    case FIELD_NULL:
        return 0;
    case FIELD_BARE:
        return profile_bare(field.bytes, notation, for_postgres, scratch);
    case FIELD_TEXT:
        return for_postgres ? profile_time(field.bytes, notation.date_order) : SEEN_TEXT;
    case FIELD_NUMBER:
        return number_parse(field.bytes, &number) ? profile_number(&number) : SEEN_LONG_NUMBER;
    case FIELD_BOOLEAN:
        return SEEN_BOOLEAN;
    case FIELD_JSON:
        return SEEN_JSON;
    case FIELD_BLOB:
        return SEEN_BLOB;
    case FIELD_INTEGER:
        return profile_integer(field_integer(field));
    case FIELD_REAL:
        /* SQLite would store NULL for NaN. */
        return isnan(field_real(field)) ? SEEN_LONG_NUMBER : SEEN_REAL;
    }
    return SEEN_TEXT;
}
