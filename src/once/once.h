/* What the files behind idem_once share. */
#pragma once

#include "once/keeper.h"

#define ONCE_DEFAULT_SPACE "once"

struct idem_store {
    struct keeper keeper;
    char location[];
};

/* Gives a stored result to the caller: `status`, or IDEM_NO_MEMORY. */
idem_status once_give_result(const struct result *stored, idem_result *result, idem_status status,
                             idem_error *error);
