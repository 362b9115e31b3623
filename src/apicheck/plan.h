/* How the operations relate: which one creates what another needs, and which may not be sent.
 *
 * A path's shape is the path as it goes to the target, with "{}" for each parameter:
 * "/v1/users/{}/orders". Operations find each other by shape. */
#pragma once

#include "apicheck/secrets.h"
#include "apicheck/settings.h"
#include "spec/operation.h"

/* Where a piece of a path gets its value. */
enum source {
    SOURCE_LITERAL,
    SOURCE_GIVEN,   /* --param */
    SOURCE_CREATED, /* the id of a resource that `creator` makes */
    SOURCE_FRESH,   /* an unused id, since the operation is a PUT that creates */
    SOURCE_EXAMPLE, /* for a read, a recording, or a name below a resource that is ours */
    SOURCE_NONE,
};

struct segment {
    enum source source;
    struct slice text;          /* as it is sent: the literal, the given value or the example */
    struct slice name;          /* of the parameter, or empty */
    struct slice before, after; /* around the parameter, as in "{id}.json" */
    bool is_number;
    const char *shape; /* of the path up to and including this piece */
    struct endpoint *creator;
};

struct endpoint {
    const struct operation *operation;
    const char *title; /* "POST /users", unique in the plan, and without secrets */
    const char *shape;
    struct segment *segments;
    size_t depth;
    size_t parameter_count;
    const char *query; /* what follows the last piece: any final slash, and any query */
    const char *key_header;
    bool key_is_promised; /* by the description, the recording or --key-header */
    bool is_read;
    bool is_selected;
    const char *obstacle; /* why it is never sent, and what would help; or NULL */

    bool moves_state; /* a read that was found unsafe */
    bool makes_new;   /* its 201 was seen to mean a new resource */
    size_t known_way; /* of creating with it; see draft.c */
    uint64_t digest;  /* of what an overview last showed as a dormant view */
};

struct plan {
    struct arena *arena;
    struct endpoint *endpoints;
    size_t count;
    struct endpoint **overviews; /* the GETs that need no parameter and may show state */
    size_t overview_count;
    struct plan_entry *index;
};

/* `prefix` is the path of --url. Close the plan even after a failure. */
bool plan_operations(struct plan *plan, const struct spec *spec,
                     const struct check_settings *settings, const struct report *report,
                     struct slice prefix, struct error *error);
void plan_close(struct plan *plan);

bool plan_has_title(const struct plan *plan, const char *title);

/* These find only endpoints that may be sent. */

/* `relation` is a method; or "child" for a GET one literal piece below `shape`. */
struct endpoint *plan_find(const struct plan *plan, const char *relation, const char *shape);
struct endpoint *const *plan_find_all(const struct plan *plan, const char *relation,
                                      const char *shape, size_t *count);
/* Whether a GET of this shape is in the plan, and may not be sent. `shape` may be NULL. */
bool plan_forbids_reading(const struct plan *plan, const char *shape);
/* By the last word of a path: "list" finds GET /refunds, "item" finds GET /refunds/{id}, and
 * "maker" finds POST /refunds or else POST /payments/{id}/refund. */
struct endpoint *plan_find_by_noun(const struct plan *plan, const char *relation,
                                   struct slice noun);
/* The GET for what a POST creates, or NULL. */
struct endpoint *plan_item_of(const struct plan *plan, const struct endpoint *creator);
/* A copy of a body's field. An item of "user_ids" is named "user_id". So is one of "ids" for
 * POST /users/archive, and "user": 7 where there is a GET /users/{id}. */
struct json plan_field(const struct plan *plan, const struct endpoint *endpoint,
                       const struct json *parent, const struct json *field, struct arena *arena);
/* The POST that creates what a body's field refers to, as "customer_id" does; or NULL. */
struct endpoint *plan_creator_of_field(const struct plan *plan, const struct json *field);

/* What --param gives for a name, or nothing. */
struct slice plan_given_value(const struct check_settings *settings, struct slice name);

/* The last literal piece of the path. */
struct slice endpoint_noun(const struct endpoint *endpoint);
bool endpoint_is(const struct endpoint *endpoint, const char *method);
