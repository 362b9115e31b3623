#include "report/model.h"

#include "base/escape.h"

#include <stdlib.h>

enum { WIDEST_CELL = 40, WIDEST_WHOLE_CELL = 200, WIDEST_TITLE = 44 };

#define INDENT "    "
#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"
#define CYAN "36"

struct printer {
    struct buffer *out;
    const struct report *report;
    bool colour;
};

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

/* Prints at most `most` characters, and returns how many. `style` may be NULL. */
static size_t print_within(const struct printer *printer, const char *style, struct slice text,
                           size_t most)
{
    struct buffer shown = {0};
    report_put(&shown, printer->report, text, escape_terminal);
    size_t length = 0;
    size_t cut = 0;
    for (size_t i = 0; i < shown.size; i++)
        if (starts_character(shown.data[i]) && ++length == most)
            cut = i;
    if (length > most) {
        shown.size = cut;
        buffer_append_text(&shown, "…");
    }
    if (printer->out && printer->colour && style)
        buffer_format(printer->out, "\033[%sm%s\033[0m", style, buffer_text(&shown));
    else if (printer->out)
        buffer_append(printer->out, buffer_slice(&shown));
    buffer_free(&shown);
    return MINIMUM(length, most);
}

static size_t print(const struct printer *printer, const char *style, const char *text)
{
    return print_within(printer, style, slice_of(text), SIZE_MAX);
}

static size_t measure(const struct report *report, const char *text, size_t most)
{
    return print_within(&(struct printer){.report = report}, NULL, slice_of(text), most);
}

static void pad(const struct printer *printer, size_t used, size_t width)
{
    buffer_format(printer->out, "%*s", (int)(width - MINIMUM(used, width)) + 2, "");
}

static void end_line(const struct printer *printer)
{
    struct buffer *out = printer->out;
    while (out->size && out->data[out->size - 1] == ' ')
        out->size--;
    buffer_append_byte(out, '\n');
}

static const char *diff_style(struct slice line)
{
    static const char *const styles[] = {GREEN, NULL, YELLOW, RED};
    return styles[report_line_status(line)];
}

static void print_lines(const struct printer *printer, const char *indent, const char *text,
                        bool is_diff)
{
    struct buffer clean = {0};
    report_put(&clean, printer->report, slice_of(text), buffer_append);
    struct printer plain = {printer->out, &(struct report){0}, printer->colour};
    for (struct slice rest = buffer_slice(&clean); rest.size;) {
        struct slice line = slice_cut(&rest, '\n');
        buffer_append_text(printer->out, indent);
        print_within(&plain, is_diff ? diff_style(line) : NULL, line, SIZE_MAX);
        end_line(printer);
    }
    buffer_free(&clean);
}

static const char *cell_words(const struct report_cell *cell)
{
    return cell->text ? cell->text : "NULL";
}

/* What is marked may differ from its neighbour only near its end. */
static size_t room_for(const struct report_block *table, size_t cell)
{
    bool is_last = (cell + 1) % table->width == 0;
    return is_last || table->cells[cell].marked ? WIDEST_WHOLE_CELL : WIDEST_CELL;
}

static void print_table(const struct printer *printer, const struct report_block *table)
{
    size_t *widths = must(calloc(table->width, sizeof *widths));
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t width = measure(printer->report, cell_words(&table->cells[i]), room_for(table, i));
        widths[i % table->width] = MAXIMUM(widths[i % table->width], width);
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        const struct report_cell *cell = &table->cells[i];
        size_t column = i % table->width;
        bool is_last = column + 1 == table->width;
        const char *style = i < table->width || !cell->text ? DIM : NULL;
        buffer_append_text(printer->out, column ? "" : INDENT "  ");
        size_t used = print_within(printer, cell->marked ? YELLOW : style,
                                   slice_of(cell_words(cell)), room_for(table, i));
        if (is_last)
            end_line(printer);
        else
            pad(printer, used, widths[column]);
    }
    free(widths);
}

void report_details_as_text(struct buffer *out, const struct report_entry *entry, bool blocks,
                            bool colour)
{
    const struct printer printer = {out, entry->report, colour};
    for (size_t i = 0; i < entry->note_count; i++)
        print_lines(&printer, INDENT, entry->notes[i], false);
    for (size_t i = 0; blocks && i < entry->block_count; i++) {
        const struct report_block *block = entry->blocks[i];
        buffer_append_text(out, INDENT);
        print(&printer, BOLD, block->caption);
        end_line(&printer);
        if (block->kind == BLOCK_TABLE)
            print_table(&printer, block);
        else
            print_lines(&printer, INDENT "  ", block->text, block->kind == BLOCK_DIFF);
    }
}

static void print_entries(const struct printer *printer, bool verbose)
{
    static const char *const styles[] = {GREEN, CYAN, YELLOW, BOLD ";" RED};
    const struct report *report = printer->report;
    size_t verdict_width = 0;
    size_t title_width = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        size_t width = measure(report, report->entries[i]->title, WIDEST_TITLE);
        title_width = MAXIMUM(title_width, width);
        verdict_width = MAXIMUM(verdict_width, strlen(report->entries[i]->verdict));
    }
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct report_entry *entry = report->entries[i];
        bool blocks = entry->block_count && (verbose || entry->status != REPORT_PASS);
        pad(printer, print(printer, styles[entry->status], entry->verdict), verdict_width);
        pad(printer, print(printer, NULL, entry->title), title_width);
        print(printer, entry->status == REPORT_PASS ? DIM : NULL, entry->summary);
        end_line(printer);
        report_details_as_text(printer->out, entry, blocks, printer->colour);
        if (blocks && i + 1 < report->entry_count)
            end_line(printer);
    }
}

void report_as_text(struct buffer *out, const struct report *report, bool verbose, bool colour)
{
    static const char *const styles[] = {BOLD ";" GREEN, BOLD ";" RED, BOLD ";" YELLOW, BOLD};
    const struct printer printer = {out, report, colour};
    buffer_format(out, "idem %s: ", report->command);
    print(&printer, BOLD, report->subject);
    end_line(&printer);
    for (size_t i = 0; i < report->fact_count; i++) {
        buffer_format(out, "  %s: ", report->facts[i].key);
        print(&printer, NULL, report->facts[i].value);
        end_line(&printer);
    }
    end_line(&printer);
    print_entries(&printer, verbose);
    if (report->entry_count)
        end_line(&printer);
    print(&printer, styles[report_has_gaps(report) ? REPORT_INCONCLUSIVE : report->result],
          report_headline(report));
    buffer_append_text(out, *report->summary ? ": " : "");
    print(&printer, NULL, report->summary);
    end_line(&printer);
}
