/* Turns a field into the value that a column will hold, or says why it would not survive. */
#pragma once

#include "load/field.h"
#include "load/number.h"
#include "load/problem.h"
#include "table/cell.h"

struct converter {
    struct notation notation;
    struct arena arena; /* holds the text of cells that the field's own bytes cannot be */
    struct buffer scratch;
};

void converter_free(struct converter *converter);

/* For any field but NULL. */
enum problem convert_field(struct converter *converter, struct field field, const struct type *type,
                           struct cell *cell);
/* The same, with an error that names `column`, the value and the remedy. */
bool convert_with_care(struct converter *converter, const struct field *field,
                       const struct type *type, const char *column, struct cell *cell,
                       struct error *error);

/* Settles the common cases, in which nothing can be lost. False leaves the field to the above. */
static inline bool convert_at_once(const struct converter *converter, const struct field *field,
                                   const struct type *type, struct cell *cell)
{
    struct short_number number;
    if (field->kind == FIELD_NULL) {
        cell->kind = CELL_NULL;
        return true;
    }
    if (type->kind == TYPE_TEXT) {
        cell->kind = CELL_TEXT;
        cell->bytes.data = field->bytes.data;
        cell->bytes.size = field->bytes.size;
        return type->on_postgres ? field->kind == FIELD_BARE && !type->has_limit
                                 : field->kind < FIELD_BLOB;
    }
    if (field->kind == FIELD_INTEGER && type->kind == TYPE_INTEGER) {
        cell->kind = CELL_INTEGER;
        cell->integer = field_integer(*field);
        return true;
    }
    if (field->kind > FIELD_NUMBER || converter->notation.decimal_mark == MARK_COMMA ||
        !number_is_short(field->bytes, &number))
        return false;
    if (type->kind == TYPE_INTEGER) {
        cell->kind = CELL_INTEGER;
        cell->integer = number.digits;
        return number.scale == 0;
    }
    cell->kind = CELL_REAL;
    cell->real = short_number_to_real(number);
    return type->kind == TYPE_REAL && !type->on_postgres;
}
