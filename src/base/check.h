/* Assertions, always on, for idem's own bugs. The world's failures use struct error. */
#pragma once

#include <stddef.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MINIMUM(a, b) ((a) < (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))
#define QUOTED(text) #text
#define TEXT_OF(number) QUOTED(number)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

_Noreturn void check_failed(const char *condition, const char *file, int line);

/* Ends the program with "out of memory". For the commands only: the library reports it. */
_Noreturn void check_out_of_memory(void);

/* Returns `allocated`, or ends the program if it is NULL. For the commands only. */
__attribute__((returns_nonnull)) static inline void *must(void *allocated)
{
    if (!allocated)
        check_out_of_memory();
    return allocated;
}
