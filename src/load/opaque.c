#include "load/opaque.h"

#include "json/read.h"

static enum problem check_clock(struct converter *converter, struct slice text,
                                const struct type *type)
{
    struct written_instant time;
    buffer_clear(&converter->scratch);
    buffer_append_text(&converter->scratch, "2000-01-01 ");
    buffer_append(&converter->scratch, slice_trim(text));
    if (!instant_read(buffer_slice(&converter->scratch), DATE_YEAR_FIRST, &time))
        return NOT_A_CLOCK;
    if (time.has_zone && type->form == FORM_CLOCK)
        return LOSES_ZONE;
    return time.fraction_digits > type->limit ? LOSES_DIGITS : FITS;
}

/* Whatever its unit, no number may have more decimals than the seconds keep. */
static enum problem check_interval(struct slice text)
{
    for (slice_cut(&text, '.'); text.size > 0; slice_cut(&text, '.'))
        for (size_t i = 0; i < text.size && ascii_is_digit(text.data[i]); i++)
            if (i >= POSTGRES_FRACTION_DIGITS && text.data[i] != '0')
                return LOSES_DIGITS;
    return FITS;
}

static enum problem check_members(struct slice text)
{
    struct arena arena = {0};
    const struct json *value = json_read(text, NULL, &arena, NULL);
    bool repeats = value && json_find_duplicate(value, &arena);
    arena_free(&arena);
    return repeats ? REPEATS_MEMBER : FITS;
}

/* Takes the text up to the next of the `marks` that is not quoted, and that mark. The spaces around
 * an element, and a bare NULL, count for nothing. */
static struct slice take_element(struct slice *rest, const char *marks, struct buffer *out)
{
    bool quoted = false;
    size_t at = 0;
    size_t size = 0;
    buffer_clear(out);
    for (; at < rest->size && (quoted || !strchr(marks, rest->data[at])); at++) {
        char byte = rest->data[at];
        bool has_next = at + 1 < rest->size;
        if (has_next && (byte == '\\' || (quoted && byte == '"' && rest->data[at + 1] == '"')))
            buffer_append_byte(out, rest->data[++at]);
        else if (byte == '"')
            quoted = !quoted;
        else if (quoted || out->size > 0 || byte != ' ')
            buffer_append_byte(out, byte);
        size = quoted || byte != ' ' ? out->size : size;
    }
    bool is_null = slice_is_fold(slice_trim(slice_first(*rest, at)), "null");
    *rest = slice_from(*rest, at + 1);
    return slice_first(buffer_slice(out), is_null ? 0 : size);
}

/* "{1,2}", "[1,2)" or "(1,a)". What stands before the first bracket holds no element. */
static enum problem check_elements(struct converter *converter, struct slice text,
                                   const struct type *type)
{
    const char *marks = type->form == FORM_ARRAY   ? "{,}"
                        : type->form == FORM_RANGE ? "{[(,)]}"
                                                   : "(,)";
    struct converter inner = {.notation.date_order = converter->notation.date_order};
    struct buffer unquoted = {0};
    enum problem problem = FITS;
    take_element(&text, marks, &unquoted);
    for (size_t i = 0; problem == FITS && text.size > 0 && type->part_count > 0; i++) {
        struct field element = {FIELD_BARE, take_element(&text, marks, &unquoted)};
        if (element.bytes.size == 0)
            continue;
        struct type part = type->parts[i % type->part_count];
        struct cell cell;
        part.wider = NULL;
        part.is_chosen = type->is_chosen && type_number_part(type);
        problem = convert_field(&inner, element, &part, &cell);
        /* The server knows more spellings of these, and guesses at none. */
        if (problem == NOT_A_NUMBER || problem == NOT_A_TRUTH)
            problem = FITS;
    }
    converter_free(&inner);
    buffer_free(&unquoted);
    return problem;
}

enum problem opaque_check(struct converter *converter, struct slice text, const struct type *type)
{
    switch (type->form) {
    case FORM_FREE:
        break;
    case FORM_SHORT:
        return text.size > (size_t)type->limit ? TOO_LONG : FITS;
    case FORM_CLOCK:
    case FORM_ZONED_CLOCK:
        return type->is_chosen ? FITS : check_clock(converter, text, type);
    case FORM_INTERVAL:
        return type->is_chosen ? FITS : check_interval(text);
    case FORM_JSONB:
        return type->is_chosen ? FITS : check_members(text);
    case FORM_ARRAY:
    case FORM_RANGE:
    case FORM_RECORD:
        return check_elements(converter, text, type);
    }
    return FITS;
}
