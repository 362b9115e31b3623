/* Sorts values into the classes from which a new column's type is chosen. */
#pragma once

#include "load/field.h"
#include "load/number.h"

enum seen {
    SEEN_INTEGER = 1 << 0,
    SEEN_WIDE_INTEGER = 1 << 1, /* fits 64 bits, but not a double */
    SEEN_DECIMAL = 1 << 2,      /* a double gives its digits back */
    SEEN_LONG_NUMBER = 1 << 3,  /* no machine type does */
    SEEN_REAL = 1 << 4,         /* a double already */
    SEEN_BOOLEAN = 1 << 5,
    SEEN_DATE = 1 << 6,
    SEEN_TIMESTAMP = 1 << 7,
    SEEN_TIMESTAMPTZ = 1 << 8,
    SEEN_JSON = 1 << 9,
    SEEN_BLOB = 1 << 10,
    SEEN_TEXT = 1 << 11,
    SEEN_POINT_ZERO = 1 << 12, /* "7.0", as data frames write whole numbers */
};

static inline bool integer_fits_real(int64_t value)
{
    return value >= -(INT64_C(1) << 53) && value <= INT64_C(1) << 53;
}

static inline unsigned profile_integer(int64_t value)
{
    return integer_fits_real(value) ? SEEN_INTEGER : SEEN_WIDE_INTEGER;
}

/* The slow path of profile_field. */
unsigned profile_with_care(struct field field, struct notation notation, bool for_postgres,
                           struct buffer *scratch);

/* One class, or none for NULL. Text is tried as a time or a truth value only `for_postgres`,
 * since SQLite has no such types. */
static inline unsigned profile_field(struct field field, struct notation notation,
                                     bool for_postgres, struct buffer *scratch)
{
    struct short_number number;
    bool is_plain = field.kind == FIELD_NUMBER ||
                    (field.kind == FIELD_BARE && notation.decimal_mark != MARK_COMMA);
    if (!is_plain || !number_is_short(field.bytes, &number))
        return profile_with_care(field, notation, for_postgres, scratch);
    if (number.scale == 0)
        return SEEN_INTEGER;
    return number.scale == 1 && field.bytes.data[field.bytes.size - 1] == '0' ? SEEN_POINT_ZERO
                                                                              : SEEN_DECIMAL;
}
