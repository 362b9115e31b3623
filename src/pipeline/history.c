#include "pipeline/history.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "db/location.h"
#include "pipeline/findings.h"
#include "pipeline/path.h"
#include "json/read.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FORMAT = 1 };

/* One file may serve several databases. A scratch copy's counts say nothing of the original's. */
static const char *subject_of(const struct trial *trial)
{
    const char *db = trial->settings->db;
    if (!db)
        return "";
    return arena_format(trial->arena, "%s%s", trial->settings->scratch ? "a copy of " : "",
                        database_is_postgres(db) ? location_name(db).text
                                                 : path_resolve(db, trial->arena));
}

static bool check_line(const struct json *line, const char *path, int number, struct error *error)
{
    int64_t format;
    if (!json_to_integer(json_get(line, "format"), &format) ||
        (format == FORMAT && !json_is(json_get(line, "rows"), JSON_OBJECT)))
        return error_set(error, "%s:%d: this is not a line that --history wrote", path, number);
    return format == FORMAT ||
           error_set(error, "%s:%d: format %lld is not known to this version of idem", path, number,
                     (long long)format);
}

/* Each table's count comes from the latest line that has it, so that checks of different tables
 * can share a file. */
static void take_counts(struct history *history, const struct json *line, struct arena *arena)
{
    JSON_EACH(table, json_get(line, "rows"))
    {
        size_t i = 0;
        while (i < history->count && !slice_is(table->name, history->counts[i].label))
            i++;
        if (i == history->count)
            ARENA_PUSH(arena, history->counts, history->count)->label =
                arena_text(arena, table->name);
        json_to_integer(table, &history->counts[i].rows);
    }
}

bool history_read(struct history *history, const struct trial *trial, struct error *error)
{
    const char *path = trial->settings->history;
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || error_errno(error, "cannot read %s", path);
    const char *subject = subject_of(trial);
    struct arena arena = {0};
    char *text = NULL;
    size_t room = 0;
    bool ok = true;
    int number = 0;
    for (ssize_t size; ok && (size = getline(&text, &room, file)) > 0; arena_reset(&arena)) {
        struct slice bytes = slice_trim(slice_make(text, (size_t)size));
        const struct json *line = json_read(bytes, NULL, &arena, NULL);
        history->lacks_line_end = text[size - 1] != '\n';
        number++;
        ok = !bytes.size || check_line(line, path, number, error);
        if (ok && slice_is(json_text(json_get(line, "database")), subject))
            take_counts(history, line, trial->arena);
    }
    ok = ok && (!ferror(file) || error_errno(error, "cannot read %s", path));
    free(text);
    fclose(file);
    arena_free(&arena);
    return ok;
}

/* A table that is gone counts as empty, unless the options may be why it is not seen. */
static bool count_now(const struct trial *trial, const struct snapshot *now, const char *label,
                      int64_t *rows)
{
    for (size_t i = 0; i < now->count; i++) {
        if (strcmp(now->contents[i].relation.label, label) == 0) {
            *rows = now->contents[i].rows.count;
            return true;
        }
    }
    *rows = 0;
    const struct relation named = {.name = label, .label = label, .sql = label};
    return !trial->settings->tables.count && !names_include(&trial->settings->ignored, &named);
}

void history_check(const struct history *history, struct trial *trial, const struct snapshot *now)
{
    static const char *const headings[] = {"table", "last", "now", "drop"};
    struct arena *arena = trial->arena;
    double limit = trial->settings->max_drop;
    struct report_entry *entry = report_add(trial->report, "row counts");
    report_field(entry, "check", "max_drop");
    struct report_block *block = NULL;
    int64_t compared = 0;
    int64_t shrunk = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct past_count *past = &history->counts[i];
        int64_t rows;
        if (!count_now(trial, now, past->label, &rows))
            continue;
        compared++;
        double drop = past->rows > 0 ? (double)(past->rows - rows) / (double)past->rows : 0;
        if (drop <= limit + 1e-12)
            continue;
        if (!shrunk++)
            block = report_table(entry, "shrunk", "Shrunk", headings, COUNT_OF(headings));
        report_row(block, (const char *[]){past->label, count_words(past->rows).text,
                                           count_words(rows).text,
                                           arena_format(arena, "%.3g%%", drop * 100)});
    }
    if (shrunk)
        report_judge(entry, REPORT_FAIL, "shrunk", "%s lost more than %g%% since the last check",
                     findings_count(shrunk, "table", arena), limit * 100);
    else if (compared)
        report_judge(entry, REPORT_PASS, "ok", "no table lost more than %g%% since the last check",
                     limit * 100);
    else
        report_judge(entry, REPORT_NOTE, "note", "there is no earlier check to compare with yet");
}

static void append_count(struct buffer *line, const char *label, int64_t rows)
{
    buffer_append_text(line, line->data[line->size - 1] == '{' ? "" : ", ");
    escape_json(line, slice_of(label));
    buffer_format(line, ": %lld", (long long)rows);
}

bool history_append(const struct history *history, const struct trial *trial,
                    const struct snapshot *now, struct error *error)
{
    struct buffer line = {0};
    buffer_format(&line, "%s{\"format\": %d, \"time\": \"%s\", \"database\": ",
                  history->lacks_line_end ? "\n" : "", FORMAT, clock_words(trial->started).text);
    escape_json(&line, slice_of(subject_of(trial)));
    buffer_append_text(&line, ", \"rows\": {");
    struct name_list present = {0};
    for (size_t i = 0; i < now->count; i++) {
        append_count(&line, now->contents[i].relation.label, now->contents[i].rows.count);
        name_list_add(&present, now->contents[i].relation.label, trial->arena);
    }
    /* A table that is gone is written down as empty, so that it is reported once. */
    for (size_t i = 0; i < history->count; i++) {
        const struct past_count *past = &history->counts[i];
        int64_t rows;
        if (past->rows && name_list_find(present, past->label) == present.count &&
            count_now(trial, now, past->label, &rows))
            append_count(&line, past->label, rows);
    }
    buffer_append_text(&line, "}}\n");
    const char *path = trial->settings->history;
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    bool ok = (descriptor >= 0 && file_write_all(descriptor, buffer_slice(&line))) ||
              error_errno(error, "cannot append to %s", path);
    if (descriptor >= 0)
        close(descriptor);
    buffer_free(&line);
    return ok;
}
