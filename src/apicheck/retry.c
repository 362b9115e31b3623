#include "apicheck/retry.h"

#include "apicheck/drift.h"
#include "apicheck/name.h"
#include "base/clock.h"

#include <inttypes.h>

#define RESPONSE_LOST "response lost, then a retry"
#define REQUEST_LOST "request lost, then a retry"
#define AT_ONCE "copies at one instant"
#define IN_FLIGHT "retry while in flight"
#define LATE "late duplicate"

/* One request that reached the server, and what it did. */
struct delivery {
    struct scene scene;
    struct answer answer;
    struct changes effect;
    const char *lack; /* why it is no evidence, or NULL */
    bool was_opened;
};

static const char *lack_of(struct delivery *delivery)
{
    struct scene *scene = &delivery->scene;
    if (!answer_is_accepted(&delivery->answer))
        return arena_format(
            scene->arena, "the first request was answered with %s; %s",
            answer_words(&delivery->answer, scene->hearing->checker->report, scene->arena),
            answer_hint(&delivery->answer));
    delivery->effect = scene_changes(scene, scene->start, scene_look_at(scene, VIEWS_ALL));
    const char *blind_spot = scene_blind_spot(scene, &delivery->effect);
    if (blind_spot || delivery->effect.count)
        return blind_spot;
    return "the first request changed nothing visible; show its effect with --observe or "
           "--observe-cmd, or wait for it with --settle";
}

static bool is_worth_rephrasing(const struct delivery *delivery)
{
    int status = delivery->answer.message.status;
    return delivery->was_opened && !answer_is_turned_away(&delivery->answer) && status != 403 &&
           status != 405 && delivery->scene.fields;
}

static void deliver(struct delivery *delivery, struct hearing *hearing, size_t approach,
                    enum wire_fault fault)
{
    struct scene *scene = &delivery->scene;
    *delivery = (struct delivery){0};
    delivery->was_opened = scene_open(scene, hearing, approach, &hearing->checker->arena);
    if (!delivery->was_opened) {
        delivery->lack = hearing->reason.summary;
        return;
    }
    struct target *target = &hearing->checker->target;
    int64_t sent = clock_steady();
    delivery->answer = target_send_faulty(target, &scene->request, fault, scene->arena);
    if (fault == WIRE_LOSE_REQUEST)
        delivery->answer = target_send(target, &scene->request, scene->arena);
    hearing->latency = clock_steady() - sent;
    scene_settle(scene, &delivery->answer);
    scene_witness(scene, &delivery->answer);
    delivery->lack = lack_of(delivery);
}

/* Varies the example until it has a visible effect. Failing that, gives the first delivery that
 * was accepted, or else the first. Changes point into it, so it stays where it is. */
static struct delivery *deliver_with_effect(struct hearing *hearing, enum wire_fault fault)
{
    struct delivery *best = NULL;
    for (size_t approach = hearing->approach; approach < SCENE_APPROACHES; approach++) {
        struct delivery *delivery = ARENA_NEW(&hearing->checker->arena, struct delivery);
        deliver(delivery, hearing, approach, fault);
        if (!delivery->lack) {
            hearing->approach = approach;
            return delivery;
        }
        if (!best || (answer_is_accepted(&delivery->answer) && !answer_is_accepted(&best->answer)))
            best = delivery;
        if (!is_worth_rephrasing(delivery))
            break;
    }
    return must(best);
}

static bool is_shown_only_by_answers(const struct changes *effect)
{
    for (size_t i = 0; i < effect->count; i++)
        if (effect->items[i].view->kind != VIEW_CREATED)
            return false;
    return true;
}

/* 60 from a balance of 100 is taken only once, but 40 would be taken twice. */
static bool has_run_short(const struct answer *repeat)
{
    return repeat->message.status == 402 ||
           (repeat->message.status / 100 == 4 &&
            name_has_word(repeat->message.body,
                          "insufficient enough exceed exceeds exceeded stock"));
}

/* As when last_sent_at is the only trace of an e-mail. */
static bool is_only_a_stamp(const struct changes *effect, const char *stamp)
{
    for (size_t i = 0; stamp && i < effect->count; i++)
        if (!effect->items[i].after || !slice_is(effect->items[i].after->name, stamp))
            return false;
    return stamp != NULL;
}

