/* What the trials of one operation showed, and its entry in the report. */
#pragma once

#include "apicheck/resource.h"

/* In rising order of weight: an operation gets the weightiest verdict among its examples. */
enum verdict {
    VERDICT_INCONCLUSIVE,
    VERDICT_SAFE,
    VERDICT_IDEMPOTENT,
    VERDICT_KEYED,
    VERDICT_UNSAFE
};

enum result {
    RESULT_HELD,
    RESULT_NOTED,
    RESULT_UNSHOWN, /* there is no evidence either way */
    RESULT_BROKEN,
};

struct trial_row {
    const char *name;
    const char *example;
    bool keyed;
    enum result result;
    const char *detail;
};

/* Why a verdict was reached. */
struct reason {
    const char *summary;
    const char *difference; /* for an unsafe one */
    const char *commands;
    bool is_race; /* among copies that carry no key */
};

/* Start with {.arena = arena}. */
struct finding {
    struct arena *arena;
    enum verdict verdict;
    struct reason reason;
    struct trial_row *rows;
    size_t row_count;
    const char **notes;
    size_t note_count;
    struct json *answers; /* outlines by name, for the baseline */
};

const char *verdict_name(enum verdict verdict);

/* A note that is there already is not added again. */
PRINTF_LIKE(2, 3) void finding_note(struct finding *finding, const char *format, ...);
void finding_report(const struct finding *finding, const struct endpoint *endpoint,
                    struct report_entry *entry);
void finding_report_trials(const struct finding *finding, struct report_entry *entry);

/* A curl command for the request. Credentials are left to variables such as $AUTHORIZATION. */
const char *finding_curl(const struct checker *checker, const struct draft *draft,
                         const struct http_message *request, const struct json *fields,
                         struct arena *arena);
