#include "pipeline/excerpt.h"

const char *cell_excerpt(struct cell cell, struct arena *arena)
{
    enum { LONGEST = 160 };
    if (cell.kind < CELL_DECIMAL || cell.bytes.size <= LONGEST)
        return cell_text(&cell, arena);
    for (cell.bytes.size = LONGEST; cell.kind == CELL_TEXT && cell.bytes.size &&
                                    (cell.bytes.data[cell.bytes.size] & 0xc0) == 0x80;)
        cell.bytes.size--;
    return arena_format(arena, "%s…", cell_text(&cell, arena));
}

/* How much of the start can go, so that a little is left before the first difference. */
static size_t size_to_skip(struct slice a, struct slice b)
{
    enum { CONTEXT = 20 };
    size_t size = 0;
    while (size < MINIMUM(a.size, b.size) && a.data[size] == b.data[size])
        size++;
    size -= MINIMUM(size, CONTEXT);
    while (size && (a.data[size] & 0xc0) == 0x80)
        size--;
    return size;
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
    } else if (a.kind >= CELL_DECIMAL) {
        size_t skipped = size_to_skip(a.bytes, b.bytes);
        a.bytes = slice_from(a.bytes, skipped);
        b.bytes = slice_from(b.bytes, skipped);
        *a_text = arena_format(arena, "…%s", cell_excerpt(a, arena));
        *b_text = arena_format(arena, "…%s", cell_excerpt(b, arena));
    }
}
