/* Which views of state may show what a request does, and reading them. */
#pragma once

#include "apicheck/page.h"
#include "apicheck/resource.h"

/* Overviews show effects in far places. A few are read in every trial; of more, the first trial of
 * a write finds the ones that matter, and until one changes it is dormant: read only before the
 * request, after it, and at the end. */
enum { VIEW_FEW_OVERVIEWS = 12, VIEW_MOST_OVERVIEWS = 100, VIEW_MOST_CHILDREN = 12 };

enum view_kind {
    VIEW_DESCRIBED, /* a GET in the plan */
    VIEW_GUESSED,   /* a GET on a part of the request's own path */
    VIEW_OBSERVED,  /* --observe */
    VIEW_COMMAND,   /* --observe-cmd */
    VIEW_CREATED,   /* whatever the answers so far have named */
};

struct view {
    enum view_kind kind;
    const char *label; /* for people: "GET /users/7" */
    const char *role;  /* the same in every trial: "/users/{}" */
    const char *path;  /* or the command */
    const struct endpoint *described;
    bool is_dormant;
};

struct views {
    struct view *items;
    size_t count;
    const struct draft *draft;
    const char **created;
    size_t created_count;
};

struct changes;

/* `effect` is what one such request was seen to do, or NULL. */
struct views views_choose(const struct checker *checker, const struct draft *draft,
                          const struct changes *effect, struct arena *arena);
/* Adds an address to the VIEW_CREATED, unless a view has it already. */
void views_add_created(struct views *views, const char *path, struct arena *arena);

enum { VIEWS_AWAKE = 1, VIEWS_DORMANT = 2, VIEWS_ALL = 3 };

/* One reading for each view. Those that `which` leaves out keep their `earlier` one. A dormant view
 * wakes if it differs from when it was last read, in this trial or an earlier one. */
struct reading *views_read(struct checker *checker, struct views *views, int which,
                           const struct reading *earlier, struct arena *arena);

/* The path in "GET /path" or "/path"; or NULL if it is neither. */
const char *view_observed_path(const char *option);
/* Puts the endpoint's `values`, if any, in place of each {name}. NULL if a name is not its own. */
const char *view_fill_path(const char *path, const struct endpoint *endpoint,
                           const struct slice *values, struct arena *arena);
