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
    struct change change; /* in the latest retry */
    struct range retries, pauses;
    bool stood_still; /* over some retry */
};

static const struct change *find_drift(const struct changes *changes, const struct change *like)
{
    for (size_t i = 0; i < changes->drift_count; i++)
        if (changes->drifts[i].view == like->view &&
            strcmp(changes->drifts[i].pointer, like->pointer) == 0)
            return &changes->drifts[i];
    return NULL;
}

static double move_in(const struct changes *changes, const struct change *like)
{
    const struct change *found = find_drift(changes, like);
    return found ? change_move(found) : 0;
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

/* Returns whether another round could tell more. */
static bool play_round(struct scene *scene, struct suspect *suspects, size_t count)
{
    int64_t began = clock_steady();
    const struct reading *before = scene_look(scene);
    scene_send(scene, &scene->request);
    const struct reading *between = scene_look(scene);
    clock_sleep(2 * (clock_steady() - began) + 1);
    scene_look(scene);
    struct changes retry = scene_changes(scene, before, between);
    struct changes pause = scene_changes(scene, between, scene_look(scene));
    bool is_open = false;
    for (struct suspect *suspect = suspects; suspect < suspects + count; suspect++) {
        const struct change *moved = find_drift(&retry, &suspect->change);
        suspect->stood_still |= !moved;
        widen(&suspect->retries, moved ? change_move(moved) : 0);
        widen(&suspect->pauses, move_in(&pause, &suspect->change));
        suspect->change = moved ? *moved : suspect->change;
        is_open |= is_moved_by_retries(suspect) || is_restless_amount(suspect);
    }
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
        if (is_moved_by_retries(suspect))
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
