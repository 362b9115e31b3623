#include "apicheck/effect.h"

#include "apicheck/name.h"

#include <math.h>

/* What happened at one place. */
struct tally {
    size_t added, removed;
    double moved;
    const struct change *altered; /* the last value that was replaced */
};

static struct tally tally_at(const struct changes *changes, const char *place)
{
    struct tally tally = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (strcmp(change->place, place) != 0)
            continue;
        tally.added += !change->before;
        tally.removed += !change->after;
        if (!change->before || !change->after)
            continue;
        tally.altered = change;
        tally.moved += fabs(change_move(change));
    }
    return tally;
}

static bool is_near(double a, double b, double slack)
{
    return fabs(a - b) <= fmax(1e-6 * fmax(a, b), slack);
}

/* Each trial has its own resource, ids and marks, so a value counts only where single requests
 * agree: on how far it moves, or on what it goes from and to. */
static bool is_beyond(const struct change *change, const struct changes *effect,
                      const struct changes *singles, size_t single_count)
{
    struct tally own = tally_at(effect, change->place);
    struct tally first = tally_at(&singles[0], change->place);
    struct tally last = tally_at(&singles[single_count - 1], change->place);
    if (!change->before)
        return own.added > MAXIMUM(first.added, last.added);
    if (!change->after)
        return own.removed > MAXIMUM(first.removed, last.removed);
    if (!first.altered && !last.altered)
        return true;
    if (!first.altered || !last.altered || json_equal(change->after, last.altered->after))
        return false;
    if (own.moved > 0 && is_near(first.moved, last.moved, change->slack))
        return own.moved > last.moved && !is_near(own.moved, last.moved, change->slack);
    return single_count > 1 && json_equal(first.altered->after, last.altered->after) &&
           json_equal(change->before, last.altered->before);
}

struct changes changes_beyond(const struct changes *effect, const struct changes *singles,
                              size_t single_count, struct arena *arena)
{
    struct changes beyond = {0};
    for (size_t i = 0; i < effect->count; i++)
        if (is_beyond(&effect->items[i], effect, singles, single_count))
            *ARENA_PUSH(arena, beyond.items, beyond.count) = effect->items[i];
    return beyond;
}

const char *changes_new_id(const struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (change->before && change->after && change->before->text.size &&
            change->after->text.size && name_is_id(change->after->name))
            return change->pointer;
    }
    return NULL;
}

bool changes_share_a_place(const struct changes *a, const struct changes *b)
{
    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0; j < b->count; j++)
            if (strcmp(a->items[i].place, b->items[j].place) == 0)
                return true;
    return false;
}

struct changes changes_in_step(const struct changes *a, const struct changes *b,
                               struct arena *arena)
{
    struct changes steady = {0};
    for (size_t i = 0; i < a->count; i++) {
        struct tally left = tally_at(a, a->items[i].place), right = tally_at(b, a->items[i].place);
        if ((left.added != left.removed || left.moved > 0) && left.added == right.added &&
            left.removed == right.removed && is_near(left.moved, right.moved, 0))
            *ARENA_PUSH(arena, steady.items, steady.count) = a->items[i];
    }
    return steady;
}
