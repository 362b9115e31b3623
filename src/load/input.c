#include "load/input.h"

#include "load/problem.h"
#include "load/profile.h"

#include <locale.h>
#include <stdlib.h>
#include <wctype.h>

enum { ROOM_FOR_SUFFIX = 5, ROWS_LOOKED_AT = 100 };

const char *name_fold(struct slice name, struct arena *arena)
{
    char *text = arena_text(arena, slice_trim(name));
    bool is_ascii = true;
    for (char *at = text; *at; at++) {
        *at = ascii_lower(*at);
        is_ascii &= (unsigned char)*at < 0x80;
    }
    locale_t unicode = is_ascii ? NULL : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!unicode)
        return text;
    locale_t before = uselocale(unicode);
    wchar_t *wide = arena_array(arena, name.size + 1, sizeof *wide);
    if (mbstowcs(wide, text, name.size + 1) != (size_t)-1) {
        for (wchar_t *at = wide; *at; at++)
            *at = (wchar_t)towlower((wint_t)*at);
        text = arena_array(arena, 2 * name.size + 1, 1);
        wcstombs(text, wide, 2 * name.size);
    }
    uselocale(before);
    freelocale(unicode);
    return text;
}

bool assignment_split(const char *text, struct arena *arena, const char **column,
                      struct slice *value)
{
    *value = slice_of(text);
    *column = arena_text(arena, slice_cut(value, '='));
    return strchr(text, '=') != NULL;
}

/* PostgreSQL cuts long names short, so they must be matched and told apart in that form. */
static struct slice fit_name(const struct input *input, struct slice name, size_t reserved)
{
    name = slice_trim(slice_first(name, slice_find(name, 0)));
    size_t size = LONGEST_POSTGRES_NAME - reserved;
    if (!input->for_postgres || name.size <= size)
        return name;
    while (size > 0 && (name.data[size] & 0xc0) == 0x80)
        size--;
    return slice_trim(slice_first(name, size));
}

static size_t find_folded(const struct input *input, const char *folded)
{
    for (size_t i = 0; i < input->count; i++)
        if (strcmp(input->columns[i].folded, folded) == 0)
            return i;
    return NO_COLUMN;
}

size_t input_find(const struct input *input, const char *name)
{
    struct arena scratch = {0};
    size_t position = find_folded(input, name_fold(fit_name(input, slice_of(name), 0), &scratch));
    arena_free(&scratch);
    return position;
}

bool input_column(struct input *input, struct slice name, size_t *position, struct error *error)
{
    const char *fitted = arena_text(input->arena, fit_name(input, name, 0));
    const char *folded = name_fold(slice_of(fitted), input->arena);
    *position = find_folded(input, folded);
    if (*position < input->constant_count)
        return error_set(error, "--set %s would hide the column of that name; choose another",
                         fitted);
    if (*position != NO_COLUMN)
        return true;
    if (input->count == MOST_COLUMNS)
        return error_set(error, "the input has more than %d columns", MOST_COLUMNS);
    *position = input->count;
    *ARENA_PUSH(input->arena, input->columns, input->count) =
        (struct input_column){.name = fitted, .folded = folded};
    return true;
}

bool input_header(struct input *input, const struct field *names, size_t count, size_t *positions,
                  struct error *error)
{
    bool taken[MOST_COLUMNS] = {0};
    int repeats[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < count; i++) {
        struct slice name = slice_trim(names[i].bytes);
        bool unnamed = name.size == 0;
        if (unnamed)
            name = slice_of(arena_format(input->arena, "column_%zu", i + 1));
        if (!input_column(input, name, &positions[i], error))
            return false;
        struct slice stem = fit_name(input, name, ROOM_FOR_SUFFIX);
        for (size_t first = positions[i]; taken[positions[i]];) {
            char *other =
                arena_format(input->arena, "%.*s_%d", SLICE_ARGS(stem), ++repeats[first] + 1);
            if (!input_column(input, slice_of(other), &positions[i], error))
                return false;
        }
        taken[positions[i]] = true;
        input->columns[positions[i]].unnamed = unnamed;
    }
    return true;
}

static inline void note_field(struct input *input, size_t position, row_place place)
{
    const struct load_settings *settings = input->settings;
    struct field *field = &input->row[position];
    unsigned *seen = &input->columns[position].seen;
    if (field->kind == FIELD_BARE || field->kind == FIELD_TEXT) {
        for (size_t i = 0; i < settings->nulls.count; i++)
            if (slice_is(field->bytes, settings->nulls.items[i]))
                *field = (struct field){0};
        /* Its type is settled, but whether it has numbers too is worth a look in the first rows. */
        if ((*seen & SEEN_TEXT) && input->rows > ROWS_LOOKED_AT)
            return;
    }
    *seen |= profile_field(*field, settings->notation, input->for_postgres, &input->scratch);
    struct input_column *column = &input->columns[position];
    if ((*seen & SEEN_TEXT) && !column->first_text && field->kind == FIELD_BARE) {
        column->first_text = arena_text(input->arena, slice_of(value_words(field->bytes).text));
        column->first_text_place = place;
    }
}

bool input_begin(struct input *input, struct error *error)
{
    const struct option_list *constants = &input->settings->constants;
    for (size_t i = 0; i < constants->count; i++) {
        const char *name;
        struct slice value;
        size_t position;
        if (!assignment_split(constants->items[i], input->arena, &name, &value) || !*name)
            return error_set(error, "--set %s: write it as COLUMN=VALUE", constants->items[i]);
        if (!input_column(input, slice_of(name), &position, error))
            return false;
        input->row[position] = (struct field){value.size ? FIELD_BARE : FIELD_NULL, value};
        input->constant_count++;
        note_field(input, position, 0);
    }
    return true;
}

void input_free(struct input *input)
{
    buffer_free(&input->scratch);
}

void input_begin_source(struct input *input, const char *name)
{
    *ARENA_PUSH(input->arena, input->sources, input->source_count) = name;
    for (size_t i = input->constant_count; i < input->count; i++)
        input->row[i] = (struct field){0};
}

bool input_deliver(struct input *input, int64_t line, struct error *error)
{
    row_place place = (row_place)(input->source_count - 1) << PLACE_LINE_BITS | (row_place)line;
    for (size_t i = input->constant_count; i < input->count; i++)
        note_field(input, i, place);
    input->rows++;
    return input->take(input->receiver, place, error);
}

void input_describe_place(const struct input *input, row_place place, struct buffer *out)
{
    const char *source = input->sources[place >> PLACE_LINE_BITS];
    long long line = (long long)(place & (((row_place)1 << PLACE_LINE_BITS) - 1));
    if (source)
        buffer_format(out, "%s:%lld", source, line);
    else
        buffer_format(out, "row %lld of the query", line);
}

void input_describe_columns(const struct input *input, struct buffer *out)
{
    enum { MOST_SHOWN = 20 };
    for (size_t i = 0; i < MINIMUM(input->count, MOST_SHOWN); i++)
        buffer_format(out, "%s\"%.40s\"", i ? ", " : "", input->columns[i].name);
    if (input->count > MOST_SHOWN)
        buffer_format(out, " and %zu more", input->count - MOST_SHOWN);
}

bool input_fail_at(const struct input *input, row_place place, struct error *error)
{
    struct buffer where = {0};
    input_describe_place(input, place, &where);
    error_write_prefix(error, "%s", buffer_text(&where));
    buffer_free(&where);
    return false;
}
