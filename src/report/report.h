/* What a checker found, written as text, JSON, JUnit or a self-contained page.
 *
 * A report is a list of entries, each with a verdict, and an entry is a list of blocks. Every text
 * is copied, and stays text in each format. The JSON form is
 *
 *     {"format": 1, "command": ..., "subject": ..., "result": "held", "summary": ...,
 *      "untested": 0, "counts": {VERDICT: 3}, FACT: ..., LIST: [{FIELD: ..., "title": ...,
 *      "verdict": ..., "status": "pass", "summary": ..., "notes": [...], BLOCK: ...}]}
 *
 * where a block's `key` names its member. Blocks of one entry need different keys. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define REDACTED "[redacted]"

/* In rising order of concern. JUnit shows REPORT_UNTESTED as skipped. */
enum report_status { REPORT_PASS, REPORT_NOTE, REPORT_UNTESTED, REPORT_FAIL };
enum report_result { REPORT_HELD, REPORT_VIOLATED, REPORT_INCONCLUSIVE, REPORT_PLANNED };

struct report;
struct report_entry;
struct report_block;

/* `command` is "check api", `subject` what was checked, and `list` the JSON name of the entries:
 * "operations". Everything lives in `arena`. */
struct report *report_new(struct arena *arena, const char *command, const char *subject,
                          const char *list);

/* Wherever `secret` stands in any text, added before or after, the output has "[redacted]". Pass
 * each spelling that may occur, such as the percent-encoded one. */
void report_redact(struct report *report, struct slice secret);

/* A terminated copy without the secrets known so far, for text that is to be cut, quoted or saved
 * elsewhere. */
const char *report_hide(const struct report *report, struct slice text, struct arena *arena);
/* Takes the secrets out of a message that is shown in place of the report. */
void report_clean_error(const struct report *report, struct error *error);

/* A line under the heading, and a member at the top of the JSON. */
void report_fact(struct report *report, const char *key, const char *value);

PRINTF_LIKE(3, 4)
void report_conclude(struct report *report, enum report_result result, const char *summary, ...);

struct report_entry *report_add(struct report *report, const char *title);
/* May be called again; the last call counts. `verdict` is one word: "keyed". */
PRINTF_LIKE(4, 5)
void report_judge(struct report_entry *entry, enum report_status status, const char *verdict,
                  const char *summary, ...);
/* How many entries have this status. */
size_t report_count(const struct report *report, enum report_status status);

/* Members for JSON alone. */
void report_field(struct report_entry *entry, const char *key, const char *value);
void report_number(struct report_entry *entry, const char *key, int64_t value);

/* A remark or a hint, shown whatever the status. */
PRINTF_LIKE(2, 3) void report_note(struct report_entry *entry, const char *format, ...);

/* Lines to copy, such as curl commands or a YAML route. A string in JSON. */
void report_code(struct report_entry *entry, const char *key, const char *caption,
                 struct slice text);
/* The same, with lines that start with "+", "-" or "~" coloured. */
void report_diff(struct report_entry *entry, const char *key, const char *caption,
                 struct slice text);

/* In JSON, an array of objects whose members are the headings. */
struct report_block *report_table(struct report_entry *entry, const char *key, const char *caption,
                                  const char *const *headings, size_t width);
/* As many cells as headings. A NULL cell is shown as NULL, and is null in JSON. */
void report_row(struct report_block *table, const char *const *cells);
/* Makes a cell of the latest row stand out. */
void report_mark(struct report_block *table, size_t column);

struct report_outputs {
    bool json;    /* JSON takes the place of text on stdout */
    bool verbose; /* text also shows the blocks of entries that passed */
    const char *junit;
    const char *html;
};

/* Whether the files can be written. Ask before a long check, not after. */
bool report_can_write(const struct report_outputs *outputs, struct error *error);
/* The same for another file that the check ends with. `path` may be NULL. */
bool report_can_save(const char *option, const char *path, struct error *error);
/* False if a report would overwrite one of the paths, which may be NULL. */
bool report_spares(const struct report_outputs *outputs, const char *const *paths, size_t count,
                   struct error *error);
/* Prints to stdout, and writes the files that were asked for. */
bool report_write(const struct report *report, const struct report_outputs *outputs,
                  struct error *error);
