/* A delimited file: what stands above its header, the header, and the rows. */
#include "base/log.h"
#include "load/files.h"
#include "load/layout.h"
#include "load/progress.h"
#include "table/catalog.h"

#include <stdlib.h>

struct csv_source {
    struct file_source *file;
    struct text_file *text_file;
    struct csv_dialect dialect;
    struct csv_record record;
    int64_t line; /* of the record */
    size_t width;
    size_t named_width; /* up to the last column that has a name */
    size_t positions[MOST_COLUMNS];
    struct field *header;
    /* A row that looks like a total, packed, until it is known not to be the last. */
    struct buffer held;
    int64_t held_line;
    struct field held_fields[MOST_COLUMNS];
};

enum step { STEP_RECORD, STEP_END, STEP_FAILED };

static struct slice at_hand(const struct text_file *text_file)
{
    return slice_make(text_file->at, (size_t)(text_file->end - text_file->at));
}

static void advance(struct text_file *text_file, size_t size)
{
    text_file->line += count_line_ends(text_file->at, text_file->at + size);
    text_file->at += size;
}

static void skip_line(struct text_file *text_file)
{
    size_t size = strcspn(text_file->at, "\r\n");
    size += slice_starts_with(slice_from(at_hand(text_file), size), "\r\n") ? 2 : 1;
    advance(text_file, MINIMUM(size, at_hand(text_file).size));
}

static void explain(const struct csv_source *source, enum csv_result result, struct error *error)
{
    if (result == CSV_TOO_WIDE)
        error_write(error, "the row has more than %d fields", MOST_COLUMNS);
    else
        error_write(error,
                    "%s; double each quote inside a quoted field, or pass --no-quotes if quotes "
                    "mean nothing in this file",
                    result == CSV_CUT_SHORT ? "a quote is never closed, as in a file cut short"
                                            : "text follows a closing quote");
    error_write_prefix(error, "%s:%lld", source->text_file->name,
                       (long long)source->text_file->line);
}

/* Reads the next record that is not blank. */
static enum step next_record(struct csv_source *source, struct error *error)
{
    struct text_file *text_file = source->text_file;
    struct csv_record *record = &source->record;
    while (text_file->at < text_file->end || !text_file->ended) {
        enum csv_result result =
            csv_split(source->dialect, at_hand(text_file), text_file->ended, record);
        if (result == CSV_CUT_SHORT && !text_file->ended) {
            if (!file_source_more(source->file, error))
                return STEP_FAILED;
            continue;
        }
        if (result != CSV_RECORD) {
            explain(source, result, error);
            return STEP_FAILED;
        }
        if (record->escaped)
            csv_unescape(record, text_file->at);
        source->line = text_file->line;
        text_file->at += record->size;
        text_file->line += record->lines;
        if (!csv_is_blank(record))
            return STEP_RECORD;
    }
    return STEP_END;
}

/* Excel's "sep=;", which it may have quoted or padded. */
static void take_separator_line(struct csv_source *source)
{
    struct slice text = at_hand(source->text_file);
    text = slice_from(text, slice_starts_with(text, "\""));
    if (!slice_starts_with_fold(text, "sep=") || text.size < 5 || strchr("\"\r\n", text.data[4]) ||
        (unsigned char)text.data[4] >= 0x80)
        return;
    char after = text.data[5];
    if (after != text.data[4] && !strchr("\"\r\n", after))
        return;
    if (!source->dialect.delimiter)
        source->dialect.delimiter = text.data[4];
    skip_line(source->text_file);
}

static void go_to_header(struct csv_source *source)
{
    struct input *input = source->file->input;
    struct text_file *text_file = source->text_file;
    for (int64_t i = 0; i < input->settings->skip && text_file->at < text_file->end; i++)
        skip_line(text_file);
    take_separator_line(source);
    struct layout layout =
        layout_find(source->dialect, at_hand(text_file), text_file->ended, &source->record);
    source->dialect = layout.dialect;
    if (layout.title_size == 0 || input->settings->skip >= 0 || input->settings->columns)
        return;
    advance(text_file, layout.title_size);
    progress_hide(input->progress);
    log_say("%s: took line %lld for the header, and what is above it for a title; --skip N says "
            "otherwise",
            text_file->name, (long long)text_file->line);
}

static bool take_given_names(struct csv_source *source, struct error *error)
{
    struct input *input = source->file->input;
    struct name_list names = name_list_parse(slice_of(input->settings->columns), input->arena);
    if (names.count == 0 || names.count > MOST_COLUMNS)
        return error_set(error, "--columns takes from 1 to %d names", MOST_COLUMNS);
    source->record.count = names.count;
    for (size_t i = 0; i < names.count; i++)
        source->record.fields[i] = (struct field){FIELD_BARE, slice_of(names.items[i])};
    return true;
}

