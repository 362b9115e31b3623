#include "apicheck/drift.h"

#include "apicheck/name.h"
#include "base/clock.h"

#include <math.h>

/* A number that moves at random does so further in every one of this many retries than in any of as
 * many pauses about once in a million times. */
enum { ROUNDS = 12, STANDS_OUT = 8 };

struct range {
    double least, most;
};

struct suspect {
    struct change change; /* in the first retry */
    struct range retries, pauses;
    bool stood_still; /* over some retry */
    bool was_hidden;  /* its view failed in some round */
};

static double move_in(const struct changes *changes, const struct change *like)
{
    for (size_t i = 0; i < changes->drift_count; i++)
        if (changes->drifts[i].view == like->view &&
            strcmp(changes->drifts[i].pointer, like->pointer) == 0)
            return change_move(&changes->drifts[i]);
    return 0;
}

static void widen(struct range *range, double move)
{
    *range = (struct range){fmin(range->least, move), fmax(range->most, move)};
}

static double reach_of(struct range range)
{
    return fmax(fabs(range.least), fabs(range.most));
}

static bool is_amount(const char *place)
{
    return name_has_word(slice_of(strrchr(place, '\n')),
                         "balance balances amount credit credits debit funds cents points stock "
                         "quantity charged refunded paid spent revenue");
}

/* A rate limit may count a write as several reads, whatever the write does. */
static bool is_rate_limit(const char *place)
{
    struct slice words = slice_of(place);
    return !is_amount(place) &&
           (name_has_word(words, "quota quotas ratelimit throttle") ||
            (name_has_word(words, "rate") && name_has_word(words, "limit limits")));
}

static bool is_moved_by_retries(const struct suspect *suspect)
{
    return suspect->retries.least > suspect->pauses.most ||
           suspect->retries.most < suspect->pauses.least;
}

static bool is_restless_amount(const struct suspect *suspect)
{
    return !suspect->stood_still && is_amount(suspect->change.place);
}

/* The readings of all rounds together could fill the memory, so they stay out of the scene. */
static const struct reading *look(struct scene *scene, struct arena *arena)
{
    return views_read(scene->hearing->checker, &scene->views, VIEWS_AWAKE, scene->latest, arena);
}

/* Returns whether another round could tell more. */
static bool play_round(struct scene *scene, struct suspect *suspects, size_t count)
{
    struct arena arena = {0};
    int64_t began = clock_steady();
    const struct reading *before = look(scene, &arena);
    scene_send(scene, &scene->request);
    const struct reading *between = look(scene, &arena);
    clock_sleep(2 * (clock_steady() - began) + 1);
    look(scene, &arena);
    const struct reading *after = look(scene, &arena);
    const struct noise *noise = &scene->hearing->noise;
    struct changes retry = changes_between(&scene->views, before, between, noise, &arena);
    struct changes pause = changes_between(&scene->views, between, after, noise, &arena);
    bool is_open = false;
    for (struct suspect *suspect = suspects; suspect < suspects + count; suspect++) {
        ptrdiff_t view = suspect->change.view - scene->views.items;
        suspect->was_hidden |= before[view].problem || between[view].problem || after[view].problem;
        double move = move_in(&retry, &suspect->change);
        suspect->stood_still |= move == 0;
        widen(&suspect->retries, move);
        widen(&suspect->pauses, move_in(&pause, &suspect->change));
        is_open |= is_moved_by_retries(suspect) || is_restless_amount(suspect);
    }
    arena_free(&arena);
    return is_open;
}

struct drift_outcome drift_weigh(struct scene *scene, const struct changes *first,
                                 const struct changes *repeat)
{
    size_t count = 0;
    struct suspect *suspects = arena_array(scene->arena, repeat->drift_count + 1, sizeof *suspects);
    for (size_t i = 0; i < repeat->drift_count; i++) {
        double move = change_move(&repeat->drifts[i]);
        if (!is_rate_limit(repeat->drifts[i].place))
            suspects[count++] = (struct suspect){repeat->drifts[i], .retries = {move, move}};
    }
    for (int round = 0; count && round < ROUNDS && play_round(scene, suspects, count);)
        round++;

    struct drift_outcome outcome = {0};
    for (const struct suspect *suspect = suspects; suspect < suspects + count; suspect++) {
        const struct change *change = &suspect->change;
        struct noisy_place *noisy = must(noise_at(&scene->hearing->noise, change->place));
        double own = fabs(move_in(first, change));
        double drift = fmax(noisy->wander, reach_of(suspect->pauses));
        bool stands_out = own > STANDS_OUT * drift;
        if (suspect->was_hidden)
            outcome.doubt = arena_format(
                scene->arena,
                "%s failed while %s was watched for a second charge; lift any rate limit, or "
                "--ignore the field if the request leaves it alone",
                change->view->label, change->pointer);
        else if (is_moved_by_retries(suspect))
            *ARENA_PUSH(scene->arena, outcome.excess.items, outcome.excess.count) = *change;
        else if (stands_out && reach_of(suspect->retries) > own / 2)
            outcome.doubt = arena_format(
                scene->arena,
                "%s in %s moved over some retries as it did over the first request, and may then "
                "have run out; stop what else moves it, or use a smaller amount",
                change->pointer, change->view->label);
        else if (stands_out && own > STANDS_OUT * reach_of(suspect->retries))
            noisy->slack = own / 2;
        else if (is_restless_amount(suspect))
            outcome.doubt = arena_format(
                scene->arena,
                "%s in %s keeps moving on its own, and could hide a second charge; stop what "
                "moves it, or --ignore the field if the request leaves it alone",
                change->pointer, change->view->label);
    }
    return outcome;
}
