#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Gives a new error, since the arguments and the reason may point into the error. */
PRINTF_LIKE(2, 0)
static struct error compose(const char *reason, const char *format, va_list arguments)
{
    struct error composed;
    vsnprintf(composed.message, sizeof composed.message, format, arguments);
    size_t used = strlen(composed.message);
    size_t room = sizeof composed.message - used;
    if (reason && room > 3)
        snprintf(composed.message + used, room, ": %.*s", (int)(room - 3), reason);
    return composed;
}

void error_vwrite(struct error *error, const char *format, va_list arguments)
{
    *error = compose(NULL, format, arguments);
}

void error_write(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vwrite(error, format, arguments);
    va_end(arguments);
}

void error_write_errno(struct error *error, const char *format, ...)
{
    char room[128];
    const char *reason = strerror_r(errno, room, sizeof room);
    va_list arguments;
    va_start(arguments, format);
    *error = compose(reason, format, arguments);
    va_end(arguments);
}

void error_write_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *error = compose(error->message, format, arguments);
    va_end(arguments);
}
