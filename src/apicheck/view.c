#include "apicheck/view.h"

#include "apicheck/change.h"
#include "apicheck/text.h"
#include "process/child.h"
#include "json/read.h"

struct chooser {
    const struct plan *plan;
    const struct draft *draft;
    struct views views;
    struct arena *arena;
};

static bool has_path(const struct views *views, const char *path)
{
    for (size_t i = 0; i < views->count; i++)
        if (views->items[i].path && strcmp(views->items[i].path, path) == 0)
            return true;
    return false;
}

static void add(struct chooser *chooser, struct view view)
{
    if (view.path && has_path(&chooser->views, view.path))
        return;
    if (!view.label)
        view.label = arena_format(chooser->arena, "GET %s",
                                  secrets_mask_target(slice_of(view.path), chooser->arena));
    *ARENA_PUSH(chooser->arena, chooser->views.items, chooser->views.count) = view;
}

/* `role` tells apart two resources of one shape, such as both ends of a transfer. */
static void add_described(struct chooser *chooser, const struct endpoint *get, const char *path,
                          size_t role)
{
    const struct endpoint *tested = chooser->draft->endpoint;
    bool is_itself = endpoint_is(tested, "GET") && get && strcmp(get->shape, tested->shape) == 0;
    if (!get || get->obstacle || is_itself || (get->moves_state && !get->parameter_count))
        return;
    add(chooser, (struct view){VIEW_DESCRIBED, .described = get,
                               .role = arena_format(chooser->arena, "%zu %s", role, get->title),
                               .path = arena_format(chooser->arena, "%s%s", path, get->query)});
}

static void add_resource(struct chooser *chooser, struct address address, size_t role)
{
    const struct endpoint *get =
        address.shape ? plan_find(chooser->plan, "GET", address.shape) : NULL;
    add_described(chooser, get, address.path, role);
    if (!address.shape || !slice_ends_with(slice_of(address.shape), "{}"))
        return;
    size_t count;
    struct endpoint *const *children = plan_find_all(chooser->plan, "child", address.shape, &count);
    for (size_t i = 0; i < MINIMUM(count, VIEW_MOST_CHILDREN); i++)
        add_described(chooser, children[i],
                      arena_format(chooser->arena, "%s%s", address.path,
                                   children[i]->shape + strlen(address.shape)),
                      role);
}

/* A recording shows only the GETs that happened to be made, so the path itself is the guide. */
static void add_guesses(struct chooser *chooser)
{
    const struct draft *draft = chooser->draft;
    size_t depth =
        draft->endpoint->depth - (draft->endpoint->depth && endpoint_is(draft->endpoint, "GET"));
    for (size_t i = depth > 3 ? depth - 3 : 0; i < depth; i++) {
        size_t planned;
        plan_find_all(chooser->plan, "GET", draft->prefixes[i].shape, &planned);
        if (!planned)
            add(chooser, (struct view){VIEW_GUESSED, .role = draft->prefixes[i].shape,
                                       .path = draft->prefixes[i].path});
    }
}

const char *view_observed_path(const char *option)
{
    const char *path = option + (slice_starts_with_fold(slice_of(option), "GET ") ? 4 : 0);
    path += strspn(path, " ");
    return *path == '/' && !strpbrk(path, " \t\r\n") ? path : NULL;
}

const char *view_fill_path(const char *path, const struct endpoint *endpoint,
                           const struct slice *values, struct arena *arena)
{
    for (size_t i = 0; i < endpoint->depth; i++) {
        struct slice name = endpoint->segments[i].name;
        if (name.size)
            path = text_replace(slice_of(path),
                                slice_of(arena_format(arena, "{%.*s}", SLICE_ARGS(name))),
                                values ? values[i] : SLICE(""), arena);
    }
    return strchr(path, '{') ? NULL : path;
}

static void add_observed(struct chooser *chooser, const struct checker *checker, const char *option)
{
    const struct draft *draft = chooser->draft;
    struct arena *arena = chooser->arena;
    const char *path = view_observed_path(option);
    if (!slice_starts_with(slice_of(path), arena_text(arena, checker->target.prefix)))
        path = arena_format(arena, "%.*s%s", SLICE_ARGS(checker->target.prefix), path);
    path = view_fill_path(path, draft->endpoint, draft->values, arena);
    if (path && !(endpoint_is(draft->endpoint, "GET") && strcmp(path, draft->path) == 0))
        add(chooser, (struct view){VIEW_OBSERVED, .role = option, .path = path,
                                   .described = plan_find(chooser->plan, "GET", path)});
}

static void add_overviews(struct chooser *chooser, const struct changes *effect)
{
    const struct plan *plan = chooser->plan;
    for (size_t i = 0; i < MINIMUM(plan->overview_count, VIEW_MOST_OVERVIEWS); i++) {
        bool matters = plan->overview_count <= VIEW_FEW_OVERVIEWS;
        size_t place = chooser->views.count;
        for (size_t j = 0; effect && j < effect->count && !matters; j++)
            matters = effect->items[j].view->described == plan->overviews[i];
        if (matters || (!effect && !chooser->draft->endpoint->is_read))
            add_described(chooser, plan->overviews[i], plan->overviews[i]->shape, 0);
        if (place < chooser->views.count)
            chooser->views.items[place].is_dormant = !matters;
    }
}

