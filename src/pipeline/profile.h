/* A column in brief: its nulls, least and greatest value, and sum. */
#pragma once

#include "table/database.h"

/* Longer texts are compared, and kept, by their start. */
enum { PROFILE_TEXT = 64 };

struct extreme {
    struct cell cell;
    long double number;
    char text[PROFILE_TEXT];
};

/* A zeroed profile is ready. It points into itself, so it must not move. */
struct profile {
    int64_t nulls;
    bool has_numbers;
    bool has_fractions;
    long double sum;
    struct extreme least;
    struct extreme greatest;
};

bool cell_is_number(const struct cell *cell);
long double cell_number(const struct cell *cell);

/* Adds each cell of a row to its column's profile. */
void profiles_add(struct profile *profiles, const struct cell *cells, size_t width);
/* Nulls, least, greatest and sum. */
void profile_describe(const struct profile *profile, const char *words[4], struct arena *arena);

/* Whether the greatest value is an instant between `since`, by clock_wall, and now. */
bool profile_is_load_time(const struct profile *profile, int64_t since);
