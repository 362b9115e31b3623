#include "report/model.h"

#include "base/escape.h"

/* The page has no script and loads nothing, and its policy holds it to that. */
static const char head[] =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\""
    " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

static const char *const style[] = {
    ":root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1b2230;--soft:#5b6576;"
    "--line:#dfe3ea;--well:#f3f5f8;--pass:#13753e;--note:#1d5fbf;--untested:#8a5a00;--fail:#"
    "c0262d}",
    "@media(prefers-color-scheme:dark){:root{--page:#0f131a;--card:#171d27;--ink:#e6eaf1;"
    "--soft:#98a3b5;--line:#2a3342;--well:#11161f;--pass:#56d38a;--note:#7db4ff;"
    "--untested:#f0be55;--fail:#ff8585}}",
    ".pass,.held{--tone:var(--pass)}.note{--tone:var(--note)}",
    ".untested,.inconclusive,.planned{--tone:var(--untested)}.fail,.violated{--tone:var(--fail)}",
    "*{box-sizing:border-box}",
    "body{margin:0 auto;max-width:68rem;padding:2.5rem 1rem;background:var(--page);"
    "color:var(--ink);font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}",
    "code,pre,table,dd,.title{font-family:ui-monospace,Menlo,Consolas,monospace;font-size:13px}",
    "header p{margin:0;color:var(--soft)}h1{margin:0 0 1rem;font-size:1.6rem;line-height:1.25}",
    "dl{display:grid;grid-template-columns:max-content 1fr;gap:.15rem 1rem;align-items:baseline;"
    "margin:0}dt{color:var(--soft)}dd{margin:0}",
    ".result{margin:1.5rem 0;padding:1rem 1.25rem;border-radius:10px;"
    "border-left:5px solid var(--tone);background:color-mix(in srgb,var(--tone) 9%,var(--card))}",
    ".result h2{margin:0;color:var(--tone);font-size:1.25rem}",
    ".result h2::first-letter{text-transform:uppercase}",
    ".result p{margin:.1rem 0 .6rem}.result .badge{margin-right:.4rem}",
    ".badge{display:inline-block;padding:.05rem .65rem;border-radius:1rem;color:var(--tone);"
    "background:color-mix(in srgb,var(--tone) 13%,var(--card));font-size:13px;font-weight:600;"
    "text-align:center;white-space:nowrap}",
    ".entries{border:1px solid var(--line);border-radius:10px;background:var(--card)}",
    ".entries:empty{display:none}.entries>*+*{border-top:1px solid var(--line)}",
    ".row{display:grid;grid-template-columns:7rem minmax(0,5fr) minmax(0,6fr) 1rem;gap:.2rem 1rem;"
    "align-items:baseline;padding:.6rem 1rem}",
    ".title{font-weight:600}.pass .says{color:var(--soft)}",
    "summary{cursor:pointer}summary::-webkit-details-marker{display:none}",
    "summary::after{content:'+';color:var(--soft)}[open]>summary::after{content:'\\2212'}",
    ".body{padding:0 1rem 1rem 9rem}.body p{margin:.3rem 0;white-space:pre-wrap}",
    "h3{margin:.9rem 0 .3rem;color:var(--soft);font-size:13px}",
    ".body summary{display:block}summary h3{display:inline-block;margin-right:.5rem}",
    "td:last-child{white-space:pre-wrap;min-width:8rem}",
    "pre,.scroll{margin:0;overflow-x:auto;border:1px solid var(--line);border-radius:6px}",
    "pre{padding:.6rem .8rem;background:var(--well)}pre span{color:var(--tone)}",
    "table{width:100%;border-collapse:collapse;overflow-wrap:normal}",
    "th,td{padding:.3rem .7rem;text-align:left;vertical-align:top}",
    "th{background:var(--well);color:var(--soft);white-space:nowrap}",
    "td{border-top:1px solid var(--line);white-space:pre}td i{color:var(--soft)}",
    "mark{padding:0 .2rem;margin:0 -.2rem;border-radius:3px;color:inherit;"
    "background:color-mix(in srgb,var(--untested) 26%,var(--card))}",
    "@media(max-width:44rem){.row{grid-template-columns:7rem 1fr 1rem}.body{padding-left:1rem}"
    ".says{grid-area:2/1/3/4}}",
};

static void put(struct buffer *out, const struct report *report, const char *before,
                const char *text, const char *after)
{
    buffer_append_text(out, before);
    report_put(out, report, slice_of(text), escape_markup);
    buffer_append_text(out, after);
}

