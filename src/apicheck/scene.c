#include "apicheck/scene.h"

#include "apicheck/baseline.h"
#include "base/clock.h"

#define LONGEST_WATCH (SECOND + 100)
#define SETTLE_IF_ACCEPTED (SECOND / 2)

/* The user's own request goes first as it is. A description's example goes as it is only last,
 * since what it names may exist. */
static struct variation variation_for(const struct hearing *hearing, size_t approach)
{
    static const struct variation approaches[2][SCENE_APPROACHES] = {
        {{.freshness = FRESH_NAMES},
         {.freshness = FRESH_IDS},
         {.freshness = FRESH_NAMES, .nudged = true},
         {.freshness = FRESH_NOTHING}},
        {{.freshness = FRESH_NOTHING},
         {.freshness = FRESH_NAMES},
         {.freshness = FRESH_IDS},
         {.freshness = FRESH_NAMES, .nudged = true}},
    };
    return approaches[hearing->endpoint->operation->recorded][approach];
}

struct reading *scene_look_at(struct scene *scene, int which)
{
    scene->latest =
        views_read(scene->hearing->checker, &scene->views, which, scene->latest, scene->arena);
    for (size_t i = 0; i < scene->views.count; i++) {
        const struct view *view = &scene->views.items[i];
        bool is_asked_for = view->kind == VIEW_OBSERVED || view->kind == VIEW_COMMAND;
        if (scene->latest[i].problem && !scene->hearing->endpoint->is_read &&
            (is_asked_for || view->kind == VIEW_DESCRIBED))
            finding_note(scene->hearing->finding, "%s is no evidence: %s",
                         view->described ? view->described->title : view->label,
                         scene->latest[i].problem);
        if (view->kind == VIEW_OBSERVED && !scene->start && !scene->latest[i].value &&
            !scene->latest[i].problem)
            finding_note(scene->hearing->finding,
                         "--observe '%s' finds nothing at first; is its "
                         "path right?",
                         secrets_mask_target(slice_of(view->role), scene->arena));
    }
    return scene->latest;
}

struct reading *scene_look(struct scene *scene)
{
    return scene_look_at(scene, VIEWS_AWAKE);
}

bool scene_open(struct scene *scene, struct hearing *hearing, size_t approach, struct arena *arena)
{
    struct checker *checker = hearing->checker;
    struct error error;
    *scene = (struct scene){hearing, arena, .variation = variation_for(hearing, approach)};
    if (!draft_prepare(&scene->draft, checker, hearing->endpoint, hearing->example, arena,
                       &error)) {
        hearing->reason = (struct reason){
            .summary = arena_format(&checker->arena,
                                    "%s; fix that, or give a request for an existing "
                                    "resource with --curl",
                                    error.message)};
        return false;
    }
    scene->variation.mark = scene->draft.mark;
    scene->fields = draft_fields(&scene->draft, scene->variation, arena);
    scene->request = draft_request(&scene->draft, checker, scene->fields, arena);
    if (hearing->keyed)
        draft_add_new_key(&scene->draft, &scene->request, arena);
    scene->views = views_choose(checker, &scene->draft,
                                hearing->single_count ? hearing->singles : NULL, arena);
    if (scene->draft.reference_count || hearing->endpoint->parameter_count)
        clock_sleep(checker->settings->settle);
    scene->start = scene_look_at(scene, VIEWS_ALL);
    if (!hearing->single_count) {
        const struct reading *first = scene->start;
        scene->start = scene_look(scene);
        noise_learn(&hearing->noise, &scene->views, first, scene->start, arena);
    }
    return true;
}

void scene_witness(struct scene *scene, const struct answer *answer)
{
    struct checker *checker = scene->hearing->checker;
    struct address address = resource_address(&scene->draft, checker, answer, scene->arena);
    if (address.path && !plan_forbids_reading(&checker->plan, address.shape))
        views_add_created(&scene->views, address.path, scene->arena);
    if (answer->message.status == 201 && address.path) {
        bool is_replay = (scene->hearing->keyed || answer_says_replayed(answer)) &&
                         scene->created && strcmp(scene->created, address.path) == 0;
        if (!is_replay)
            resource_own(checker, scene->draft.endpoint, address);
        scene->created = address.path;
    }
    if (endpoint_is(scene->draft.endpoint, "DELETE") && answer_is_accepted(answer))
        resource_disown(checker, scene->draft.path);
}

void scene_settle(const struct scene *scene, const struct answer *answer)
{
    int64_t settle = scene->hearing->checker->settings->settle;
    if (settle || answer->message.status == 202)
        clock_sleep(settle ? settle : SETTLE_IF_ACCEPTED);
}

struct answer scene_send(struct scene *scene, const struct http_message *request)
{
    struct answer answer = target_send(&scene->hearing->checker->target, request, scene->arena);
    scene_settle(scene, &answer);
    scene_witness(scene, &answer);
    return answer;
}

struct changes scene_changes(const struct scene *scene, const struct reading *before,
                             const struct reading *after)
{
    return changes_between(&scene->views, before, after, &scene->hearing->noise, scene->arena);
}

