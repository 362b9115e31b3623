#include "load/field.h"

#include "table/bulk.h"
#include "table/cell.h"

/* A packed field is its kind, its size in one byte or LONG_SIZE and four more, and its bytes. */
enum { LONG_SIZE = 255, LARGEST_HEADER = 6 };

struct slice field_text(struct field field, struct buffer *scratch)
{
    struct cell cell;
    if (field.kind == FIELD_INTEGER)
        cell = (struct cell){CELL_INTEGER, .integer = field_integer(field)};
    else if (field.kind == FIELD_REAL)
        cell = (struct cell){CELL_REAL, .real = field_real(field)};
    else if (field.kind == FIELD_BLOB)
        cell = (struct cell){CELL_BLOB, .bytes = field.bytes};
    else
        return field.bytes;
    buffer_clear(scratch);
    cell_append(scratch, &cell);
    return buffer_slice(scratch);
}

bool truth_parse(struct slice text, bool *truth)
{
    static const char *const words[] = {"0", "1", "false", "true", "f", "t", "no", "yes", "n", "y"};
    text = slice_trim(text);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (slice_is_fold(text, words[i])) {
            *truth = i % 2;
            return true;
        }
    }
    return false;
}

void row_pack(struct buffer *out, row_place place, const struct field *fields, size_t count)
{
    size_t most = sizeof place + count * LARGEST_HEADER;
    for (size_t i = 0; i < count; i++)
        most += fields[i].bytes.size;
    out->size = 0;
    char *at = most <= out->capacity ? out->data : must(buffer_reserve(out, most));
    at = mempcpy(at, &place, sizeof place);
    for (size_t i = 0; i < count; i++) {
        uint32_t size = (uint32_t)fields[i].bytes.size;
        *at++ = (char)fields[i].kind;
        *at++ = (char)MINIMUM(size, LONG_SIZE);
        if (size >= LONG_SIZE)
            at = mempcpy(at, &size, sizeof size);
        at = bulk_copy(at, fields[i].bytes);
    }
    out->size = (size_t)(at - out->data);
}

row_place row_unpack(struct slice packed, struct field *fields, size_t count)
{
    row_place place;
    memcpy(&place, packed.data, sizeof place);
    const char *at = packed.data + sizeof place;
    const char *end = packed.data + packed.size;
    size_t i = 0;
    for (; i < count && at < end; i++) {
        enum field_kind kind = (unsigned char)*at++;
        uint32_t size = (unsigned char)*at++;
        if (size == LONG_SIZE) {
            memcpy(&size, at, sizeof size);
            at += sizeof size;
        }
        fields[i] = (struct field){kind, {at, size}};
        at += size;
    }
    for (; i < count; i++)
        fields[i] = (struct field){0};
    return place;
}

struct slice row_content(struct slice packed)
{
    return slice_from(packed, sizeof(row_place));
}
