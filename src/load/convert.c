#include "load/convert.h"

#include "load/opaque.h"
#include "load/profile.h"

#include <math.h>
#include <stdlib.h>

void converter_free(struct converter *converter)
{
    arena_free(&converter->arena);
    buffer_free(&converter->scratch);
}

static inline enum problem give_bytes(struct cell *cell, enum cell_kind kind, struct slice bytes)
{
    cell->kind = kind;
    cell->bytes = bytes;
    return FITS;
}

static inline enum problem give_integer(struct cell *cell, int64_t integer)
{
    cell->kind = CELL_INTEGER;
    cell->integer = integer;
    return FITS;
}

static inline enum problem give_real(struct cell *cell, double real)
{
    cell->kind = CELL_REAL;
    cell->real = real;
    return FITS;
}

static inline struct slice lasting_text(struct converter *converter, struct field field)
{
    if (field.kind < FIELD_BLOB)
        return field.bytes;
    return arena_copy(&converter->arena, field_text(field, &converter->scratch));
}

static enum problem to_text(struct converter *converter, struct field field,
                            const struct type *type, struct cell *cell)
{
    if (!type->on_postgres && field.kind == FIELD_BLOB)
        return give_bytes(cell, CELL_BLOB, field.bytes);
    struct slice text = lasting_text(converter, field);
    if (type->on_postgres && field.kind == FIELD_TEXT && slice_find(text, 0) < text.size)
        return HAS_ZERO_BYTE;
    if (type->kind == TYPE_TEXT && type->has_limit &&
        slice_count_characters(text) > (size_t)type->limit)
        return TOO_LONG;
    return give_bytes(cell, CELL_TEXT, text);
}

static enum problem number_for_sqlite(const struct number *number, const struct type *type,
                                      struct cell *cell)
{
    int64_t integer;
    double real;
    if (type->kind != TYPE_REAL && number_to_integer(number, &integer))
        return give_integer(cell, integer);
    if (type->kind == TYPE_INTEGER && (type->is_chosen || type->is_strict))
        return NOT_WHOLE;
    /* A long id may end in zeros, and so print alike from a double that is another number. */
    if (type->kind != TYPE_REAL && number->is_whole)
        return LOSES_DIGITS;
    bool may_round = type->kind == TYPE_REAL && type->is_chosen;
    if (!number_to_real(number, &real) && (!may_round || isinf(real)))
        return LOSES_DIGITS;
    return give_real(cell, real);
}

static enum problem number_for_postgres(const struct number *number, const struct type *type,
                                        struct cell *cell)
{
    int64_t integer;
    double real;
    if (type->kind == TYPE_INTEGER)
        return number_to_integer(number, &integer) ? give_integer(cell, integer) : NOT_WHOLE;
    bool fits = type->is_chosen;
    if (!fits && type->kind == TYPE_REAL)
        fits =
            type->size == sizeof(float) ? number_fits_float(number) : number_to_real(number, &real);
    else if (!fits)
        fits = !type->has_limit || type->wider ||
               number->digits - number->magnitude <= type->limit || number->digits == 0;
    return fits ? give_bytes(cell, CELL_DECIMAL, number->text) : LOSES_DIGITS;
}

static bool is_not_finite(struct slice text)
{
    text = slice_from(text, slice_starts_with(text, "-"));
    return slice_is_fold(text, "nan") || slice_is_fold(text, "inf") ||
           slice_is_fold(text, "infinity");
}

/* Wider than number_parse: SQLite makes infinity of the commit "1e234567". */
static bool sqlite_takes_for_number(struct converter *converter, struct slice text)
{
    buffer_clear(&converter->scratch);
    buffer_append(&converter->scratch, text);
    const char *start = buffer_text(&converter->scratch);
    if (strspn(start, "0123456789.eE+- \t\n\v\f\r") < text.size)
        return false;
    char *end;
    (void)strtod(start, &end);
    return end > start && end[strspn(end, " \t\n\v\f\r")] == 0;
}

