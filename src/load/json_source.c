/* JSON Lines and JSON arrays, read one object at a time. A member that is absent is NULL. */
#include "load/files.h"
#include "json/read.h"
#include "json/write.h"

#include <stdlib.h>

enum { MOST_VALUES_IN_ROW = 1000000 };

/* A member's name exactly as the file has it, so that most names need no folding. */
struct spelling {
    struct slice name;
    size_t position;
};

struct json_source {
    struct file_source *file;
    struct text_file *text_file;
    struct arena row_arena;
    struct buffer nested;
    struct spelling *spellings;
    size_t spelling_count;
    size_t next_spelling; /* rows mostly keep the order of their members */
    int64_t filled_in_row[MOST_COLUMNS];
};

static bool fail_here(const struct json_source *source, int64_t line, struct error *error)
{
    return error_prefix(error, "%s:%lld", source->text_file->name, (long long)line);
}

/* Skips white space, and gives the next byte, or zero at the end. */
static bool peek(struct json_source *source, char *byte, struct error *error)
{
    struct text_file *text_file = source->text_file;
    for (;;) {
        for (; text_file->at < text_file->end; text_file->at++) {
            *byte = *text_file->at;
            if (*byte != ' ' && *byte != '\n' && *byte != '\r' && *byte != '\t')
                return true;
            text_file->line += *byte == '\n';
        }
        *byte = 0;
        if (text_file->ended)
            return true;
        if (!file_source_more(source->file, error))
            return false;
    }
}

static const struct json *read_value(struct json_source *source, struct error *error)
{
    struct text_file *text_file = source->text_file;
    for (;;) {
        struct json_reader reader = {
            .rest = slice_make(text_file->at, (size_t)(text_file->end - text_file->at)),
            .line = text_file->line,
            .more_follows = !text_file->ended,
            .most_values = MOST_VALUES_IN_ROW,
        };
        arena_reset(&source->row_arena);
        const struct json *value = json_read_front(&reader, &source->row_arena);
        if (value) {
            text_file->at = text_file->end - reader.rest.size;
            text_file->line = reader.line;
            return value;
        }
        if (!reader.truncated || text_file->ended) {
            error_write(error, "%s; %s", reader.problem,
                        reader.truncated ? "check that the file is whole"
                        : reader.too_large
                            ? "split the row"
                            : "fix the line: JSON has no NaN, comments or final commas");
            fail_here(source, reader.problem_line, error);
            return NULL;
        }
        if (!file_source_more(source->file, error))
            return NULL;
    }
}

static bool find_position(struct json_source *source, struct slice name, size_t *position,
                          struct error *error)
{
    struct input *input = source->file->input;
    for (size_t tried = 0; tried < source->spelling_count; tried++) {
        if (source->next_spelling >= source->spelling_count)
            source->next_spelling = 0;
        const struct spelling *spelling = &source->spellings[source->next_spelling++];
        if (slice_equal(spelling->name, name)) {
            *position = spelling->position;
            return true;
        }
    }
    if (source->spelling_count == 2 * MOST_COLUMNS)
        return error_set(error, "the members have more than %d names", 2 * MOST_COLUMNS);
    if (!input_column(input, slice_trim(name).size ? name : SLICE("column_1"), position, error))
        return false;
    *ARENA_PUSH(input->arena, source->spellings, source->spelling_count) =
        (struct spelling){arena_copy(input->arena, name), *position};
    return true;
}

static struct field field_of(struct json_source *source, const struct json *value)
{
    static const enum field_kind kinds[] = {
        [JSON_NULL] = FIELD_NULL,   [JSON_BOOLEAN] = FIELD_BOOLEAN, [JSON_NUMBER] = FIELD_NUMBER,
        [JSON_STRING] = FIELD_TEXT, [JSON_ARRAY] = FIELD_JSON,      [JSON_OBJECT] = FIELD_JSON,
    };
    struct field field = {kinds[value->type], value->text};
    if (field.kind == FIELD_JSON) {
        buffer_clear(&source->nested);
        json_write(&source->nested, value);
        field.bytes = arena_copy(&source->row_arena, buffer_slice(&source->nested));
    }
    return field;
}

static bool fill_row(struct json_source *source, const struct json *object, struct error *error)
{
    struct input *input = source->file->input;
    if (object->type != JSON_OBJECT)
        return error_set(error, "each row must be an object, and this is %s",
                         json_type_name(object->type));
    memset(input->row + input->constant_count, 0,
           (input->count - input->constant_count) * sizeof *input->row);
    JSON_EACH(member, object)
    {
        size_t position;
        if (!find_position(source, member->name, &position, error))
            return false;
        if (source->filled_in_row[position] == input->rows + 1)
            return error_set(error, "the object has two members for column \"%s\"; keep one",
                             input->columns[position].name);
        source->filled_in_row[position] = input->rows + 1;
        input->row[position] = field_of(source, member);
    }
    return true;
}

static bool read_row(struct json_source *source, struct error *error)
{
    int64_t line = source->text_file->line;
    const struct json *object = read_value(source, error);
    if (!object)
        return false;
    if (!fill_row(source, object, error))
        return fail_here(source, line, error);
    return input_deliver(source->file->input, line, error);
}

static bool read_array(struct json_source *source, struct error *error)
{
    char byte;
    source->text_file->at++;
    if (!peek(source, &byte, error))
        return false;
    for (bool more = byte != ']'; more;) {
        if (!read_row(source, error) || !peek(source, &byte, error))
            return false;
        more = byte == ',';
        if (!more && byte != ']') {
            error_write(error, byte ? "expected a comma or ] after a row"
                                    : "the array is not closed; check that the file is whole");
            return fail_here(source, source->text_file->line, error);
        }
        source->text_file->at += more;
        if (more && !peek(source, &byte, error))
            return false;
    }
    source->text_file->at++;
    return true;
}

bool json_source_read(struct file_source *file, struct error *error)
{
    struct json_source *source = must(calloc(1, sizeof *source));
    source->file = file;
    source->text_file = &file->text_file;
    file->input->is_sparse = true;
    char byte;
    bool ok = peek(source, &byte, error);
    while (ok && byte)
        ok = (byte == '[' ? read_array : read_row)(source, error) && peek(source, &byte, error);
    arena_free(&source->row_arena);
    buffer_free(&source->nested);
    free(source);
    return ok;
}
