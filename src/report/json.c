#include "report/model.h"

#include "base/escape.h"

static void put_string(struct buffer *out, const struct report *report, const char *text)
{
    if (text)
        report_put(out, report, slice_of(text), escape_json);
    else
        buffer_append_text(out, "null");
}

/* Starts a member, after a comma unless it is its object's first. */
static void put_key(struct buffer *out, const char *space, const char *key)
{
    bool is_first = out->data[out->size - 1] == '{';
    buffer_format(out, "%s%s", is_first ? "" : ",", is_first && *space == ' ' ? "" : space);
    escape_json(out, slice_of(key));
    buffer_append_text(out, ": ");
}

#define TOP "\n  "
#define INNER "\n      "

static void put_word(struct buffer *out, const char *space, const char *key, const char *word)
{
    put_key(out, space, key);
    escape_json(out, slice_of(word));
}

static void put_members(struct buffer *out, const struct report *report, const char *space,
                        const struct report_member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put_key(out, space, members[i].key);
        if (members[i].is_number)
            buffer_append_text(out, members[i].value);
        else
            put_string(out, report, members[i].value);
    }
}

/* A query may give two columns one name, and a reader would keep only the last. */
static const char *key_of_column(const struct report_block *table, size_t column)
{
    const char *heading = table->cells[column].text;
    for (size_t i = 0; i < column; i++)
        if (strcmp(table->cells[i].text, heading) == 0)
            return arena_format(table->report->arena, "%s (column %zu)", heading, column + 1);
    return heading;
}

static void put_table(struct buffer *out, const struct report_block *table)
{
    buffer_append_byte(out, '[');
    for (size_t row = table->width; row < table->cell_count; row += table->width) {
        buffer_append_text(out, row > table->width ? "," INNER "  {" : INNER "  {");
        for (size_t i = 0; i < table->width; i++) {
            put_key(out, " ", key_of_column(table, i));
            put_string(out, table->report, table->cells[row + i].text);
        }
        buffer_append_byte(out, '}');
    }
    buffer_append_text(out, table->cell_count > table->width ? INNER "]" : "]");
}

static void put_entry(struct buffer *out, const struct report_entry *entry)
{
    const struct report *report = entry->report;
    buffer_append_text(out, "\n    {");
    put_members(out, report, INNER, entry->fields, entry->field_count);
    put_key(out, INNER, "title");
    put_string(out, report, entry->title);
    put_word(out, INNER, "verdict", entry->verdict);
    put_word(out, INNER, "status", report_status_word(entry->status));
    put_key(out, INNER, "summary");
    put_string(out, report, entry->summary);
    put_key(out, INNER, "notes");
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < entry->note_count; i++) {
        buffer_append_text(out, i ? ", " : "");
        put_string(out, report, entry->notes[i]);
    }
    buffer_append_byte(out, ']');
    for (size_t i = 0; i < entry->block_count; i++) {
        const struct report_block *block = entry->blocks[i];
        put_key(out, INNER, block->key);
        if (block->kind == BLOCK_TABLE)
            put_table(out, block);
        else
            put_string(out, report, block->text);
    }
    buffer_append_text(out, "\n    }");
}

void report_as_json(struct buffer *out, const struct report *report)
{
    buffer_append_text(out, "{" TOP "\"format\": 1");
    put_word(out, TOP, "command", report->command);
    put_key(out, TOP, "subject");
    put_string(out, report, report->subject);
    put_word(out, TOP, "result", report_result_word(report->result));
    put_key(out, TOP, "summary");
    put_string(out, report, report->summary);
    put_key(out, TOP, "untested");
    buffer_append_integer(out, (int64_t)report_count(report, REPORT_UNTESTED));
    put_key(out, TOP, "counts");
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < report->entry_count; i++) {
        size_t count = report_tally(report, i);
        if (count) {
            put_key(out, " ", report->entries[i]->verdict);
            buffer_append_integer(out, (int64_t)count);
        }
    }
    buffer_append_byte(out, '}');
    put_members(out, report, TOP, report->facts, report->fact_count);
    put_key(out, TOP, report->list);
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < report->entry_count; i++) {
        buffer_append_text(out, i ? "," : "");
        put_entry(out, report->entries[i]);
    }
    buffer_append_text(out, TOP "]\n}\n");
}
