/* The verdicts and answers of an earlier run, to tell what has drifted since.
 *
 *     {"idem_check_api_baseline": 1, "operations": {"POST /charges": {"verdict": "keyed",
 *      "answers": {"example, with a key, repeat": {"status": 201, "shape": {"/id": "string"}}}}}}
 *
 * It holds types, and no values but for words such as "status": "succeeded". */
#pragma once

#include "apicheck/finding.h"

/* The "operations" of the file. If `may_be_missing`, no file gives an empty object. */
struct json *baseline_read(const char *path, bool may_be_missing, struct arena *arena,
                           struct error *error);
bool baseline_write(const char *path, struct json *operations, struct arena *arena,
                    struct error *error);

/* The status and shape of an answer. Lists are left out for a read, as they hold whatever is there.
 */
struct json *baseline_outline(const struct answer *answer, bool is_read,
                              const struct report *report, struct arena *arena);
/* An operation's member of the baseline. It borrows nothing from the finding. */
struct json *baseline_entry(const struct finding *finding, struct arena *arena);

/* A line for each difference from `old`, or NULL if there is none. */
const char *baseline_drift(const struct json *old, const struct finding *finding);
bool baseline_accepts_unsafe(const struct json *old);
