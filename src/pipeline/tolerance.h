/* How far two numbers may be apart, and still count as the same. */
#pragma once

#include "table/database.h"

/* A zeroed tolerance forgives nothing. */
struct tolerance {
    long double absolute;
    long double relative;
    bool forgives_rounding; /* floats that were summed in another order */
};

/* "0.01" or "0.1%". */
bool tolerance_parse(const char *text, struct tolerance *tolerance, struct error *error);
bool tolerance_is_given(struct tolerance tolerance);
/* False unless both are numbers. */
bool tolerance_covers(struct tolerance tolerance, const struct cell *a, const struct cell *b);
