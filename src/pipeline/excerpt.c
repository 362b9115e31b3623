#include "pipeline/excerpt.h"

const char *cell_excerpt(struct cell cell, struct arena *arena)
{
    enum { LONGEST = 160 };
    if (!cell_has_bytes(&cell) || cell.bytes.size <= LONGEST)
        return cell_text(&cell, arena);
    cell.bytes = (cell.kind == CELL_TEXT ? slice_shorten : slice_first)(cell.bytes, LONGEST);
    return arena_format(arena, "%s…", cell_text(&cell, arena));
}

/* How much of the start can go, so that a little is left before the first difference. */
static size_t size_to_skip(struct slice a, struct slice b)
{
    enum { CONTEXT = 20 };
    size_t size = 0;
    while (size < MINIMUM(a.size, b.size) && a.data[size] == b.data[size])
        size++;
    return slice_shorten(a, size - MINIMUM(size, CONTEXT)).size;
}

void cells_tell_apart(struct cell a, struct cell b, const char **a_text, const char **b_text,
                      struct arena *arena)
{
    static const char *const kinds[] = {"null", "integer", "real", "decimal", "text", "blob"};
    if (!*a_text || !*b_text || strcmp(*a_text, *b_text) != 0)
        return;
    if (a.kind != b.kind) {
        *a_text = arena_format(arena, "%s (%s)", *a_text, kinds[a.kind]);
        *b_text = arena_format(arena, "%s (%s)", *b_text, kinds[b.kind]);
    } else if (cell_has_bytes(&a)) {
        size_t skipped = size_to_skip(a.bytes, b.bytes);
        a.bytes = slice_from(a.bytes, skipped);
        b.bytes = slice_from(b.bytes, skipped);
        *a_text = arena_format(arena, "…%s", cell_excerpt(a, arena));
        *b_text = arena_format(arena, "…%s", cell_excerpt(b, arena));
    }
}
