/* Names of columns, as people type them and as messages list them. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* Lower case with no spaces around it. */
const char *name_fold(struct slice name, struct arena *arena);
/* Splits "COLUMN=VALUE". False if there is no "=". */
bool assignment_split(const char *text, struct arena *arena, const char **column,
                      struct slice *value);

/* Appends the name at `index` of a list of `count`, of which only the start is shown. */
void name_append_listed(struct buffer *out, const char *name, size_t index, size_t count);
