/* Many records, as a table or as a JSON array. */
#pragma once

#include "base/arena.h"
#include "core/record.h"

#include <stdio.h>

enum { LISTING_COLUMNS = 7 };

/* Start with {stream, json}, prepare every record, and then print each. */
struct listing {
    FILE *stream;
    bool json;
    bool changed;  /* the records have been changed since they were read */
    int64_t count; /* printed so far */
    size_t widths[LISTING_COLUMNS];
    struct buffer prepared;
    struct buffer line;
    struct arena scratch;
};

/* Widens the columns to fit the record. Gives what listing_print takes, until the next call. */
struct slice listing_prepare(struct listing *listing, const struct record *record);
void listing_print(struct listing *listing, struct slice prepared);
/* Also frees it. */
void listing_end(struct listing *listing);