/* A column that one file lacks would be set to NULL in its rows, unseen. */
static bool check_same_columns(const struct csv_source *source, size_t known, struct error *error)
{
    const struct input *input = source->file->input;
    if (known == input->constant_count || input->settings->add_columns)
        return true;
    bool present[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < source->width; i++)
        present[source->positions[i]] = true;
    for (size_t i = input->constant_count; i < input->count; i++)
        if (!input->columns[i].unnamed && (i >= known || !present[i]))
            return error_set(error,
                             "%s %s column \"%s\", unlike the files before it; load them one by "
                             "one, or pass --add-columns to fill the gaps with NULL",
                             source->text_file->name, present[i] ? "has" : "lacks",
                             input->columns[i].name);
    return true;
}

static bool take_header(struct csv_source *source, struct error *error)
{
    struct input *input = source->file->input;
    size_t known = input->count;
    source->width = source->record.count;
    source->header = arena_array(input->arena, source->width, sizeof *source->header);
    for (size_t i = 0; i < source->width; i++) {
        source->header[i].bytes = arena_copy(input->arena, source->record.fields[i].bytes);
        if (slice_trim(source->header[i].bytes).size > 0)
            source->named_width = i + 1;
    }
    if (!input_header(input, source->header, source->width, source->positions, error))
        return error_prefix(error, "%s", source->text_file->name);
    return check_same_columns(source, known, error);
}

/* Only empty fields with no name may be missing or extra, as a final delimiter makes them. */
static bool fit_width(struct csv_source *source, struct error *error)
{
    struct csv_record *record = &source->record;
    size_t count = record->count;
    while (count > source->width && record->fields[count - 1].kind == FIELD_NULL)
        count--;
    if (count < source->named_width || count > source->width)
        return error_set(error, "%s:%lld: the row has %zu field%s and the header has %zu; %s",
                         source->text_file->name, (long long)source->line, record->count,
                         record->count == 1 ? "" : "s", source->width,
                         count > source->width
                             ? "quote values that hold the delimiter, or see --delimiter and --skip"
                             : "fix the row, or check that the file is whole");
    for (; count < source->width; count++)
        record->fields[count] = (struct field){0};
    return true;
}

/* Files that were joined end to end repeat their header. */
static bool repeats_header(const struct csv_source *source)
{
    for (size_t i = 0; i < source->width; i++) {
        struct slice field = source->record.fields[i].bytes;
        if (i == 0)
            field = slice_without_bom(field);
        if (!slice_equal(field, source->header[i].bytes))
            return false;
    }
    return source->named_width > 1;
}

static inline bool deliver(struct csv_source *source, const struct field *fields, int64_t line,
                           struct error *error)
{
    struct input *input = source->file->input;
    for (size_t i = 0; i < source->width; i++)
        input->row[source->positions[i]] = fields[i];
    return input_deliver(input, line, error);
}

static bool deliver_held(struct csv_source *source, struct error *error)
{
    row_unpack(buffer_slice(&source->held), source->held_fields, source->width);
    source->held.size = 0;
    return deliver(source, source->held_fields, source->held_line, error);
}

static bool settle_total(struct csv_source *source, struct error *error)
{
    enum load_totals totals = source->file->input->settings->totals;
    if (source->held.size == 0 || totals == TOTALS_DROP)
        return true;
    if (totals == TOTALS_KEEP)
        return deliver_held(source, error);
    return error_set(error,
                     "%s:%lld: the last row looks like a total of the others; pass --totals drop "
                     "to leave it out, or --totals keep if it is data",
                     source->text_file->name, (long long)source->held_line);
}

static bool read_rows(struct csv_source *source, struct error *error)
{
    struct input *input = source->file->input;
    enum step step;
    bool told = false;
    while ((step = next_record(source, error)) == STEP_RECORD) {
        if (source->record.count != source->width && !fit_width(source, error))
            return false;
        if (repeats_header(source)) {
            progress_hide(input->progress);
            if (!told)
                log_say("%s:%lld: left out a repeat of the header", source->text_file->name,
                        (long long)source->line);
            told = true;
            continue;
        }
        if (source->held.size > 0 && !deliver_held(source, error))
            return false;
        if (layout_is_total(&source->record)) {
            row_pack(&source->held, 0, source->record.fields, source->width);
            source->held_line = source->line;
        } else if (!deliver(source, source->record.fields, source->line, error)) {
            return false;
        }
    }
    return step == STEP_END && settle_total(source, error);
}

static bool read_all(struct csv_source *source, struct error *error)
{
    bool is_empty = at_hand(source->text_file).size == 0;
    go_to_header(source);
    if (source->file->input->settings->columns) {
        if (!take_given_names(source, error))
            return false;
    } else {
        enum step step = next_record(source, error);
        if (step == STEP_END && !is_empty && source->file->input->settings->skip > 0)
            return error_set(error,
                             "%s has no header after the lines that --skip leaves out; "
                             "pass a lower number",
                             source->text_file->name);
        if (step != STEP_RECORD)
            return step == STEP_END;
    }
    return take_header(source, error) && read_rows(source, error);
}

bool csv_source_read(struct file_source *file, char delimiter, struct error *error)
{
    struct csv_source *source = must(calloc(1, sizeof *source));
    source->file = file;
    source->text_file = &file->text_file;
    source->dialect = (struct csv_dialect){delimiter, !file->input->settings->no_quotes};
    bool ok = read_all(source, error);
    buffer_free(&source->held);
    free(source);
    return ok;
}
