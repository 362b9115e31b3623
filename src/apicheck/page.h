/* Reads what a GET shows, across all of its pages. */
#pragma once

#include "apicheck/checker.h"

enum { PAGE_MOST_PAGES = 200, PAGE_MOST_REDIRECTS = 3 };

struct reading {
    struct json *value;  /* NULL if there is nothing at that address */
    const char *problem; /* why it could not be read in full; such a reading is no evidence */
    bool is_denied;      /* the problem is a 4xx, as some APIs give for what was deleted */
    uint64_t digest;     /* of its pages as they came */
};

/* `described` is the GET in the plan, or NULL. `extra` has headers to send. Later pages' items are
 * added to the first page's list. */
struct reading page_read_all(struct checker *checker, const char *path,
                             const struct endpoint *described, const struct http_message *extra,
                             struct arena *arena);

/* The list in a page, or NULL. */
struct json *page_items(struct json *page);

/* Text that is not JSON, as rows of columns, so that a number in it is still a number. */
struct json *page_from_text(struct slice text, struct arena *arena);
