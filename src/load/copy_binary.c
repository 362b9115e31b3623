#include "load/copy_binary.h"

#include "load/profile.h"
#include "table/bulk.h"

#include <endian.h>
#include <math.h>

/* PostgreSQL counts time from 2000, and numerics in groups of four digits. */
enum { EPOCH = 946684800, GROUP = 4, NEGATIVE = 0x4000, LARGEST_SCALE = 0x3fff };

/* The classes of value that are spelt in ways known here. A time with no zone, for one, would need
 * the session's. */
static unsigned suitable_classes(const struct type *type)
{
    unsigned numbers =
        SEEN_INTEGER | SEEN_WIDE_INTEGER | SEEN_DECIMAL | SEEN_POINT_ZERO | SEEN_BOOLEAN;
    switch (type->kind) {
    case TYPE_TEXT:
    case TYPE_INTEGER:
    case TYPE_BOOLEAN:
        return ~0U;
    case TYPE_REAL:
        return type->size != sizeof(double) ? 0 : numbers | SEEN_REAL;
    case TYPE_DECIMAL:
        return numbers;
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
        return SEEN_DATE | SEEN_TIMESTAMP;
    case TYPE_TIMESTAMPTZ:
        return SEEN_TIMESTAMPTZ;
    case TYPE_BLOB:
        return SEEN_BLOB;
    default:
        return 0;
    }
}

bool copy_binary_suits(const struct plan *plan)
{
    for (size_t i = 0; i < plan->width; i++) {
        const struct plan_column *column = &plan->columns[i];
        unsigned seen =
            column->source == NO_COLUMN ? SEEN_TEXT : plan->input->columns[column->source].seen;
        if (column->type.kind == TYPE_OTHER || (seen & ~suitable_classes(&column->type)))
            return false;
    }
    return true;
}

/* The lowest `size` bytes, the highest of them first. */
static inline void append_word(struct buffer *out, int64_t value, int size)
{
    uint64_t word = htobe64((uint64_t)value << (64 - 8 * size));
    memcpy(must(buffer_reserve(out, sizeof word)), &word, sizeof word);
    out->size += (size_t)size;
}

static inline bool append_integer(struct buffer *out, int64_t value, int size)
{
    append_word(out, size, 4);
    append_word(out, value, size);
    return size == 8 || (value < 0 ? ~value : value) >> (8 * size - 1) == 0;
}

static bool append_real(struct buffer *out, struct slice text)
{
    struct short_number plain;
    struct number number;
    double real = 0;
    if (number_is_short(text, &plain)) {
        real = short_number_to_real(plain);
    } else if (number_parse(text, &number)) {
        number_to_real(&number, &real);
    } else {
        /* A double from a query, which is not finite. */
        real = slice_ends_with(text, "nan") ? NAN : text.data[0] == '-' ? -INFINITY : INFINITY;
    }
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return append_integer(out, bits, 8);
}

static bool append_decimal(struct buffer *out, struct slice text)
{
    struct number number;
    if (!number_parse(text, &number))
        return false;
    int zeros_before = (GROUP - number.magnitude % GROUP) % GROUP;
    int groups = number.digits ? (zeros_before + number.digits + GROUP - 1) / GROUP : 0;
    append_word(out, 8 + 2 * groups, 4);
    append_word(out, groups, 2);
    append_word(out, (number.magnitude + zeros_before) / GROUP - 1, 2);
    append_word(out, number.negative && groups ? NEGATIVE : 0, 2);
    append_word(out, MAXIMUM(number.scale, 0), 2);
    const char *digit = number.first;
    for (int place = -zeros_before; groups-- > 0;) {
        int group = 0;
        for (int end = place + GROUP; place < end; place++) {
            group *= 10;
            if (place >= 0 && place < number.digits) {
                digit += *digit == '.';
                group += *digit++ - '0';
            }
        }
        append_word(out, group, 2);
    }
    return number.scale <= LARGEST_SCALE;
}

static bool append_time(struct buffer *out, struct slice text, const struct type *type)
{
    struct instant instant;
    if (!instant_parse(text, &instant))
        return false;
    int64_t seconds = instant.seconds - EPOCH;
    return type->kind == TYPE_DATE
               ? append_integer(out, seconds / (DAY / SECOND), 4)
               : append_integer(out, seconds * 1000000 + instant.nanoseconds / 1000, 8);
}

bool copy_binary_append(struct buffer *out, const struct cell *cell, const struct type *type)
{
    if (cell->kind == CELL_NULL) {
        append_word(out, -1, 4);
        return true;
    }
    if (cell->kind == CELL_INTEGER)
        return append_integer(out, cell->integer, type->kind == TYPE_BOOLEAN ? 1 : type->size);
    if (cell->kind == CELL_DECIMAL)
        return (type->kind == TYPE_REAL ? append_real : append_decimal)(out, cell->bytes);
    if (type_is_time(type->kind))
        return append_time(out, cell->bytes, type);
    append_word(out, (int64_t)cell->bytes.size, 4);
    bulk_copy(must(buffer_reserve(out, cell->bytes.size)), cell->bytes);
    out->size += cell->bytes.size;
    return true;
}

void copy_binary_begin(struct buffer *out)
{
    buffer_append(out, SLICE("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"));
}

void copy_binary_begin_row(struct buffer *out, size_t width)
{
    append_word(out, (int64_t)width, 2);
}

void copy_binary_end(struct buffer *out)
{
    append_word(out, -1, 2);
}
