#include "pipeline/packing.h"

#include <xxhash.h>

/* A cell starts with its kind, or with one of these. A short text's size is added to its tag. */
enum { SHORT_INTEGER = CELL_BLOB + 1, SHORT_TEXT = 128 };

void cells_append(struct buffer *out, const struct cell *cells, size_t width)
{
    size_t most = 1 + width * (1 + sizeof(int64_t));
    for (size_t i = 0; i < width; i++)
        most += cell_has_bytes(&cells[i]) ? cells[i].bytes.size : 0;
    char *start = must(buffer_reserve(out, most));
    char *at = start;
    for (const struct cell *cell = cells; cell < cells + width; cell++) {
        if (cell->kind == CELL_TEXT && cell->bytes.size && cell->bytes.size < SHORT_TEXT) {
            *at++ = (char)(SHORT_TEXT + cell->bytes.size);
            at = mempcpy(at, cell->bytes.data, cell->bytes.size);
            continue;
        }
        if (cell->kind == CELL_INTEGER && cell->integer == (int32_t)cell->integer) {
            *at++ = SHORT_INTEGER;
            at = mempcpy(at, &(int32_t){(int32_t)cell->integer}, sizeof(int32_t));
            continue;
        }
        *at++ = (char)cell->kind;
        if (cell_has_bytes(cell)) {
            uint32_t size = (uint32_t)cell->bytes.size;
            at = mempcpy(at, &size, sizeof size);
            at = size ? mempcpy(at, cell->bytes.data, size) : at;
        } else if (cell->kind != CELL_NULL) {
            at = mempcpy(at, &cell->integer, sizeof cell->integer);
        }
    }
    out->size += (size_t)(at - start);
}

struct packed_row packed_row_of(struct slice bytes)
{
    return (struct packed_row){XXH3_64bits(bytes.data, bytes.size), bytes};
}

struct packed_row cells_pack(struct buffer *room, const struct cell *cells, size_t width)
{
    buffer_clear(room);
    cells_append(room, cells, width);
    return packed_row_of(slice_make(room->data, room->size));
}

size_t cells_unpack(struct slice bytes, struct cell *cells, size_t width)
{
    const char *at = bytes.data;
    for (struct cell *cell = cells; cell < cells + width; cell++) {
        unsigned char tag = (unsigned char)*at++;
        cell->kind = tag >= SHORT_TEXT      ? CELL_TEXT
                     : tag == SHORT_INTEGER ? CELL_INTEGER
                                            : (enum cell_kind)tag;
        if (tag >= SHORT_TEXT) {
            cell->bytes = slice_make(at, tag - SHORT_TEXT);
            at += cell->bytes.size;
        } else if (tag == SHORT_INTEGER) {
            int32_t value;
            memcpy(&value, at, sizeof value);
            cell->integer = value;
            at += sizeof value;
        } else if (cell_has_bytes(cell)) {
            uint32_t size;
            memcpy(&size, at, sizeof size);
            cell->bytes = slice_make(at + sizeof size, size);
            at += sizeof size + size;
        } else if (cell->kind != CELL_NULL) {
            memcpy(&cell->integer, at, sizeof cell->integer);
            at += sizeof cell->integer;
        }
    }
    return (size_t)(at - bytes.data);
}
