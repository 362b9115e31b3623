#include "base/arena.h"

#include <stdlib.h>

/* Blocks double between these sizes. The smallest suits malloc's per-thread cache. */
enum { SMALLEST_BLOCK = 1000, LARGEST_KEPT_BLOCK = 16 * 1024, LARGEST_BLOCK = 1024 * 1024 };

bool arena_add_block(struct arena *arena, size_t size)
{
    struct arena_block *older = arena->newest;
    size_t room = older ? MINIMUM(older->size * 2, (size_t)LARGEST_BLOCK) : SMALLEST_BLOCK;
    room = MAXIMUM(room, size);
    struct arena_block *block = malloc(sizeof *block + room);
    if (!block)
        return false;
    *block = (struct arena_block){older, room};
    *arena = (struct arena){.newest = block};
    return true;
}

bool arena_try_keep(struct arena *arena, struct slice *slice)
{
    char *copy = arena_try(arena, slice->size + 1);
    if (!copy)
        return false;
    if (slice->size)
        memcpy(copy, slice->data, slice->size);
    copy[slice->size] = '\0';
    slice->data = copy;
    return true;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total))
        check_out_of_memory();
    return memset(must(arena_try(arena, total)), 0, total);
}

/* The capacity is implied by the count: the next power of two, and at least FIRST_CAPACITY. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    enum { FIRST_CAPACITY = 4 };
    if (!items)
        return arena_array(arena, FIRST_CAPACITY, size);
    if (count >= FIRST_CAPACITY && (count & (count - 1)) == 0)
        return memcpy(arena_array(arena, count * 2, size), items, count * size);
    memset((char *)items + count * size, 0, size);
    return items;
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    if (!arena_try_keep(arena, &bytes))
        check_out_of_memory();
    return bytes;
}

char *arena_text(struct arena *arena, struct slice bytes)
{
    return (char *)arena_copy(arena, bytes).data;
}

struct slice arena_take(struct arena *arena, struct buffer *buffer)
{
    struct slice copy = arena_copy(arena, buffer_slice(buffer));
    buffer_free(buffer);
    return copy;
}

char *arena_vformat(struct arena *arena, const char *format, va_list arguments)
{
    struct buffer buffer = {0};
    buffer_vformat(&buffer, format, arguments);
    return (char *)arena_take(arena, &buffer).data;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->newest;
    if (kept && kept->size <= LARGEST_KEPT_BLOCK) {
        arena->newest = kept->older;
        kept->older = NULL;
    } else {
        kept = NULL;
    }
    arena_free(arena);
    arena->newest = kept;
}

void arena_free(struct arena *arena)
{
    /* The arena may itself live in one of its blocks. */
    struct arena_block *block = arena->newest;
    *arena = (struct arena){0};
    while (block) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}
