/* A failure of the world, in words: what failed, on which input, and what to do.
 *
 * A function that can fail takes a `struct error *` last, and returns false or NULL. */
#pragma once

#include "base/check.h"

#include <stdarg.h>
#include <stdbool.h>

struct error {
    char message[1024];
};

PRINTF_LIKE(2, 3) void error_write(struct error *error, const char *format, ...);
PRINTF_LIKE(2, 0) void error_vwrite(struct error *error, const char *format, va_list arguments);
PRINTF_LIKE(2, 3) void error_write_errno(struct error *error, const char *format, ...);
PRINTF_LIKE(2, 3) void error_write_prefix(struct error *error, const char *format, ...);

static inline bool error_false(void)
{
    return false;
}

/* Each gives false, for `return error_set(error, "...", ...)`. They are macros so that static
 * analysis sees this. error_errno adds ": " and the text for errno; error_prefix puts context and
 * ": " before the message that is there. */
#define error_set(...) (error_write(__VA_ARGS__), error_false())
#define error_errno(...) (error_write_errno(__VA_ARGS__), error_false())
#define error_prefix(...) (error_write_prefix(__VA_ARGS__), error_false())
