#include "pipeline/profile.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

bool cell_is_number(const struct cell *cell)
{
    return cell->kind == CELL_INTEGER || cell->kind == CELL_REAL || cell->kind == CELL_DECIMAL;
}

static long double decimal_number(const struct cell *cell)
{
    char text[256];
    size_t size = MINIMUM(cell->bytes.size, sizeof text - 1);
    *(char *)mempcpy(text, cell->bytes.data, size) = '\0';
    return strtold(text, NULL);
}

long double cell_number(const struct cell *cell)
{
    if (cell->kind == CELL_INTEGER)
        return (long double)cell->integer;
    return cell->kind == CELL_REAL ? cell->real : decimal_number(cell);
}

static void remember(struct extreme *extreme, const struct cell *cell, long double number)
{
    extreme->cell = *cell;
    extreme->number = number;
    if (!cell_has_bytes(cell))
        return;
    size_t size = MINIMUM(cell->bytes.size, PROFILE_TEXT);
    extreme->cell.bytes = slice_make(extreme->text, size);
    if (size)
        memcpy(extreme->text, cell->bytes.data, size);
}

/* As in SQLite, every number is less than every text. */
static void add_number(struct profile *profile, const struct cell *cell)
{
    long double number = cell_number(cell);
    if (!profile->has_numbers || number < profile->least.number)
        remember(&profile->least, cell, number);
    if (profile->greatest.cell.kind < CELL_TEXT &&
        (!profile->has_numbers || number > profile->greatest.number))
        remember(&profile->greatest, cell, number);
    profile->sum += number;
    profile->has_numbers = true;
    profile->has_fractions |= cell->kind != CELL_INTEGER;
}

static void add_text(struct profile *profile, const struct cell *cell)
{
    const struct cell *least = &profile->least.cell;
    const struct cell *greatest = &profile->greatest.cell;
    if (!profile->has_numbers &&
        (least->kind == CELL_NULL || slice_compare(cell->bytes, least->bytes) < 0))
        remember(&profile->least, cell, 0);
    if (greatest->kind < CELL_TEXT || slice_compare(cell->bytes, greatest->bytes) > 0)
        remember(&profile->greatest, cell, 0);
}

void profiles_add(struct profile *profiles, const struct cell *cells, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        if (cells[i].kind == CELL_NULL)
            profiles[i].nulls++;
        else if (cell_is_number(&cells[i]))
            add_number(&profiles[i], &cells[i]);
        else
            add_text(&profiles[i], &cells[i]);
    }
}

void profile_describe(const struct profile *profile, const char *words[4], struct arena *arena)
{
    words[0] = arena_format(arena, "%lld", (long long)profile->nulls);
    words[1] = cell_text(&profile->least.cell, arena);
    words[2] = cell_text(&profile->greatest.cell, arena);
    if (!profile->has_numbers)
        words[3] = "";
    else if (profile->has_fractions)
        words[3] = arena_format(arena, "%.15Lg", profile->sum);
    else
        words[3] = arena_format(arena, "%.0Lf", profile->sum);
}

static bool is_recent(long double instant, int64_t since)
{
    return instant >= (long double)(since - since % SECOND) &&
           instant <= (long double)(clock_wall() + SECOND);
}

/* Without an offset, it may be UTC or local time. */
static bool is_recent_text(struct slice bytes, int64_t since)
{
    char text[PROFILE_TEXT + 1];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(bytes));
    struct tm parts = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && *rest ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (!rest)
        return false;
    struct tm zone = {0};
    strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
    struct tm local = parts;
    return is_recent((long double)(timegm(&parts) - zone.tm_gmtoff) * SECOND, since) ||
           is_recent((long double)mktime(&local) * SECOND, since);
}

bool profile_is_load_time(const struct profile *profile, int64_t since)
{
    const struct extreme *latest = &profile->greatest;
    /* SQLite's strftime('%s') gives its digits as text. */
    int64_t digits = 0;
    if (latest->cell.kind == CELL_TEXT && !slice_to_integer(latest->cell.bytes, &digits))
        return is_recent_text(latest->cell.bytes, since);
    const long double julian_1970 = 2440587.5L;
    long double number = digits ? (long double)digits : latest->number;
    return is_recent(number * SECOND, since) || is_recent(number, since) ||
           is_recent(number / 1e3L, since) || is_recent(number / 1e6L, since) ||
           is_recent((number - julian_1970) * DAY, since);
}
