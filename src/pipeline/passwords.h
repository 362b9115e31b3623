/* The passwords that a job is given, so that no report repeats them. */
#pragma once

#include "pipeline/settings.h"

/* Tells the report of those in --db, in the command and in the environment. */
void passwords_learn(struct report *report, const struct pipeline_settings *settings);
/* Those in one text: in URLs, and as in PGPASSWORD=x, --token x, X-Api-Key: x or -u me:x. */
void passwords_learn_text(struct report *report, const char *text);
