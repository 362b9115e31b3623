#include "pipeline/tolerance.h"

#include "pipeline/profile.h"

#include <math.h>
#include <stdlib.h>

bool tolerance_parse(const char *text, struct tolerance *tolerance, struct error *error)
{
    char *end;
    long double value = strtold(text, &end);
    bool is_relative = strcmp(end, "%") == 0;
    if (end == text || (*end && !is_relative) || !isfinite(value) || value < 0)
        return error_set(error, "--tolerance: \"%s\" is not like 0.01 or 0.1%%", text);
    *tolerance = is_relative ? (struct tolerance){.relative = value / 100}
                             : (struct tolerance){.absolute = value};
    return true;
}

bool tolerance_is_given(struct tolerance tolerance)
{
    return tolerance.absolute > 0 || tolerance.relative > 0;
}

/* Where large terms cancel, what is left has few significant bits. */
static bool is_remainder(double number)
{
    return number != 0 && fabs(number) < 1 && (double)(float)number == number;
}

/* Debits and credits that cancel leave an error far beyond the last digits of their sum. Numbers
 * that are merely tiny, such as probabilities, get no such allowance. */
static bool differ_by_cancelling(double a, double b)
{
    double gap = fabs(a - b);
    return gap <= 1e-9 && (gap <= 1e-6 * fabs(a) || is_remainder(a) || is_remainder(b));
}

bool tolerance_covers(struct tolerance tolerance, const struct cell *a, const struct cell *b)
{
    if (!cell_is_number(a) || !cell_is_number(b))
        return false;
    bool are_floats = a->kind == CELL_REAL && b->kind == CELL_REAL;
    if (are_floats && tolerance.forgives_rounding) {
        tolerance.relative = MAXIMUM(tolerance.relative, 1e-12L);
        if (differ_by_cancelling(a->real, b->real))
            return true;
    }
    if (!tolerance_is_given(tolerance))
        return false;
    long double x = cell_number(a);
    long double y = cell_number(b);
    long double size = MAXIMUM(fabsl(x), fabsl(y));
    /* In binary, 1.01 and 1.00 are a little more than 0.01 apart. */
    long double slack = size * (are_floats ? 1e-15L : 1e-19L);
    return isfinite(size) && fabsl(x - y) <= tolerance.absolute + tolerance.relative * size + slack;
}
