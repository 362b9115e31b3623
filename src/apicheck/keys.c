#include "apicheck/keys.h"

#include "apicheck/retry.h"

#define CHANGED_BODY "a changed body is refused"
#define FRESH_KEY "a fresh key runs"
#define OTHER_USER "another user gets no replay"

static enum result convict(struct scene *scene, const struct changes *changes,
                           const struct http_message *second, const struct json *fields)
{
    scene_convict(scene, changes,
                  arena_format(scene->arena, "%s\n%s",
                               scene_curl(scene, &scene->request, scene->fields),
                               scene_curl(scene, second, fields)));
    return RESULT_BROKEN;
}

static enum result change_body(struct scene *scene)
{
    struct hearing *hearing = scene->hearing;
    struct http_message other;
    struct json *fields;
    if (!scene_other_request(scene, &other, &fields))
        return RESULT_UNSHOWN;
    const struct reading *before = scene->latest;
    struct answer answer = scene_send(scene, &other);
    hearing_keep_answer(hearing, "changed body", &answer);
    struct changes moved = scene_moved_since(scene, before);
    if (!moved.count && answer_is_turned_away(&answer))
        return hearing_row(hearing, CHANGED_BODY, RESULT_UNSHOWN, "%s",
                           answer_words(&answer, hearing->checker->report, scene->arena));
    if (!moved.count && !answer_is_accepted(&answer))
        return hearing_row(hearing, CHANGED_BODY, RESULT_HELD, "%d", answer.message.status);
    hearing_row(hearing, CHANGED_BODY, RESULT_BROKEN, "a used key with a changed body %s",
                moved.count ? "runs again, where it should be refused"
                            : "is told of success, though that body never ran");
    return convict(scene, &moved, &other, fields);
}

static enum result use_fresh_key(struct scene *scene, bool repeats_act, struct answer *answer)
{
    struct hearing *hearing = scene->hearing;
    struct http_message fresh = http_message_copy(&scene->request, scene->arena);
    draft_add_new_key(&scene->draft, &fresh, scene->arena);
    const struct reading *before = scene->latest;
    *answer = scene_send(scene, &fresh);
    if (scene_changes(scene, before, scene_look(scene)).count)
        return hearing_row(hearing, FRESH_KEY, RESULT_HELD, "%d", answer->message.status);
    if (!repeats_act || !answer_is_accepted(answer) ||
        scene_blind_spot(scene, &(struct changes){0}))
        return hearing_row(hearing, FRESH_KEY, RESULT_UNSHOWN, "%d, and the state did not change",
                           answer->message.status);
    hearing_row(hearing, FRESH_KEY, RESULT_BROKEN,
                "the same request with a fresh key is told of success, but does not run");
    return convict(scene, &(struct changes){0}, &fresh, scene->fields);
}

/* An answer like {"ok": true} is the same for everybody, so a match proves a leak only if a second
 * run, under the fresh key, was answered differently. */
static enum result change_user(struct scene *scene, const struct answer *first,
                               const struct answer *second_run)
{
    struct hearing *hearing = scene->hearing;
    struct http_message other =
        target_as_other_user(&hearing->checker->target, &scene->request, scene->arena);
    struct answer answer = target_send(&hearing->checker->target, &other, scene->arena);
    bool is_same = slice_equal(answer.message.body, first->message.body);
    bool is_telling = answer_is_accepted(second_run) &&
                      !slice_equal(second_run->message.body, first->message.body);

    if (answer_is_accepted(&answer) && (answer_says_replayed(&answer) || (is_same && is_telling))) {
        hearing_row(hearing, OTHER_USER, RESULT_BROKEN,
                    "another user who sends the same key gets the first user's response");
        convict(scene, &(struct changes){0}, &other, scene->fields);
        finding_note(hearing->finding, "run the second command with the other user's credentials");
        return RESULT_BROKEN;
    }
    if (answer_is_turned_away(&answer)) {
        finding_note(hearing->finding, "--other-user was answered with %s",
                     answer_words(&answer, hearing->checker->report, scene->arena));
        return hearing_row(hearing, OTHER_USER, RESULT_UNSHOWN, "%d", answer.message.status);
    }
    if (answer_is_accepted(&answer) && is_same)
        return hearing_row(hearing, OTHER_USER, RESULT_UNSHOWN, "every run gets the same answer");
    return hearing_row(hearing, OTHER_USER, RESULT_HELD, "%d", answer.message.status);
}

enum result key_trials(struct hearing *hearing, bool repeats_act)
{
    struct arena arena = {0};
    struct scene scene;
    struct answer first, second_run;
    enum result result = RESULT_UNSHOWN;
    if (retry_open_after_one(&scene, hearing, CHANGED_BODY, &first, &arena)) {
        bool is_broken = change_body(&scene) == RESULT_BROKEN ||
                         use_fresh_key(&scene, repeats_act, &second_run) == RESULT_BROKEN ||
                         (hearing->checker->target.other_user.header_count &&
                          change_user(&scene, &first, &second_run) == RESULT_BROKEN);
        result = is_broken ? RESULT_BROKEN : RESULT_HELD;
    }
    arena_free(&arena);
    return result;
}
