/* Reads the files that the user named, and learns the secrets in them. */
#pragma once

#include "apicheck/checker.h"

/* Refuses settings that cannot work, before anything is sent. */
bool inputs_validate(const struct check_settings *settings, struct error *error);

/* An --openapi that is a URL is fetched, if it is on the target. */
bool inputs_read(struct checker *checker, struct spec *spec, struct error *error);

/* Once there is a plan: refuses an --observe that could never be read, and warns of a --param that
 * nothing takes. */
bool inputs_check_names(const struct checker *checker, struct error *error);
