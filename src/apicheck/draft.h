/* A request made ready to send, with the resources that it needs created first. Nothing is taken
 * for ours without a sign that our own request made it. */
#pragma once

#include "apicheck/body.h"
#include "apicheck/checker.h"

enum { DRAFT_MOST_NESTING = 4, DRAFT_MOST_REFERENCES = 8 };

/* A path at the target, and the shape that it is an instance of. */
struct address {
    const char *path;
    const char *shape;
};

/* An endpoint and one of its examples, with all that they refer to in place. */
struct draft {
    const struct endpoint *endpoint;
    const struct example *example;
    struct mark mark;
    struct address *prefixes; /* one for each piece of the path */
    struct slice *values;     /* likewise */
    const char *path;
    struct binding bindings[DRAFT_MOST_REFERENCES + 1];
    size_t binding_count;
    struct address references[DRAFT_MOST_REFERENCES]; /* made for the body's fields */
    size_t reference_count;
};

/* In a dry run it creates nothing, and parameters stay as "{id}". */
bool draft_prepare(struct draft *draft, struct checker *checker, const struct endpoint *endpoint,
                   const struct example *example, struct arena *arena, struct error *error);

/* Whether the text is an id in the draft's path or body, or bears its mark. */
bool draft_names(const struct draft *draft, struct slice text);

/* Whether the value bears the draft's mark, or refers to one of its resources. */
bool draft_is_in(const struct draft *draft, const struct json *value);

/* The draft's fields under this variation, whose bindings are filled in here. */
struct json *draft_fields(const struct draft *draft, struct variation variation,
                          struct arena *arena);
struct http_message draft_request(const struct draft *draft, const struct checker *checker,
                                  const struct json *fields, struct arena *arena);
void draft_add_new_key(const struct draft *draft, struct http_message *request,
                       struct arena *arena);
