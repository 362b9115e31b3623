#include "load/files.h"

#include "db/location.h"
#include "load/progress.h"
#include "table/database.h"

#include <errno.h>
#include <sys/stat.h>

bool file_source_more(struct file_source *source, struct error *error)
{
    progress_update(source->input->progress,
                    source->bytes_before + text_file_offset(&source->text_file),
                    source->input->rows);
    return text_file_more(&source->text_file, error);
}

static bool looks_like_json(struct slice text)
{
    text = slice_trim(slice_first(text, 4096));
    bool is_array = slice_starts_with(text, "[");
    if (!is_array && !slice_starts_with(text, "{"))
        return false;
    text = slice_trim(slice_from(text, 1));
    return text.size > 0 && strchr(is_array ? "{]" : "\"}", text.data[0]);
}

enum load_format format_of_name(const char *path)
{
    static const struct {
        const char *ending;
        enum load_format format;
    } endings[] = {{".csv", FORMAT_CSV},   {".tsv", FORMAT_TSV},    {".tab", FORMAT_TSV},
                   {".json", FORMAT_JSON}, {".jsonl", FORMAT_JSON}, {".ndjson", FORMAT_JSON}};
    struct slice name = slice_of(path);
    if (slice_ends_with(name, ".gz"))
        name.size -= strlen(".gz");
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (slice_ends_with(name, endings[i].ending))
            return endings[i].format;
    return FORMAT_AUTO;
}

static enum load_format format_of(const struct text_file *text_file)
{
    enum load_format named = format_of_name(text_file->name);
    if (named > FORMAT_CSV)
        return named;
    struct slice start = slice_make(text_file->at, (size_t)(text_file->end - text_file->at));
    return looks_like_json(start) ? FORMAT_JSON : FORMAT_CSV;
}

static bool parse_delimiter(const char *text, char *delimiter, struct error *error)
{
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        text = "\t";
    if (strlen(text) != 1 || strchr("\"\r\n", *text) || (unsigned char)*text >= 0x80)
        return error_set(error, "--delimiter takes one character, such as ';', or the word tab");
    *delimiter = *text;
    return true;
}

static bool read_file(struct file_source *source, struct error *error)
{
    const struct load_settings *settings = source->input->settings;
    enum load_format format = settings->format ? settings->format : format_of(&source->text_file);
    input_begin_source(source->input, source->text_file.name);
    if (format == FORMAT_JSON || format == FORMAT_JSONL)
        return json_source_read(source, error);
    /* A name is only a hint: a .tsv with no tab in it is split as any other file. */
    bool has_tabs =
        memchr(source->text_file.at, '\t', (size_t)(source->text_file.end - source->text_file.at));
    char delimiter = format == FORMAT_TSV && (settings->format || has_tabs) ? '\t' : 0;
    if (settings->delimiter && !parse_delimiter(settings->delimiter, &delimiter, error))
        return false;
    return csv_source_read(source, delimiter, error);
}

static bool explain_missing(const char *path, struct error *error)
{
    if (errno != ENOENT)
        return error_errno(error, "cannot read %s", path);
    const char *advice = database_is_postgres(path)
                             ? "to copy rows out of a database, name it with --from and add --query"
                         : strstr(path, "://") ? "download it first, or pipe it in"
                         : strpbrk(path, "*?")
                             ? "a pattern must match some file, and stand without quotes"
                             : "check the name, and that a list of columns has no spaces";
    return error_set(error, "there is no file %s; %s", location_name(path).text, advice);
}

bool files_read(struct input *input, struct error *error)
{
    const struct option_list *files = &input->settings->files;
    int64_t total = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct stat status;
        if (strcmp(files->items[i], "-") == 0)
            continue;
        if (stat(files->items[i], &status) != 0)
            return explain_missing(files->items[i], error);
        total += status.st_size;
    }
    progress_step(input->progress, "reading", total);

    struct file_source source = {.input = input};
    bool ok = true;
    for (size_t i = 0; ok && i < files->count; i++) {
        ok = text_file_open(&source.text_file, files->items[i], input->settings->encoding, error) &&
             read_file(&source, error);
        source.bytes_before += text_file_offset(&source.text_file);
        text_file_close(&source.text_file);
    }
    return ok;
}
