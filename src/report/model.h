/* The report as its writers see it. Checkers use report/report.h. */
#pragma once

#include "report/report.h"

enum block_kind { BLOCK_CODE, BLOCK_DIFF, BLOCK_TABLE };

struct report_cell {
    const char *text; /* NULL for NULL */
    bool marked;
};

struct report_block {
    struct report *report;
    enum block_kind kind;
    const char *key;
    const char *caption;
    const char *text;
    size_t width;
    struct report_cell *cells; /* the headings, then row after row */
    size_t cell_count;
};

struct report_member {
    const char *key;
    const char *value;
    bool is_number;
};

struct report_entry {
    struct report *report;
    const char *title;
    enum report_status status;
    const char *verdict;
    const char *summary;
    struct report_member *fields;
    size_t field_count;
    const char **notes;
    size_t note_count;
    struct report_block **blocks;
    size_t block_count;
};

struct report {
    struct arena *arena;
    const char *command;
    const char *subject;
    const char *list;
    enum report_result result;
    const char *summary;
    struct report_member *facts;
    size_t fact_count;
    struct report_entry **entries;
    size_t entry_count;
    struct slice *secrets;
    size_t secret_count;
};

/* Every text reaches the output through this, which takes out the secrets and then escapes. */
void report_put(struct buffer *out, const struct report *report, struct slice text,
                void (*escape)(struct buffer *, struct slice));

const char *report_status_word(enum report_status status);
const char *report_result_word(enum report_result result);
/* Whether it held as far as it went, with some entries untested. */
bool report_has_gaps(const struct report *report);
/* The result for people: "held", or "held in part". */
const char *report_headline(const struct report *report);
/* The status whose colour a line of a difference takes; REPORT_NOTE for none. */
enum report_status report_line_status(struct slice line);
/* How many entries share the verdict of entry `index`, or 0 if an earlier one has it too. */
size_t report_tally(const struct report *report, size_t index);

void report_as_text(struct buffer *out, const struct report *report, bool verbose, bool colour);
/* An entry's notes and blocks. */
void report_details_as_text(struct buffer *out, const struct report_entry *entry, bool blocks,
                            bool colour);
void report_as_json(struct buffer *out, const struct report *report);
void report_as_junit(struct buffer *out, const struct report *report);
void report_as_html(struct buffer *out, const struct report *report);