static bool read_number(struct converter *converter, struct field field, struct number *number)
{
    struct slice text = lasting_text(converter, field);
    if (converter->notation.decimal_mark != MARK_PLAIN && field.kind <= FIELD_TEXT)
        text = arena_copy(
            &converter->arena,
            number_unmark(slice_trim(text), converter->notation.decimal_mark, &converter->scratch));
    return number_parse(text, number) || number_parse(slice_trim(text), number);
}

static enum problem to_number(struct converter *converter, struct field field,
                              const struct type *type, struct cell *cell)
{
    bool takes_text = type->kind == TYPE_LOOSE || type->takes_text;
    if (field.kind == FIELD_INTEGER &&
        (type->kind == TYPE_INTEGER ||
         (!type->on_postgres &&
          (type->kind != TYPE_REAL || integer_fits_real(field_integer(field))))))
        return give_integer(cell, field_integer(field));
    if (field.kind == FIELD_REAL && !type->on_postgres && !type->is_chosen)
        return isnan(field_real(field)) ? NOT_A_NUMBER : give_real(cell, field_real(field));
    if (field.kind == FIELD_BOOLEAN)
        field =
            (struct field){FIELD_NUMBER, slice_is(field.bytes, "true") ? SLICE("1") : SLICE("0")};

    struct number number;
    if (!read_number(converter, field, &number)) {
        struct slice text = lasting_text(converter, field);
        if (takes_text && !number_parse(slice_trim(text), &number))
            return sqlite_takes_for_number(converter, text) ? LOSES_DIGITS
                                                            : to_text(converter, field, type, cell);
        if (type->on_postgres && type->kind != TYPE_INTEGER && is_not_finite(text))
            return give_bytes(cell, CELL_DECIMAL, text);
        return NOT_A_NUMBER;
    }
    if (field.kind <= FIELD_TEXT && !type->is_chosen &&
        (number.is_padded || (takes_text && number.is_code)))
        return LOSES_PADDING;
    return (type->on_postgres ? number_for_postgres : number_for_sqlite)(&number, type, cell);
}

/* Nothing says that such a column is for numbers, and the version "1.10" is not 1.1. */
static enum problem to_loose(struct converter *converter, struct field field,
                             const struct type *type, struct cell *cell)
{
    enum problem problem = to_number(converter, field, type, cell);
    if (problem != FITS || field.kind > FIELD_TEXT || cell->kind == CELL_TEXT ||
        converter->notation.decimal_mark != MARK_PLAIN)
        return problem;
    buffer_clear(&converter->scratch);
    cell_append(&converter->scratch, cell);
    return slice_equal(buffer_slice(&converter->scratch), field.bytes) ? FITS : LOSES_SPELLING;
}

/* Each value is typed by itself, so that every load types it alike. */
static enum problem to_any(struct converter *converter, struct field field, const struct type *type,
                           struct cell *cell)
{
    enum { INEXACT = SEEN_LONG_NUMBER | SEEN_JSON | SEEN_BLOB | SEEN_TEXT };
    bool is_exact =
        !(profile_field(field, converter->notation, false, &converter->scratch) & INEXACT);
    if (is_exact && !(type->holds_text && field.kind == FIELD_BARE))
        return to_number(converter, field, type, cell);
    return to_text(converter, field, type, cell);
}

static enum problem to_boolean(struct converter *converter, struct field field, struct cell *cell)
{
    bool truth;
    if (!truth_parse(field_text(field, &converter->scratch), &truth))
        return NOT_A_TRUTH;
    return give_integer(cell, truth);
}

/* What both databases read rightly as it stands. */
static bool is_plain_iso(struct slice text)
{
    enum { DATE_SIZE = 10, WITH_SECONDS = 19 };
    if (text.size < DATE_SIZE || text.data[4] != '-' || text.data[7] != '-')
        return false;
    return text.size == DATE_SIZE ||
           (text.size >= WITH_SECONDS && text.data[13] == ':' && text.data[16] == ':' &&
            (text.size == WITH_SECONDS || text.data[WITH_SECONDS] != ','));
}

