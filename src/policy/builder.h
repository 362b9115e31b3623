/* Makes routes from the file's entries. Private to policy/. */
#pragma once

#include "policy/document.h"
#include "policy/policy.h"

struct builder {
    struct policy *policy;
    struct document document;
    struct route defaults;          /* made from the settings */
    const struct jwt_verifier *jwt; /* the file's own, or NULL */
    bool deadline_chosen;           /* by the operator; otherwise it is at least the timeout */
    bool timeout_chosen;
};

/* Both leave it to the caller to say where the text came from. */
bool builder_set_upstream(struct builder *builder, struct route *route, struct slice text);
bool builder_set_caller(struct builder *builder, struct caller_rule *rule, struct slice text,
                        const struct jwt_verifier *jwt);

/* Reads a `jwt` mapping. With NULL, leaves `jwt` as it is. */
bool builder_read_jwt(struct builder *builder, const struct json *mapping,
                      const struct jwt_verifier **jwt);

/* Parts of builder_read_route. Outcomes are the statuses, `expect` and `probe`. */
bool builder_read_caller(struct builder *builder, const struct json *entry, struct route *route);
bool builder_read_statuses(const struct document *document, const struct json *entry,
                           struct route *route);
bool builder_read_outcomes(const struct document *document, const struct json *entry,
                           struct route *route);

PRINTF_LIKE(2, 3) void builder_warn(struct builder *builder, const char *format, ...);

/* Refuses a value that the operator chose for `option`, if it could never take effect. `option` may
 * be any, or NULL. The caller says where the value came from. */
bool builder_check_limit(const struct builder *builder, const struct route *route,
                         const struct option *option);

/* `route` starts as a copy of the defaults, with its own index. */
bool builder_read_route(struct builder *builder, const struct json *entry, struct route *route);
/* Its last step, and the only one for the default route, whose entry is NULL. */
void builder_finish_route(struct builder *builder, const struct json *entry, struct route *route);