/* Why an unchanged state after this repeat proves nothing, or NULL. */
static const char *doubt_about(struct delivery *first, const struct answer *repeat,
                               const char *stamp)
{
    struct scene *scene = &first->scene;
    struct checker *checker = scene->hearing->checker;
    if (answer_is_turned_away(repeat))
        return arena_format(scene->arena, "the retry was answered with %s; %s",
                            answer_words(repeat, checker->report, scene->arena),
                            answer_hint(repeat));
    if (has_run_short(repeat))
        return arena_format(scene->arena,
                            "the retry was answered with %s, so it may act when there is enough; "
                            "use a smaller amount",
                            answer_words(repeat, checker->report, scene->arena));
    if (is_only_a_stamp(&first->effect, stamp))
        return arena_format(scene->arena,
                            "its only trace is \"%s\", which a retry moves again; show its effect "
                            "with --observe or --observe-cmd",
                            stamp);
    if (is_shown_only_by_answers(&first->effect) && repeat->message.status / 100 != 4 &&
        !resource_address(&scene->draft, checker, repeat, scene->arena).path)
        return "the retry's answer does not say what it created; list them with --observe";
    return scene_blind_spot(scene, &first->effect);
}

/* A new id in a copy's answer speaks of a second effect, though no view shows one. */
static const char *doubt_about_ids(const struct scene *scene, const struct answer *first,
                                   const struct answer *copy)
{
    struct changes changes = scene_between_answers(scene, first, copy);
    const char *pointer = changes_new_id(&changes);
    return pointer
               ? arena_format(scene->arena,
                              "a copy is answered with a new %s, which no view shows; "
                              "add one with --observe, or --ignore the field if it means nothing",
                              pointer + 1)
               : NULL;
}

/* Reads the state once more, after a pause. */
static const char *doubt_after_watching(struct delivery *first, const struct reading *after_one)
{
    struct scene *scene = &first->scene;
    scene_watch(scene, false);
    if (scene_changes(scene, after_one, scene->latest).count)
        return "its effects go on after it has answered; wait for them with --settle";
    /* What looked like the first request's effect may have been a slow counter. */
    first->effect = scene_changes(scene, scene->start, after_one);
    return first->effect.count ? NULL
                               : "all that the first request changed also moves on its "
                                 "own; add a steadier view with --observe";
}

static enum result judge_replay(struct delivery *first, const struct answer *repeat)
{
    struct scene *scene = &first->scene;
    struct hearing *hearing = scene->hearing;
    int status = first->answer.message.status;
    struct slice id = resource_id(hearing->endpoint, &first->answer, SLICE(""), scene->arena);
    struct slice other_id = resource_id(hearing->endpoint, repeat, SLICE(""), scene->arena);
    const char *trial = "a repeat is replayed";
    if (answer_equal(&first->answer, repeat))
        return hearing_row(hearing, trial, RESULT_HELD, "the same status and body");
    if (answer_is_accepted(repeat) && id.size && other_id.size && !slice_equal(id, other_id)) {
        hearing_row(hearing, trial, RESULT_BROKEN,
                    "a retry with the same key got the id %.*s, "
                    "where the first got %.*s",
                    SLICE_ARGS(other_id), SLICE_ARGS(id));
        const char *curl = scene_curl(scene, &scene->request, scene->fields);
        scene_convict(scene, &(struct changes){0},
                      arena_format(scene->arena, "%s\n%s", curl, curl));
        return RESULT_BROKEN;
    }
    finding_note(hearing->finding,
                 "a retry with the same key acts once, but is not replayed: %d, "
                 "then %d with another body",
                 status, repeat->message.status);
    return hearing_row(hearing, trial, RESULT_NOTED, "%d, then %d", status, repeat->message.status);
}

