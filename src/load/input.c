#include "load/input.h"

#include "load/problem.h"
#include "load/profile.h"

enum { ROOM_FOR_SUFFIX = 5, ROWS_LOOKED_AT = 100 };

/* PostgreSQL cuts long names short, so they must be matched and told apart in that form. */
static struct slice fit_name(const struct input *input, struct slice name, size_t reserved)
{
    name = slice_trim(slice_first(name, slice_find(name, 0)));
    return input->for_postgres ? slice_trim(slice_shorten(name, LONGEST_POSTGRES_NAME - reserved))
                               : name;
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

static void apply_nulls(struct input *input, size_t first)
{
    const struct option_list *nulls = &input->settings->nulls;
    for (size_t i = 0; i < nulls->count; i++) {
        struct slice null = slice_make(nulls->items[i], strlen(nulls->items[i]));
        for (struct field *field = input->row + first; field < input->row + input->count; field++)
            if (field_is_text(*field) && slice_equal(field->bytes, null))
                *field = (struct field){0};
    }
}

/* Notes what the row holds, from the column `first` on. */
static void note_fields(struct input *input, size_t first, row_place place)
{
    struct notation notation = input->settings->notation;
    /* Text settles a type, but whether it has numbers too is worth a look in the first rows. */
    unsigned settled = input->rows > ROWS_LOOKED_AT ? SEEN_TEXT : 0;
    apply_nulls(input, first);
    for (size_t i = first, count = input->count; i < count; i++) {
        struct input_column *column = &input->columns[i];
        const struct field *field = &input->row[i];
        if ((column->seen & settled) && field_is_text(*field))
            continue;
        unsigned class = profile_field(*field, notation, input->for_postgres, &input->scratch);
        column->seen |= class;
        if (class == SEEN_TEXT && !column->first_text && field->kind == FIELD_BARE) {
            column->first_text = arena_text(input->arena, slice_of(value_words(field->bytes).text));
            column->first_text_place = place;
        }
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
        note_fields(input, position, 0);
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
    note_fields(input, input->constant_count, place);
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

const char *input_advice(const struct input *input)
{
    struct number number;
    if (input->settings->query || input->settings->columns)
        return "";
    if (input->is_sparse)
        return input->rows == 1 && input->count == input->constant_count + 1
                   ? ". If the rows are inside that member, take them out first, as with jq"
                   : "";
    for (size_t i = input->constant_count; i < input->count; i++)
        if (number_parse(slice_of(input->columns[i].name), &number))
            return ". If the file has no header, name its columns with --columns";
    return "";
}

bool input_fail_to_find(const struct input *input, const char *option, const char *name,
                        struct error *error)
{
    struct buffer names = {0};
    for (size_t i = 0; i < input->count; i++)
        name_append_listed(&names, input->columns[i].name, i, input->count);
    return error_set(error, "%s: the input has no column \"%s\"; it has %s%s", option, name,
                     arena_take(input->arena, &names).data, input_advice(input));
}

bool input_fail_at(const struct input *input, row_place place, struct error *error)
{
    struct buffer where = {0};
    input_describe_place(input, place, &where);
    error_write_prefix(error, "%s", buffer_text(&where));
    buffer_free(&where);
    return false;
}
