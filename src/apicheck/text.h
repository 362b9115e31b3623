/* Small pieces of text that the checker builds in arenas. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

const char *text_replace(struct slice text, struct slice old, struct slice new,
                         struct arena *arena);
/* Percent-encoded for a path or a query. */
const char *text_for_url(struct slice text, struct arena *arena);
/* "/path?query" with `name` set to `value`, which is encoded here. */
const char *text_with_parameter(struct slice target, struct slice name, struct slice value,
                                struct arena *arena);
/* About `most` bytes in whole characters, and "..." if there was more. */
const char *text_shortened(struct slice text, size_t most, struct arena *arena);
