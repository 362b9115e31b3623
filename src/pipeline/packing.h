/* Rows as bytes, which are equal if and only if the rows are. */
#pragma once

#include "table/database.h"

struct packed_row {
    uint64_t hash;
    struct slice bytes;
};

void cells_append(struct buffer *out, const struct cell *cells, size_t width);
struct packed_row packed_row_of(struct slice bytes);
/* Both of those. Overwrites `room`, and points into it. */
struct packed_row cells_pack(struct buffer *room, const struct cell *cells, size_t width);
/* The cells point into `bytes`. Returns how many of those the row takes. */
size_t cells_unpack(struct slice bytes, struct cell *cells, size_t width);
