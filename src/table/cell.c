#include "table/cell.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void append_real(struct buffer *out, double value)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (!isfinite(value) || strtod(text, NULL) == value)
            break;
    }
    buffer_append_text(out, text);
}

void cell_append(struct buffer *out, const struct cell *cell)
{
    switch (cell->kind) {
    case CELL_NULL:
        break;
    case CELL_INTEGER:
        buffer_append_integer(out, cell->integer);
        break;
    case CELL_REAL:
        append_real(out, cell->real);
        break;
    case CELL_DECIMAL:
    case CELL_TEXT:
        buffer_append(out, cell->bytes);
        break;
    case CELL_BLOB:
        buffer_append_text(out, "\\x");
        buffer_append_hex(out, cell->bytes);
        break;
    }
}

const char *cell_text(const struct cell *cell, struct arena *arena)
{
    if (cell->kind == CELL_NULL)
        return NULL;
    struct buffer text = {0};
    cell_append(&text, cell);
    return arena_take(arena, &text).data;
}

void cell_keep(struct cell *cell, struct arena *arena)
{
    if (cell_has_bytes(cell))
        cell->bytes = arena_copy(arena, cell->bytes);
}
