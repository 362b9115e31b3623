#include "apicheck/reading.h"

#include "apicheck/name.h"
#include "base/clock.h"

#define TRIAL "reading changes nothing"

static enum result convict(struct scene *scene, const struct changes *changes, const char *what)
{
    hearing_row(scene->hearing, TRIAL, RESULT_BROKEN, "%s", what);
    scene_convict(scene, changes, scene_curl(scene, &scene->request, scene->fields));
    return RESULT_BROKEN;
}

static bool has_readable_view(const struct scene *scene)
{
    for (size_t i = 0; i < scene->views.count; i++)
        if (!scene->start[i].problem && !scene->latest[i].problem && scene->latest[i].value)
            return true;
    return false;
}

/* A number in the answer that moves by one step for each read, however much time and other traffic
 * comes between, is moved by the read. A clock or a count of all requests is not so steady. */
static enum result judge_own_answer(struct scene *scene, const struct answer *first,
                                    const struct answer *second)
{
    struct hearing *hearing = scene->hearing;
    struct changes moved = scene_between_answers(scene, first, second);
    struct answer previous = moved.count ? scene_send(scene, &scene->request) : *second;
    for (int round = 0; round < 3 && moved.count; round++) {
        /* Two reads back to back, and then two with time and other requests before them. */
        if (round) {
            clock_sleep(20 * round);
            scene_look(scene);
        }
        struct answer next = scene_send(scene, &scene->request);
        struct changes again = scene_between_answers(scene, &previous, &next);
        moved = changes_in_step(&again, round ? &moved : &again, scene->arena);
        previous = next;
    }
    if (!moved.count)
        return hearing_row(hearing, TRIAL, RESULT_HELD, "%d", first->message.status);
    const char *pointer = moved.items->pointer;
    if (!scene->views.count || name_has_word(slice_of(pointer), "request requests reads"))
        return hearing_row(hearing, TRIAL, RESULT_UNSHOWN,
                           "%s moves with each read; if it only "
                           "counts requests, pass its name to --ignore",
                           *pointer ? pointer : "the answer");
    return convict(scene, &moved, "each read changes what the next one shows");
}

enum result read_trial(struct hearing *hearing)
{
    struct scene scene;
    hearing->began = clock_steady();
    if (!scene_open(&scene, hearing, 0, &hearing->checker->arena))
        return hearing_row(hearing, TRIAL, RESULT_UNSHOWN, "%s", hearing->reason.summary);
    struct answer first = scene_send(&scene, &scene.request);
    const struct reading *after_one = scene_look(&scene);
    struct answer second = scene_send(&scene, &scene.request);
    const struct reading *after_two = scene_look(&scene);
    if (first.message.status) {
        hearing_keep_answer(hearing, "first", &first);
        hearing_keep_answer(hearing, "repeat", &second);
    }
    if (!answer_is_accepted(&first))
        return hearing_row(hearing, TRIAL, RESULT_UNSHOWN, "it was answered with %s; %s",
                           answer_words(&first, hearing->checker->report, scene.arena),
                           answer_hint(&first));

    struct changes moved = scene_changes(&scene, scene.start, after_one);
    struct changes again = scene_changes(&scene, after_one, after_two);
    if (moved.count || again.count)
        scene_watch(&scene, !changes_share_a_place(&moved, &again));
    moved = scene_changes(&scene, scene.start, after_two);
    if (moved.count)
        return convict(&scene, &moved, "reading changes the state");
    if (second.message.status == 404 || second.message.status == 410)
        return convict(&scene, &moved, "what it reads is gone afterwards");
    const char *blind_spot = scene_blind_spot(&scene, &moved);
    if (blind_spot)
        return hearing_row(hearing, TRIAL, RESULT_UNSHOWN, "%s", blind_spot);
    if (!has_readable_view(&scene) &&
        (!first.message.body.size || first.message.status >= 300 || !answer_is_accepted(&second)))
        return hearing_row(hearing, TRIAL, RESULT_UNSHOWN,
                           "no state can be seen; add a view with --observe or --observe-cmd");
    if (moved.bookkeeping)
        finding_note(hearing->finding, "only \"%s\" moves", moved.bookkeeping);
    return judge_own_answer(&scene, &first, &second);
}