/* A list that only changes now may just have had other traffic, so one more retry has to show. */
static struct changes look_far(struct scene *scene, const char **doubt)
{
    const struct reading *before = scene->latest;
    const struct reading *after = scene_look_at(scene, VIEWS_DORMANT);
    if (!scene_changes(scene, before, after).count)
        return (struct changes){0};
    scene_watch(scene, true);
    struct changes moved = scene_changes(scene, before, after);
    if (!moved.count)
        return moved;
    *doubt = arena_format(scene->arena,
                          "%s changed after the retry, but not after another; if something else "
                          "writes there, stop it, or --skip that view",
                          moved.items->view->label);
    before = scene->latest;
    scene_send(scene, &scene->request);
    return scene_moved_since(scene, before);
}

/* What the retry did beyond the first request. If nothing, `doubt` may say why that is no proof. */
static struct changes find_second_effect(struct delivery *first, const struct reading *after_one,
                                         const struct answer *repeat, const char **doubt)
{
    struct scene *scene = &first->scene;
    struct changes moved = scene_moved_since(scene, after_one);
    if (moved.count)
        return moved;
    const char *late = doubt_after_watching(first, after_one);
    struct changes far = look_far(scene, &late);
    if (far.count)
        return far;
    *doubt = doubt_about(first, repeat, moved.bookkeeping);
    *doubt = *doubt ? *doubt : late;
    if (*doubt)
        return moved;
    struct drift_outcome drift = drift_weigh(scene, &first->effect, &moved);
    *doubt = drift.doubt;
    first->effect = scene_changes(scene, scene->start, after_one);
    return drift.excess.count ? drift.excess : moved;
}

static enum result lose_response(struct hearing *hearing, struct retry_outcome *outcome)
{
    struct delivery *first = deliver_with_effect(hearing, WIRE_LOSE_RESPONSE);
    struct scene *scene = &first->scene;
    int status = first->answer.message.status;
    outcome->was_refused = status == 400 || status == 412 || status == 422 || status == 428;
    if (!status)
        return hearing_row(hearing, RESPONSE_LOST, RESULT_UNSHOWN, "%s", first->lack);
    const struct reading *after_one = scene->latest;
    /* Even a failure is repeated, since the baseline holds how that is answered. */
    struct answer repeat = scene_send(scene, &scene->request);
    hearing_keep_answer(hearing, "first", &first->answer);
    hearing_keep_answer(hearing, "repeat", &repeat);
    if (first->lack)
        return hearing_row(hearing, RESPONSE_LOST, RESULT_UNSHOWN, "%s", first->lack);

    const char *doubt = NULL;
    struct changes moved = find_second_effect(first, after_one, &repeat, &doubt);
    if (moved.count) {
        outcome->repeats_act = true;
        hearing_row(hearing, RESPONSE_LOST, RESULT_BROKEN, "a retry%s changes the state again",
                    hearing->keyed ? " with the same key" : "");
        const char *curl = scene_curl(scene, &scene->request, scene->fields);
        scene_convict(scene, &moved, arena_format(scene->arena, "%s\n%s", curl, curl));
        return RESULT_BROKEN;
    }
    if (doubt)
        return hearing_row(hearing, RESPONSE_LOST, RESULT_UNSHOWN, "%s", doubt);
    if (moved.bookkeeping)
        finding_note(hearing->finding, "a retry moves only \"%s\"", moved.bookkeeping);
    if (repeat.message.status >= 500)
        finding_note(hearing->finding, "a retry is harmless, but is answered with %d",
                     repeat.message.status);
    outcome->repeats_alike = answer_equal(&first->answer, &repeat);
    outcome->says_replayed = answer_says_replayed(&repeat);
    hearing->singles[0] = first->effect;
    hearing->single_count = 1;
    hearing_row(hearing, RESPONSE_LOST, RESULT_HELD, "%d, then %d", status, repeat.message.status);
    if (hearing->keyed && judge_replay(first, &repeat) == RESULT_BROKEN)
        return RESULT_BROKEN;
    doubt = doubt_about_ids(scene, &first->answer, &repeat);
    outcome->names_another = doubt != NULL;
    return doubt ? hearing_row(hearing, "a repeat names nothing new", RESULT_UNSHOWN, "%s", doubt)
                 : RESULT_HELD;
}