struct changes scene_between_answers(const struct scene *scene, const struct answer *before,
                                     const struct answer *after)
{
    static struct view itself = {VIEW_CREATED, "its own answer", "itself", NULL, NULL};
    struct views own = {.items = &itself, .count = 1, .draft = &scene->draft};
    struct reading readings[2];
    for (size_t i = 0; i < 2; i++) {
        const struct answer *answer = i ? after : before;
        readings[i] = (struct reading){
            .value =
                answer->json ? answer->json : page_from_text(answer->message.body, scene->arena),
            .problem = answer_is_accepted(answer) ? NULL : "it failed"};
    }
    return changes_between(&own, &readings[0], &readings[1], &scene->hearing->noise, scene->arena);
}

void scene_watch(struct scene *scene, bool patiently)
{
    const struct reading *before = scene->latest;
    int64_t so_far = clock_steady() - scene->hearing->began;
    int64_t pause = patiently ? LONGEST_WATCH : MINIMUM(2 * so_far + 1, LONGEST_WATCH);
    clock_sleep(pause);
    noise_learn(&scene->hearing->noise, &scene->views, before, scene_look(scene), scene->arena);
}

struct changes scene_moved_since(struct scene *scene, const struct reading *before)
{
    const struct reading *after = scene_look(scene);
    struct changes moved = scene_changes(scene, before, after);
    if (!moved.count)
        return moved;
    struct changes effect = scene_changes(scene, scene->start, before);
    scene_watch(scene, !changes_share_a_place(&moved, &effect));
    return scene_changes(scene, before, after);
}

const char *scene_blind_spot(const struct scene *scene, const struct changes *effect)
{
    for (size_t i = 0; i < scene->views.count; i++) {
        const struct view *view = &scene->views.items[i];
        const struct reading *start = &scene->start[i], *latest = &scene->latest[i];
        const char *problem = latest->problem ? latest->problem : start->problem;
        /* A duplicate row may be just what makes a view fail. */
        bool has_broken = view->kind == VIEW_DESCRIBED && !start->problem && !latest->is_denied;
        bool matters = has_broken || view->kind == VIEW_OBSERVED || view->kind == VIEW_COMMAND;
        for (size_t j = 0; j < effect->count && !matters; j++)
            matters = strcmp(effect->items[j].view->role, view->role) == 0;
        if (matters && problem)
            return arena_format(scene->arena, "%s could not be read: %s", view->label, problem);
    }
    return NULL;
}

bool scene_other_request(struct scene *scene, struct http_message *other, struct json **fields)
{
    struct variation variation = scene->variation;
    variation.mark = mark_new();
    *fields = draft_fields(&scene->draft, variation, scene->arena);
    if (json_equal(*fields, scene->fields)) {
        variation.nudged = !variation.nudged;
        *fields = draft_fields(&scene->draft, variation, scene->arena);
    }
    *other = http_message_copy(&scene->request, scene->arena);
    body_attach(other, scene->draft.example, *fields, scene->arena);
    return !json_equal(*fields, scene->fields);
}

const char *scene_curl(const struct scene *scene, const struct http_message *request,
                       const struct json *fields)
{
    return finding_curl(scene->hearing->checker, &scene->draft, request, fields, scene->arena);
}

enum result hearing_row(struct hearing *hearing, const char *trial, enum result result,
                        const char *format, ...)
{
    struct finding *finding = hearing->finding;
    va_list arguments;
    va_start(arguments, format);
    const char *detail = arena_vformat(finding->arena, format, arguments);
    va_end(arguments);
    *ARENA_PUSH(finding->arena, finding->rows, finding->row_count) =
        (struct trial_row){trial, hearing->example->name, hearing->keyed, result, detail};
    if (result >= RESULT_UNSHOWN)
        hearing->reason = (struct reason){.summary = detail};
    return result;
}

void scene_convict(const struct scene *scene, const struct changes *changes, const char *commands)
{
    struct checker *checker = scene->hearing->checker;
    struct reason *reason = &scene->hearing->reason;
    const char *look = "";
    for (size_t i = changes->count; i-- > 0;) {
        const struct view *view = changes->items[i].view;
        if (view->kind == VIEW_COMMAND || view->kind == VIEW_CREATED)
            continue;
        struct http_message get =
            target_request(&checker->target, "GET", view->path,
                           &scene->draft.endpoint->operation->extra, scene->arena);
        look = arena_format(scene->arena, "%s\n", scene_curl(scene, &get, NULL));
    }
    if (changes->count)
        reason->difference = changes_words(changes, checker->report, &checker->arena);
    reason->commands = arena_format(&checker->arena, "%s\n%s", commands, look);
}

void hearing_keep_answer(struct hearing *hearing, const char *which, const struct answer *answer)
{
    struct finding *finding = hearing->finding;
    const char *name = arena_format(finding->arena, "%s%s, %s", hearing->example->name,
                                    hearing->keyed ? ", with a key" : "", which);
    json_set(finding->answers, slice_of(name),
             baseline_outline(answer, hearing->endpoint->is_read, hearing->checker->report,
                              finding->arena));
}