static enum problem check_time(struct slice text, const struct written_instant *time,
                               const struct type *type)
{
    if (type->kind != TYPE_TIMESTAMPTZ && time->has_zone)
        return LOSES_ZONE;
    if (type->kind == TYPE_DATE && time->instant.seconds % (DAY / SECOND) != 0)
        return LOSES_TIME;
    bool is_leap_second =
        time->instant.seconds % 60 == 0 && slice_search(text, SLICE(":60")) < text.size;
    return is_leap_second || time->fraction_digits > (type->kind == TYPE_DATE ? 0 : type->limit)
               ? LOSES_DIGITS
               : FITS;
}

/* The times that only PostgreSQL has: before Christ, and the infinities. */
static enum problem to_remote_time(struct slice text, const struct type *type, struct cell *cell)
{
    struct written_instant time;
    bool is_early = slice_ends_with(text, " BC");
    if (!type->on_postgres || !(is_early || slice_ends_with(text, "infinity")))
        return NOT_A_TIME;
    give_bytes(cell, CELL_TEXT, text);
    text.size -= strlen(" BC");
    return is_early && !type->is_chosen && instant_read(text, DATE_YEAR_FIRST, &time)
               ? check_time(text, &time, type)
               : FITS;
}

static enum problem to_time(struct converter *converter, struct field field,
                            const struct type *type, struct cell *cell)
{
    struct slice text = slice_trim(lasting_text(converter, field));
    struct written_instant time;
    if (!instant_read(text, converter->notation.date_order, &time))
        return to_remote_time(text, type, cell);
    enum problem problem = type->is_chosen ? FITS : check_time(text, &time, type);
    if (problem != FITS)
        return problem;
    if (is_plain_iso(text) && (type->kind == TYPE_TIMESTAMPTZ ||
                               !(type->kind == TYPE_DATE ? time.has_time : time.has_zone)))
        return give_bytes(cell, CELL_TEXT, text);
    text = arena_copy(&converter->arena, slice_of(instant_words(time.instant).text));
    if (type->kind == TYPE_DATE)
        text.size = slice_find(text, 'T');
    else if (type->kind == TYPE_TIMESTAMP || !time.has_zone)
        text.size--;
    return give_bytes(cell, CELL_TEXT, text);
}

static enum problem to_opaque(struct converter *converter, struct field field,
                              const struct type *type, struct cell *cell)
{
    enum problem problem = to_text(converter, field, type, cell);
    return problem == FITS ? opaque_check(converter, cell->bytes, type) : problem;
}

enum problem convert_field(struct converter *converter, struct field field, const struct type *type,
                           struct cell *cell)
{
    switch (type->kind) {
    case TYPE_INTEGER:
    case TYPE_REAL:
    case TYPE_DECIMAL:
        return to_number(converter, field, type, cell);
    case TYPE_LOOSE:
        return to_loose(converter, field, type, cell);
    case TYPE_ANY:
        return to_any(converter, field, type, cell);
    case TYPE_BOOLEAN:
        return to_boolean(converter, field, cell);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return to_time(converter, field, type, cell);
    case TYPE_BLOB:
        if (field.kind == FIELD_BLOB || !slice_starts_with(field.bytes, "\\x"))
            return give_bytes(cell, CELL_BLOB,
                              field.kind == FIELD_BLOB ? field.bytes
                                                       : lasting_text(converter, field));
        break;
    case TYPE_OTHER:
        return to_opaque(converter, field, type, cell);
    case TYPE_TEXT:
        break;
    }
    return to_text(converter, field, type, cell);
}

bool convert_with_care(struct converter *converter, const struct field *field,
                       const struct type *type, const char *column, struct cell *cell,
                       struct error *error)
{
    enum problem problem = convert_field(converter, *field, type, cell);
    return problem == FITS ||
           problem_fail(problem, field_text(*field, &converter->scratch), type, column, error);
}
