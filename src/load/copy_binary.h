/* The binary format of PostgreSQL's COPY, which the server reads in half the time of text. */
#pragma once

#include "load/plan.h"

/* Whether every value of the input has a binary form that is known without asking the server. */
bool copy_binary_suits(const struct plan *plan);

void copy_binary_begin(struct buffer *out);
void copy_binary_begin_row(struct buffer *out, size_t width);
/* False if the value is out of the type's range. */
bool copy_binary_append(struct buffer *out, const struct cell *cell, const struct type *type);
void copy_binary_end(struct buffer *out);
