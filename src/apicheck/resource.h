/* The resources that answers name, and those that the check owns and clears away. */
#pragma once

#include "apicheck/draft.h"

/* The id that an answer to a POST gives. `parameter` is what a path calls it, or is empty. */
struct slice resource_id(const struct endpoint *creator, const struct answer *answer,
                         struct slice parameter, struct arena *arena);
/* The same for one object, such as an item of a list. */
struct slice resource_id_in(const struct json *object, const struct endpoint *creator,
                            struct slice parameter, struct arena *arena);
/* Where what the answer speaks of can be read. The path is NULL if it does not say. */
struct address resource_address(const struct draft *draft, const struct checker *checker,
                                const struct answer *answer, struct arena *arena);

/* Only what lies below its creator's own path is taken for ours, and not if it is claimed twice. */
void resource_own(struct checker *checker, const struct endpoint *creator, struct address address);
/* Once a path is deleted, the server may give its id to somebody else's resource. */
void resource_disown(struct checker *checker, const char *path);
/* Deletes every possession that the plan has a DELETE for, the newest first. */
void resource_clear(struct checker *checker);
