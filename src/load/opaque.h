/* Checks values that PostgreSQL reads from text by its own rules, which drop things unasked. */
#pragma once

#include "load/convert.h"

/* For a column of TYPE_OTHER. Text that is malformed is left for the server to refuse. */
enum problem opaque_check(struct converter *converter, struct slice text, const struct type *type);
