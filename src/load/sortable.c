#include "load/sortable.h"

#include "load/number.h"

#include <endian.h>
#include <math.h>

/* An integer's tag is TAG_ZERO plus or minus the count of its bytes. */
enum tag {
    TAG_NULL = 0x01,
    TAG_LOW_REAL = 0x10,
    TAG_ZERO = 0x20,
    TAG_HIGH_REAL = 0x30,
    TAG_DECIMAL = 0x38,
    TAG_INSTANT = 0x3c,
    TAG_TEXT = 0x40,
    TAG_BLOB = 0x50,
    TAG_GOES_ON = 0xff, /* above any tag that could start the next part */
};

#define INTEGER_BOUND 0x1p63

static inline char *room(struct buffer *out, size_t size)
{
    return size <= out->capacity - out->size ? out->data + out->size
                                             : must(buffer_reserve(out, size));
}

static inline void append_word(struct buffer *out, int tag, uint64_t word, int size)
{
    char *at = room(out, 1 + sizeof word);
    word = size ? htobe64(word << (64 - 8 * size)) : 0;
    *at = (char)tag;
    memcpy(at + 1, &word, sizeof word);
    out->size += 1 + (size_t)size;
}

static inline void append_integer(struct buffer *out, int64_t value)
{
    /* Sizes are coarse, so that neighbouring keys share their first bytes. */
    uint64_t distance = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    int size = distance >> 56 ? 8 : distance >> 32 ? 7 : 4;
    append_word(out, value < 0 ? TAG_ZERO - size : TAG_ZERO + size, (uint64_t)value, size);
}

/* A real sorts among the integers: as the one below it, and then by its bits. */
static void append_real(struct buffer *out, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = value < 0 ? ~bits : bits;
    if (!(value >= -INTEGER_BOUND && value < INTEGER_BOUND)) {
        append_word(out, value < 0 ? TAG_LOW_REAL : TAG_HIGH_REAL, bits, 8);
        return;
    }
    append_integer(out, (int64_t)floor(value));
    if (floor(value) != value)
        append_word(out, TAG_GOES_ON, bits, 8);
}

static void append_bytes(struct buffer *out, enum tag tag, struct slice bytes, bool lower)
{
    char *at = room(out, 2 * bytes.size + 2);
    *at++ = (char)tag;
    if (!lower && bytes.size > 0 && !memchr(bytes.data, 0, bytes.size)) {
        at = mempcpy(at, bytes.data, bytes.size);
    } else {
        for (size_t i = 0; i < bytes.size; i++) {
            *at++ = (char)(lower ? ascii_lower(bytes.data[i]) : bytes.data[i]);
            if (bytes.data[i] == 0)
                *at++ = (char)TAG_GOES_ON;
        }
    }
    *at++ = 0;
    out->size = (size_t)(at - out->data);
}

static void append_instant(struct buffer *out, struct instant instant)
{
    append_word(out, TAG_INSTANT, (uint64_t)instant.seconds ^ (UINT64_C(1) << 63), 8);
    append_word(out, 0, (uint64_t)instant.nanoseconds, 4);
}

static void append_decimal(struct buffer *out, const struct number *number)
{
    append_word(out, TAG_DECIMAL, 0, 0);
    number_append_sortable(out, number);
}

static void append_text_key(struct buffer *out, const struct cell *cell, const struct type *type)
{
    struct slice text = cell->bytes;
    struct number number;
    struct instant instant;
    if (cell->kind == CELL_DECIMAL && number_parse(text, &number)) {
        append_decimal(out, &number);
    } else if (type->on_postgres && type_is_time(type->kind) && instant_parse(text, &instant)) {
        append_instant(out, instant);
    } else {
        while (type->ignores_padding && text.size > 0 && text.data[text.size - 1] == ' ')
            text.size--;
        append_bytes(out, TAG_TEXT, text, type->ignores_case);
    }
}

void sortable_append_key(struct buffer *out, const struct cell *cell, const struct type *type)
{
    switch (cell->kind) {
    case CELL_NULL:
        append_word(out, TAG_NULL, 0, 0);
        break;
    case CELL_INTEGER:
        append_integer(out, cell->integer);
        break;
    case CELL_REAL:
        append_real(out, cell->real);
        break;
    case CELL_DECIMAL:
    case CELL_TEXT:
        append_text_key(out, cell, type);
        break;
    case CELL_BLOB:
        append_bytes(out, TAG_BLOB, cell->bytes, false);
        break;
    }
}

static enum order_kind append_number_order(struct buffer *out, const struct cell *cell,
                                           enum decimal_mark mark)
{
    struct buffer scratch = {0};
    struct number number;
    struct slice text;
    if (cell->kind == CELL_INTEGER || cell->kind == CELL_REAL) {
        if (!out && (cell->kind == CELL_INTEGER || isfinite(cell->real)))
            return ORDER_NUMBER;
        cell_append(&scratch, cell);
        text = buffer_slice(&scratch);
    } else {
        text = number_unmark(slice_trim(cell->bytes), cell->kind == CELL_TEXT ? mark : MARK_PLAIN,
                             &scratch);
    }
    bool is_number = number_parse(text, &number);
    if (is_number && out)
        append_decimal(out, &number);
    buffer_free(&scratch);
    return is_number ? ORDER_NUMBER : ORDER_INVALID;
}

enum order_kind sortable_append_order(struct buffer *out, const struct cell *cell, bool as_text,
                                      struct notation notation)
{
    static const struct type text_type = {TYPE_TEXT};
    struct written_instant time;
    bool is_empty = cell->kind == CELL_NULL || (cell->kind == CELL_TEXT && cell->bytes.size == 0);
    if (is_empty || as_text) {
        if (out)
            sortable_append_key(out, is_empty ? &(struct cell){CELL_NULL} : cell, &text_type);
        return is_empty ? ORDER_NULL : ORDER_TEXT;
    }
    /* Eight digits could be a date, but as a number they sort the same. */
    int64_t digits;
    if (cell->kind != CELL_TEXT ||
        (cell->bytes.size == 8 && slice_to_integer(cell->bytes, &digits)) ||
        !instant_read(slice_trim(cell->bytes), notation.date_order, &time))
        return append_number_order(out, cell, notation.decimal_mark);
    if (out)
        append_instant(out, time.instant);
    return ORDER_INSTANT;
}

bool cell_equal_across_kinds(const struct cell *a, const struct cell *b)
{
    if (a->kind == CELL_REAL && b->kind == CELL_INTEGER)
        return cell_equal_across_kinds(b, a);
    return a->kind == CELL_INTEGER && b->kind == CELL_REAL && (double)a->integer == b->real &&
           b->real < INTEGER_BOUND && a->integer == (int64_t)b->real;
}