static void put_table(struct buffer *out, const struct report_block *table)
{
    buffer_append_text(out, "<div class=\"scroll\" tabindex=\"0\"><table>");
    for (size_t i = 0; i < table->cell_count; i++) {
        const struct report_cell *cell = &table->cells[i];
        buffer_append_text(out, i % table->width ? "" : "\n<tr>");
        if (i < table->width) {
            put(out, table->report, "<th>", cell->text, "</th>");
            continue;
        }
        buffer_append_text(out, cell->marked ? "<td><mark>" : "<td>");
        put(out, table->report, cell->text ? "" : "<i>NULL</i>", cell->text,
            cell->marked ? "</mark></td>" : "</td>");
    }
    buffer_append_text(out, "</table></div>\n");
}

static void escape_diff(struct buffer *out, struct slice text)
{
    while (text.size) {
        struct slice line = slice_cut(&text, '\n');
        enum report_status status = report_line_status(line);
        const char *class = status == REPORT_NOTE ? NULL : report_status_word(status);
        if (class)
            buffer_format(out, "<span class=\"%s\">", class);
        escape_markup(out, line);
        buffer_append_text(out, class ? "</span>\n" : "\n");
    }
}

static void put_block(struct buffer *out, const struct report_block *block)
{
    /* A long table is folded, or it would push the next failure out of sight. */
    enum { MOST_OPEN_ROWS = 12 };
    bool is_folded =
        block->kind == BLOCK_TABLE && block->cell_count / block->width > MOST_OPEN_ROWS;
    put(out, block->report, is_folded ? "<details><summary><h3>" : "<h3>", block->caption,
        is_folded ? "</h3></summary>\n" : "</h3>\n");
    if (block->kind == BLOCK_TABLE) {
        put_table(out, block);
        buffer_append_text(out, is_folded ? "</details>\n" : "");
        return;
    }
    buffer_append_text(out, "<pre tabindex=\"0\">");
    report_put(out, block->report, slice_of(block->text),
               block->kind == BLOCK_DIFF ? escape_diff : escape_markup);
    buffer_append_text(out, "</pre>\n");
}

static void put_entry(struct buffer *out, const struct report_entry *entry)
{
    const struct report *report = entry->report;
    const char *status = report_status_word(entry->status);
    bool has_body = entry->note_count || entry->block_count;
    if (has_body)
        buffer_format(out, "<details class=\"%s\"%s><summary class=\"row\">", status,
                      entry->status == REPORT_PASS ? "" : " open");
    else
        buffer_format(out, "<div class=\"row %s\">", status);
    put(out, report, "<span class=\"badge\">", entry->verdict, "</span>");
    put(out, report, "<span class=\"title\">", entry->title, "</span>");
    put(out, report, "<span class=\"says\">", entry->summary, "</span>");
    buffer_append_text(out, has_body ? "</summary>\n<div class=\"body\">" : "");
    for (size_t i = 0; i < entry->note_count; i++)
        put(out, report, "<p>", entry->notes[i], "</p>\n");
    for (size_t i = 0; i < entry->block_count; i++)
        put_block(out, entry->blocks[i]);
    buffer_append_text(out, has_body ? "</div></details>\n" : "</div>\n");
}

static void put_result(struct buffer *out, const struct report *report)
{
    buffer_format(out, "<section class=\"result %s\"><h2>%s</h2>",
                  report_has_gaps(report) ? "untested" : report_result_word(report->result),
                  report_headline(report));
    put(out, report, "<p>", report->summary, "</p>\n");
    for (size_t i = 0; i < report->entry_count; i++) {
        size_t count = report_tally(report, i);
        if (!count)
            continue;
        buffer_format(out, "<span class=\"badge %s\">%zu ",
                      report_status_word(report->entries[i]->status), count);
        put(out, report, "", report->entries[i]->verdict, "</span>");
    }
    buffer_append_text(out, "</section>\n");
}

void report_as_html(struct buffer *out, const struct report *report)
{
    buffer_format(out, "%s<title>%s: idem %s", head, report_headline(report), report->command);
    put(out, report, " ", report->subject, "</title>\n<style>\n");
    for (size_t i = 0; i < COUNT_OF(style); i++)
        buffer_format(out, "%s\n", style[i]);
    put(out, report, "</style>\n<header><p>idem ", report->command, "</p>");
    put(out, report, "<h1>", report->subject, "</h1>\n<dl>");
    for (size_t i = 0; i < report->fact_count; i++) {
        put(out, report, "<dt>", report->facts[i].key, "</dt>");
        put(out, report, "<dd>", report->facts[i].value, "</dd>\n");
    }
    buffer_append_text(out, "</dl></header>\n<main>");
    put_result(out, report);
    buffer_append_text(out, "<div class=\"entries\">");
    for (int status = REPORT_FAIL; status >= REPORT_PASS; status--)
        for (size_t i = 0; i < report->entry_count; i++)
            if ((int)report->entries[i]->status == status)
                put_entry(out, report->entries[i]);
    buffer_append_text(out, "</div></main>\n</html>\n");
}
