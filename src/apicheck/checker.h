/* What every part of one run of `idem check api` shares. */
#pragma once

#include "apicheck/plan.h"
#include "apicheck/secrets.h"
#include "apicheck/target.h"

/* Something that the check created, and so may change and delete. */
struct possession {
    const char *path;
    const char *shape; /* NULL once it is deleted */
    bool is_doubted;   /* two requests were each said to create it, so neither may have */
};

struct checker {
    const struct check_settings *settings;
    struct target target;
    struct plan plan;
    struct report *report;

    /* These last for one operation. */
    struct arena arena;
    struct possession *possessions;
    size_t possession_count;
};
