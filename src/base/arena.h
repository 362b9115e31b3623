/* Memory that is freed all at once. A zeroed arena is empty and ready. */
#pragma once

#include "base/buffer.h"

#include <stdalign.h>

struct arena_block {
    struct arena_block *older;
    size_t size;
    alignas(max_align_t) char bytes[];
};

struct arena {
    struct arena_block *newest;
    size_t used; /* bytes taken from the newest block */
};

/* The slow path of arena_try: starts a block with room for `size`. */
bool arena_add_block(struct arena *arena, size_t size);

/* For the library: NULL or false when memory runs out. The bytes are aligned, and not zeroed. */
static inline void *arena_try(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    bool fits = arena->newest && size <= arena->newest->size - arena->used;
    if (!fits && !arena_add_block(arena, size))
        return NULL;
    arena->used += size;
    return arena->newest->bytes + arena->used - size;
}

/* Repoints `slice` at a terminated copy of its bytes. */
bool arena_try_keep(struct arena *arena, struct slice *slice);

/* The rest are for the commands, and end the program when memory runs out. */

/* Zeroed room for `count` items. */
__attribute__((returns_nonnull)) void *arena_array(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_array(arena, 1, sizeof(type)))

/* Returns `items` with room for one more, zeroed, after `count`. The array must have been grown
 * from NULL by this function alone. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);
/* Adds a zeroed item to such an array, and gives its address. */
#define ARENA_PUSH(arena, items, count)                                                            \
    ((items) = arena_grow(arena, items, count, sizeof(__typeof__(*(items)))), &(items)[(count)++])

/* Copies are terminated. */
struct slice arena_copy(struct arena *arena, struct slice bytes);
char *arena_text(struct arena *arena, struct slice bytes);
/* Also frees the buffer. */
struct slice arena_take(struct arena *arena, struct buffer *buffer);
PRINTF_LIKE(2, 3) char *arena_format(struct arena *arena, const char *format, ...);
PRINTF_LIKE(2, 0) char *arena_vformat(struct arena *arena, const char *format, va_list arguments);

/* Forgets every allocation, and keeps one small block for the next use. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