/* The server hears only the retry, so this is also the second sample of one request's effect. */
static enum result lose_request(struct hearing *hearing)
{
    struct delivery *retry = deliver_with_effect(hearing, WIRE_LOSE_REQUEST);
    if (retry->lack)
        return hearing_row(hearing, REQUEST_LOST, RESULT_UNSHOWN, "%s", retry->lack);
    struct changes beyond = changes_beyond(&retry->effect, hearing->singles, 1, retry->scene.arena);
    hearing->singles[hearing->single_count++] = retry->effect;
    if (beyond.count)
        return hearing_row(hearing, REQUEST_LOST, RESULT_NOTED,
                           "its effect on %s is not the same each time", beyond.items->view->label);
    return hearing_row(hearing, REQUEST_LOST, RESULT_HELD, "%d", retry->answer.message.status);
}

static struct changes excess_in(struct scene *scene, const struct reading *after)
{
    struct changes effect = scene_changes(scene, scene->start, after);
    return changes_beyond(&effect, scene->hearing->singles, scene->hearing->single_count,
                          scene->arena);
}

static void convict_race(struct scene *scene, const struct changes *excess, const char *trial,
                         size_t copies, bool is_staggered)
{
    struct hearing *hearing = scene->hearing;
    const char *with_key = hearing->keyed ? " with the same key" : "";
    if (is_staggered)
        hearing_row(hearing, trial, RESULT_BROKEN,
                    "a retry%s acts again if the first is still in "
                    "flight, though not if it comes later",
                    with_key);
    else
        hearing_row(hearing, trial, RESULT_BROKEN,
                    "%zu copies%s at one instant act more than "
                    "once, though repeats in turn do not",
                    copies, with_key);
    hearing->reason.is_race = !hearing->keyed;
    /* This request's values are taken now, so the commands get new ones. */
    struct http_message again;
    struct json *fields;
    scene_other_request(scene, &again, &fields);
    if (hearing->keyed)
        draft_add_new_key(&scene->draft, &again, scene->arena);
    scene_convict(scene, excess,
                  arena_format(scene->arena, "for _ in $(seq %zu); do\n  %s &\ndone; wait", copies,
                               scene_curl(scene, &again, fields)));
}

/* Adds a row only if it is broken. `doubt` is set if the copies may have done harm unseen. */
static enum result race_once(struct hearing *hearing, const char *trial, size_t copies,
                             int64_t head_start, const char **doubt, struct arena *arena)
{
    struct scene scene;
    if (!scene_open(&scene, hearing, hearing->approach, arena))
        return RESULT_UNSHOWN;
    const struct answer *answers =
        target_send_copies(&hearing->checker->target, &scene.request, copies, head_start, arena);
    const struct answer *accepted = NULL;
    size_t heard = 0;
    for (size_t i = 0; i < copies; i++) {
        scene_witness(&scene, &answers[i]);
        accepted = answer_is_accepted(&answers[i]) ? &answers[i] : accepted;
        heard += !answer_is_turned_away(&answers[i]);
        if (answers[i].message.status == 500)
            finding_note(hearing->finding, "some simultaneous copies are answered with 500");
    }
    scene_settle(&scene, accepted ? accepted : answers);
    const struct reading *after = scene_look(&scene);
    struct changes excess = excess_in(&scene, after);
    if (excess.count) {
        scene_watch(&scene, !changes_share_a_place(&excess, &hearing->singles[0]));
        excess = excess_in(&scene, after);
    }
    if (excess.count) {
        convict_race(&scene, &excess, trial, copies, head_start >= 0);
        return RESULT_BROKEN;
    }
    struct changes effect = scene_changes(&scene, scene.start, after);
    const char *unseen = scene_blind_spot(&scene, &hearing->singles[0]);
    for (size_t i = 0; i < copies && accepted && !unseen; i++)
        unseen = doubt_about_ids(&scene, accepted, &answers[i]);
    if (unseen)
        *doubt = arena_text(&hearing->checker->arena, slice_of(unseen));
    return accepted && heard > 1 && effect.count ? RESULT_HELD : RESULT_UNSHOWN;
}

