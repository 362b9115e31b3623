#include "report/model.h"

static const char *keep(struct report *report, const char *text)
{
    return arena_text(report->arena, slice_of(text));
}

/* A zero byte would end the text early, and hide what follows it. */
static const char *keep_slice(struct report *report, struct slice text)
{
    char *copy = arena_text(report->arena, text);
    for (size_t i = 0; i < text.size; i++)
        if (!copy[i])
            copy[i] = '?';
    return copy;
}

struct report *report_new(struct arena *arena, const char *command, const char *subject,
                          const char *list)
{
    struct report *report = ARENA_NEW(arena, struct report);
    *report = (struct report){.arena = arena, .result = REPORT_INCONCLUSIVE, .summary = ""};
    report->command = keep(report, command);
    report->subject = keep(report, subject);
    report->list = keep(report, list);
    return report;
}

void report_fact(struct report *report, const char *key, const char *value)
{
    struct report_member fact = {keep(report, key), keep(report, value), false};
    *ARENA_PUSH(report->arena, report->facts, report->fact_count) = fact;
}

void report_conclude(struct report *report, enum report_result result, const char *summary, ...)
{
    va_list arguments;
    va_start(arguments, summary);
    report->result = result;
    report->summary = arena_vformat(report->arena, summary, arguments);
    va_end(arguments);
}

struct report_entry *report_add(struct report *report, const char *title)
{
    struct report_entry *entry = ARENA_NEW(report->arena, struct report_entry);
    *entry = (struct report_entry){.report = report,
                                   .title = keep(report, title),
                                   .status = REPORT_UNTESTED,
                                   .verdict = "untested",
                                   .summary = ""};
    *ARENA_PUSH(report->arena, report->entries, report->entry_count) = entry;
    return entry;
}

void report_judge(struct report_entry *entry, enum report_status status, const char *verdict,
                  const char *summary, ...)
{
    va_list arguments;
    va_start(arguments, summary);
    entry->status = status;
    entry->verdict = keep(entry->report, verdict);
    entry->summary = arena_vformat(entry->report->arena, summary, arguments);
    va_end(arguments);
}

size_t report_count(const struct report *report, enum report_status status)
{
    size_t count = 0;
    for (size_t i = 0; i < report->entry_count; i++)
        count += report->entries[i]->status == status;
    return count;
}

size_t report_tally(const struct report *report, size_t index)
{
    size_t count = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        if (strcmp(report->entries[i]->verdict, report->entries[index]->verdict) != 0)
            continue;
        if (i < index)
            return 0;
        count++;
    }
    return count;
}

static void add_field(struct report_entry *entry, const char *key, const char *value,
                      bool is_number)
{
    struct report *report = entry->report;
    struct report_member field = {keep(report, key), keep(report, value), is_number};
    *ARENA_PUSH(report->arena, entry->fields, entry->field_count) = field;
}

void report_field(struct report_entry *entry, const char *key, const char *value)
{
    add_field(entry, key, value, false);
}

void report_number(struct report_entry *entry, const char *key, int64_t value)
{
    add_field(entry, key, arena_format(entry->report->arena, "%lld", (long long)value), true);
}

void report_note(struct report_entry *entry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note = arena_vformat(entry->report->arena, format, arguments);
    va_end(arguments);
    *ARENA_PUSH(entry->report->arena, entry->notes, entry->note_count) = note;
}

static struct report_block *add_block(struct report_entry *entry, enum block_kind kind,
                                      const char *key, const char *caption, struct slice text)
{
    struct report *report = entry->report;
    struct report_block *block = ARENA_NEW(report->arena, struct report_block);
    *block = (struct report_block){.report = report,
                                   .kind = kind,
                                   .key = keep(report, key),
                                   .caption = keep(report, caption),
                                   .text = keep_slice(report, text)};
    *ARENA_PUSH(report->arena, entry->blocks, entry->block_count) = block;
    return block;
}

void report_code(struct report_entry *entry, const char *key, const char *caption,
                 struct slice text)
{
    add_block(entry, BLOCK_CODE, key, caption, text);
}

void report_diff(struct report_entry *entry, const char *key, const char *caption,
                 struct slice text)
{
    add_block(entry, BLOCK_DIFF, key, caption, text);
}

struct report_block *report_table(struct report_entry *entry, const char *key, const char *caption,
                                  const char *const *headings, size_t width)
{
    CHECK(width > 0);
    struct report_block *table = add_block(entry, BLOCK_TABLE, key, caption, SLICE(""));
    table->width = width;
    report_row(table, headings);
    return table;
}

void report_row(struct report_block *table, const char *const *cells)
{
    for (size_t i = 0; i < table->width; i++) {
        const char *text = cells[i] ? keep(table->report, cells[i]) : NULL;
        ARENA_PUSH(table->report->arena, table->cells, table->cell_count)->text = text;
    }
}

void report_mark(struct report_block *table, size_t column)
{
    CHECK(column < table->width);
    table->cells[table->cell_count - table->width + column].marked = true;
}

const char *report_status_word(enum report_status status)
{
    static const char *const words[] = {"pass", "note", "untested", "fail"};
    return words[status];
}

const char *report_result_word(enum report_result result)
{
    static const char *const words[] = {"held", "violated", "inconclusive", "planned"};
    return words[result];
}

bool report_has_gaps(const struct report *report)
{
    return report->result == REPORT_HELD && report_count(report, REPORT_UNTESTED);
}

const char *report_headline(const struct report *report)
{
    return report_has_gaps(report) ? "held in part" : report_result_word(report->result);
}

enum report_status report_line_status(struct slice line)
{
    if (slice_starts_with(line, "+"))
        return REPORT_PASS;
    if (slice_starts_with(line, "-"))
        return REPORT_FAIL;
    return slice_starts_with(line, "~") ? REPORT_UNTESTED : REPORT_NOTE;
}
