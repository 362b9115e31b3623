/* The credentials among the user's inputs, so that no output repeats them. */
#pragma once

#include "base/buffer.h"
#include "report/report.h"
#include "spec/operation.h"

/* Every header is taken for a credential, but for a few such as Accept. */
bool secrets_header_is_plain(struct slice name);

/* Each tells the report what to redact. */
void secrets_learn_headers(struct report *report, const struct http_message *message);
void secrets_learn_query(struct report *report, struct slice query);
/* In "/path?query", also the pieces of the path that look like credentials, as a webhook's does. */
void secrets_learn_target(struct report *report, struct slice target);
void secrets_learn_recording(struct report *report, const struct operation *operation);

/* A copy in which members with names such as "password" are blanked, whoever chose their values. */
struct json *secrets_mask(const struct json *value, struct arena *arena);
/* The same for the query of "/path?query". */
const char *secrets_mask_target(struct slice target, struct arena *arena);
