/* Why a value would not survive in a column, and what to tell the user about it. */
#pragma once

#include "base/units.h"
#include "load/type.h"

enum problem {
    FITS,
    NOT_A_NUMBER,
    NOT_A_TIME,
    NOT_A_CLOCK,
    NOT_A_TRUTH,
    /* --type accepts these. */
    LOSES_PADDING,
    LOSES_SPELLING,
    LOSES_DIGITS,
    LOSES_TIME,
    LOSES_ZONE,
    /* Nothing accepts these. */
    NOT_WHOLE,
    OUT_OF_RANGE,
    TOO_LONG,
    HAS_ZERO_BYTE,
    REPEATS_MEMBER,
};

/* Names the column, the value and the remedy, and gives false. */
bool problem_fail(enum problem problem, struct slice value, const struct type *type,
                  const char *column, struct error *error);

/* For text that is not a time as it stands: the option that would make it one, or NULL. */
const char *advice_on_date(struct slice text);
/* The same for a number. */
const char *advice_on_number(struct slice text);

/* The start of a value, to quote in a message. */
struct words value_words(struct slice text);