static enum result race(struct hearing *hearing, const char *trial, int64_t rounds, size_t copies,
                        int64_t head_start, const char **doubt)
{
    int64_t shown = 0;
    for (int64_t round = 0; round < rounds; round++) {
        struct arena arena = {0};
        enum result result = race_once(hearing, trial, copies, head_start, doubt, &arena);
        arena_free(&arena);
        if (result == RESULT_BROKEN)
            return result;
        shown += result == RESULT_HELD;
    }
    if (*doubt)
        return hearing_row(hearing, trial, RESULT_UNSHOWN, "%s", *doubt);
    if (!shown)
        return hearing_row(hearing, trial, RESULT_UNSHOWN, "the copies had no visible effect");
    return hearing_row(hearing, trial, RESULT_HELD,
                       "%zu copies, in %" PRId64 " of %" PRId64 " rounds", copies, shown, rounds);
}

bool retry_open_after_one(struct scene *scene, struct hearing *hearing, const char *trial,
                          struct answer *first, struct arena *arena)
{
    if (!scene_open(scene, hearing, hearing->approach, arena)) {
        hearing_row(hearing, trial, RESULT_UNSHOWN, "%s", hearing->reason.summary);
        return false;
    }
    *first = scene_send(scene, &scene->request);
    if (answer_is_accepted(first) && scene_changes(scene, scene->start, scene_look(scene)).count)
        return true;
    hearing_row(hearing, trial, RESULT_UNSHOWN, "the first request had no visible effect");
    return false;
}

static enum result duplicate_late(struct hearing *hearing, struct arena *arena)
{
    struct scene scene;
    struct answer first;
    struct http_message other;
    struct json *other_fields;
    if (!retry_open_after_one(&scene, hearing, LATE, &first, arena))
        return RESULT_UNSHOWN;
    const struct reading *after_a = scene.latest;
    scene_other_request(&scene, &other, &other_fields);
    if (hearing->keyed)
        draft_add_new_key(&scene.draft, &other, arena);
    scene_send(&scene, &other);
    const struct reading *after_b = scene_look(&scene);
    if (!scene_changes(&scene, after_a, after_b).count)
        return hearing_row(hearing, LATE, RESULT_UNSHOWN, "no request in between had an effect");
    scene_send(&scene, &scene.request);
    /* A note is not worth the wait that rules out noise. */
    struct changes moved = hearing->keyed ? scene_moved_since(&scene, after_b)
                                          : scene_changes(&scene, after_b, scene_look(&scene));
    if (!moved.count)
        return hearing_row(hearing, LATE, RESULT_HELD, "A, B, A leaves the state as after B");
    if (!hearing->keyed) {
        finding_note(hearing->finding, "a duplicate that arrives after a newer request acts again; "
                                       "a key or If-Match would stop that");
        return hearing_row(hearing, LATE, RESULT_NOTED, "A, B, A changes the state after B");
    }
    hearing_row(hearing, LATE, RESULT_BROKEN,
                "a duplicate with the same key acts again once another request has come between");
    const char *curl = scene_curl(&scene, &scene.request, scene.fields);
    scene_convict(
        &scene, &moved,
        arena_format(arena, "%s\n%s\n%s", curl, scene_curl(&scene, &other, other_fields), curl));
    return RESULT_BROKEN;
}

struct retry_outcome retry_trials(struct hearing *hearing)
{
    const struct check_settings *settings = hearing->checker->settings;
    struct retry_outcome outcome = {0};
    hearing->single_count = 0;
    hearing->began = clock_steady();
    outcome.result = lose_response(hearing, &outcome);
    if (outcome.result != RESULT_HELD || lose_request(hearing) == RESULT_UNSHOWN)
        return outcome;

    const char *doubt = NULL;
    enum result raced =
        race(hearing, AT_ONCE, settings->rounds, (size_t)settings->copies, -1, &doubt);
    outcome.was_raced = raced == RESULT_HELD;
    bool is_broken = raced == RESULT_BROKEN ||
                     race(hearing, IN_FLIGHT, 1, 2, hearing->latency / 2, &doubt) == RESULT_BROKEN;
    if (!is_broken && !doubt && (hearing->keyed || hearing->example->fields)) {
        struct arena arena = {0};
        is_broken = duplicate_late(hearing, &arena) == RESULT_BROKEN;
        arena_free(&arena);
    }
    outcome.result = is_broken ? RESULT_BROKEN : doubt ? RESULT_UNSHOWN : RESULT_HELD;
    return outcome;
}