struct views views_choose(const struct checker *checker, const struct draft *draft,
                          const struct changes *effect, struct arena *arena)
{
    const struct check_settings *settings = checker->settings;
    const struct plan *plan = &checker->plan;
    const struct endpoint *endpoint = draft->endpoint;
    struct chooser chooser = {plan, draft, {.draft = draft}, arena};
    for (size_t i = 0; i < settings->observe.count; i++)
        add_observed(&chooser, checker, settings->observe.items[i]);
    /* A command may hold a database's password, so reports give only its number. */
    for (size_t i = 0; i < settings->observe_commands.count; i++) {
        const char *label = arena_format(arena, "--observe-cmd %zu", i + 1);
        add(&chooser,
            (struct view){VIEW_COMMAND, label, label, settings->observe_commands.items[i], NULL});
    }
    size_t given = chooser.views.count;
    for (size_t i = endpoint->depth; i-- > 0;)
        add_resource(&chooser, draft->prefixes[i], 0);
    if (endpoint->operation->recorded || (!endpoint->is_read && chooser.views.count == given))
        add_guesses(&chooser);
    for (size_t i = 0; i < draft->reference_count; i++)
        add_resource(&chooser, draft->references[i], i + 1);

    const struct endpoint *namesake = plan_find_by_noun(plan, "list", endpoint_noun(endpoint));
    if (namesake)
        add_described(&chooser, namesake, namesake->shape, 0);
    add_overviews(&chooser, effect);
    if (endpoint_is(endpoint, "POST"))
        add(&chooser, (struct view){VIEW_CREATED, "what the answers name", "created", NULL,
                                    plan_item_of(plan, endpoint)});
    return chooser.views;
}

void views_add_created(struct views *views, const char *path, struct arena *arena)
{
    if (has_path(views, path))
        return;
    for (size_t i = 0; i < views->created_count; i++)
        if (strcmp(views->created[i], path) == 0)
            return;
    *ARENA_PUSH(arena, views->created, views->created_count) = path;
}

static struct reading read_command(const struct checker *checker, const char *command,
                                   struct arena *arena)
{
    struct child child = {0};
    struct child_spec spec = {.shell = command, .output = CHILD_CAPTURE, .capture_limit = 10 * MIB};
    struct error error;
    struct reading reading = {0};
    if (!child_run(&child, &spec, checker->settings->timeout, &error)) {
        reading.problem = arena_text(arena, slice_of(error.message));
    } else if (child.overdue || child.out_cut) {
        reading.problem = child.overdue ? "it outlasted --timeout" : "it printed over 10 MiB";
    } else if (child.status) {
        reading.problem =
            arena_format(arena, "it exited with %d; run it by hand to see why", child.status);
    } else {
        struct slice text = arena_copy(arena, buffer_slice(&child.out));
        reading.value = json_read(text, NULL, arena, NULL);
        reading.value = reading.value ? reading.value : page_from_text(text, arena);
    }
    child_free(&child);
    return reading;
}

/* One answer may give a Location, and the next only the id, from which the path is a wrong guess.
 */
static bool has_namesake(const struct views *views, size_t at)
{
    for (size_t i = 0; i < views->created_count; i++)
        if (i != at &&
            strcmp(strrchr(views->created[i], '/'), strrchr(views->created[at], '/')) == 0)
            return true;
    return false;
}

static struct reading read_created(struct checker *checker, const struct views *views,
                                   struct arena *arena)
{
    struct json *all = json_make(arena, JSON_OBJECT, SLICE(""));
    for (size_t i = 0; i < views->created_count; i++) {
        struct reading one = page_read_all(checker, views->created[i], NULL,
                                           &views->draft->endpoint->operation->extra, arena);
        if (one.value)
            spec_add_member(all, slice_of(views->created[i]), one.value);
        else if (one.problem || !has_namesake(views, i))
            return (struct reading){.problem = one.problem ? one.problem : "it answered 404"};
    }
    return (struct reading){.value = all};
}

static struct reading read_view(struct checker *checker, const struct views *views,
                                const struct view *view, struct arena *arena)
{
    if (view->kind == VIEW_COMMAND)
        return read_command(checker, view->path, arena);
    if (view->kind == VIEW_CREATED)
        return read_created(checker, views, arena);
    const struct operation *own = view->described ? view->described->operation : NULL;
    if (!own || !own->extra.header_count)
        own = views->draft->endpoint->operation;
    return page_read_all(checker, view->path, view->described, &own->extra, arena);
}

struct reading *views_read(struct checker *checker, struct views *views, int which,
                           const struct reading *earlier, struct arena *arena)
{
    struct reading *readings = arena_array(arena, views->count + 1, sizeof *readings);
    for (size_t i = 0; i < views->count; i++) {
        struct view *view = &views->items[i];
        if (earlier && !(which & (view->is_dormant ? VIEWS_DORMANT : VIEWS_AWAKE))) {
            readings[i] = earlier[i];
            continue;
        }
        readings[i] = read_view(checker, views, view, arena);
        if (!view->is_dormant)
            continue;
        struct endpoint *overview =
            &checker->plan.endpoints[view->described - checker->plan.endpoints];
        view->is_dormant = readings[i].digest == overview->digest;
        overview->digest = readings[i].digest;
    }
    return readings;
}
