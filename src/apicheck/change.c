#include "apicheck/change.h"

#include "apicheck/name.h"
#include "apicheck/text.h"
#include "base/clock.h"
#include "base/instant.h"
#include "json/read.h"
#include "json/write.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_LINES = 12, MOST_SHOWN = 140 };

struct differ {
    const struct draft *draft;
    const struct view *view;
    const struct noise *noise;
    struct noise *learner; /* if set, changes go here */
    struct changes *changes;
    struct buffer pointer, place;
    struct arena *arena;
};

/* A child of an array or an object, and what it is matched by. */
struct entry {
    struct slice key;
    const struct json *value;
    size_t position;
    bool is_matched;
};

static void compare(struct differ *differ, const struct json *before, const struct json *after);

struct noisy_place *noise_at(const struct noise *noise, const char *place)
{
    for (size_t i = 0; i < noise->count; i++)
        if (strcmp(noise->places[i].place, place) == 0)
            return &noise->places[i];
    return NULL;
}

/* Amounts of money often come as strings. */
static bool to_amount(const struct json *value, double *amount)
{
    struct json number = {.type = JSON_NUMBER, .text = value->text};
    return !name_is_id(value->name) && json_is_number(value->text) &&
           json_to_double(&number, amount);
}

double change_move(const struct change *change)
{
    double from, to;
    bool are_amounts = change->before && change->after && to_amount(change->before, &from) &&
                       to_amount(change->after, &to);
    return are_amounts && isfinite(to - from) ? to - from : 0;
}

static bool to_wall(const struct json *value, double *wall)
{
    struct written_instant written;
    if (json_to_double(value, wall)) {
        *wall *= *wall < 1e11 ? 1e3 : *wall < 1e14 ? 1 : *wall < 1e17 ? 1e-3 : 1e-6;
        return fabs(*wall - (double)clock_wall()) < (double)DAY;
    }
    if (!instant_read(value->text, DATE_YEAR_FIRST, &written) || !written.has_time)
        return false;
    *wall = (double)instant_milliseconds(written.instant);
    return true;
}

/* A time that follows the clock is bookkeeping. One that outruns it is a renewal. */
static bool is_bookkeeping(const struct noise *noise, const struct json *before,
                           const struct json *after)
{
    const struct json *value = after ? after : before;
    double from, to;
    CHECK(value);
    if (name_is_bookkeeping(value->name) && !value->first)
        return true;
    if (!before || !after || !to_wall(before, &from) || !to_wall(after, &to) || to < from)
        return false;
    bool lies_ahead = to > (double)(clock_wall() + SECOND);
    int64_t most = lies_ahead ? clock_steady() - noise->since + SECOND : INT64_MAX;
    return to - from < (double)MINIMUM(most, 30 * SECOND);
}

static void keep(struct differ *differ, struct change change, struct change **items, size_t *count)
{
    if (*count == CHANGE_MOST)
        return;
    change.pointer = arena_text(differ->arena, buffer_slice(&differ->pointer));
    change.place = arena_text(differ->arena, buffer_slice(&differ->place));
    *ARENA_PUSH(differ->arena, *items, *count) = change;
}

static void learn(struct noise *noise, struct noisy_place *known, const char *place, double move)
{
    if (!known && noise->count == CHANGE_MOST)
        return;
    if (!known) {
        known = ARENA_PUSH(noise->arena, noise->places, noise->count);
        *known = (struct noisy_place){arena_text(noise->arena, slice_of(place)), 0, INFINITY};
    }
    known->wander = fmax(known->wander, move);
    if (move > known->slack)
        known->slack = INFINITY;
}

static void record(struct differ *differ, const struct json *before, const struct json *after)
{
    const char *place = buffer_text(&differ->place);
    struct changes *changes = differ->changes;
    /* Others may add to a list all the time, but not items that speak of this request. */
    bool is_ours =
        !before && !differ->draft->endpoint->is_read && draft_is_in(differ->draft, after);
    struct noisy_place *known = is_ours ? NULL : noise_at(differ->noise, place);
    struct change change = {differ->view, .before = before, .after = after,
                            .slack = known ? known->slack : 0};
    double move = fabs(change_move(&change));
    if (!known && is_bookkeeping(differ->noise, before, after))
        changes->bookkeeping = arena_text(differ->arena, (after ? after : before)->name);
    else if (differ->learner && !is_ours)
        learn(differ->learner, known, place, move);
    else if (!known || move > known->slack)
        keep(differ, change, &changes->items, &changes->count);
    else if (move > 0)
        keep(differ, change, &changes->drifts, &changes->drift_count);
}

static bool is_ignored(const struct differ *differ, struct slice name)
{
    const struct option_list *ignored = differ->noise->ignored;
    for (size_t i = 0; i < ignored->count; i++)
        if (fnmatch(ignored->items[i], arena_text(differ->arena, name), 0) == 0)
            return true;
    return false;
}

static void step(struct differ *differ, struct slice key, bool is_item, const struct json *before,
                 const struct json *after)
{
    if (json_equal(before, after) || (!is_item && is_ignored(differ, key)))
        return;
    /* An object may be a list by another means: {"u1": {...}, "u2": {...}}. */
    is_item |= !before || !after || text_looks_like_id(key) || slice_starts_with(key, "/") ||
               draft_names(differ->draft, key);
    size_t pointer_size = differ->pointer.size, place_size = differ->place.size;
    buffer_format(&differ->pointer, "%s%.*s", slice_starts_with(key, "/") ? "" : "/",
                  SLICE_ARGS(key));
    buffer_format(&differ->place, "/%.*s", SLICE_ARGS(is_item ? SLICE("*") : key));
    compare(differ, before, after);
    differ->pointer.size = pointer_size;
    differ->place.size = place_size;
}

static struct slice identity_of(const struct json *item)
{
    JSON_EACH(member, item)
    {
        if (member->text.size && name_is_one_of(member->name, "id uuid guid"))
            return member->text;
    }
    return SLICE("");
}

static bool all_have_ids(const struct json *array)
{
    JSON_EACH(item, array)
    {
        if (!identity_of(item).size)
            return false;
    }
    return true;
}

static int by_position(const void *a, const void *b)
{
    const struct entry *left = a, *right = b;
    return (left->position > right->position) - (left->position < right->position);
}

static int by_key(const void *a, const void *b)
{
    int order = slice_compare(((const struct entry *)a)->key, ((const struct entry *)b)->key);
    return order ? order : by_position(a, b);
}

static struct entry *entries_of(const struct json *parent, bool by_id, struct arena *arena)
{
    struct entry *entries = arena_array(arena, parent->count + 1, sizeof *entries);
    size_t count = 0;
    JSON_EACH(child, parent)
    {
        struct slice key = parent->type == JSON_OBJECT ? child->name : identity_of(child);
        if (parent->type == JSON_ARRAY && !by_id) {
            struct buffer text = {0};
            json_write_sorted(&text, child);
            key = arena_take(arena, &text);
        }
        entries[count] = (struct entry){key, child, count, false};
        count++;
    }
    qsort(entries, count, sizeof *entries, by_key);
    return entries;
}

static const struct entry *next_unmatched(const struct entry *entries, size_t count, size_t *at)
{
    while (*at < count && entries[*at].is_matched)
        ++*at;
    return *at < count ? &entries[(*at)++] : NULL;
}

/* Children are matched by name, by id or by their whole value, so a list's order does not count.
 * In a list without ids, those left over are paired in order. */
static void compare_children(struct differ *differ, const struct json *before,
                             const struct json *after)
{
    bool is_list = before->type == JSON_ARRAY;
    bool is_keyed = !is_list || (all_have_ids(before) && all_have_ids(after));
    struct entry *old = entries_of(before, is_keyed, differ->arena);
    struct entry *new = entries_of(after, is_keyed, differ->arena);
    for (size_t i = 0, j = 0; i < before->count && j < after->count;) {
        int order = slice_compare(old[i].key, new[j].key);
        if (order == 0) {
            old[i].is_matched = new[j].is_matched = true;
            step(differ, old[i].key, is_list, old[i].value, new[j].value);
        }
        i += order <= 0;
        j += order >= 0;
    }
    qsort(old, before->count, sizeof *old, by_position);
    qsort(new, after->count, sizeof *new, by_position);
    for (size_t i = 0, j = 0;;) {
        const struct entry *gone = next_unmatched(old, before->count, &i);
        const struct entry *come = gone && is_keyed ? NULL : next_unmatched(new, after->count, &j);
        const struct entry *named = come ? come : gone;
        if (!named)
            return;
        step(differ,
             is_keyed ? named->key : slice_of(arena_format(differ->arena, "%zu", named->position)),
             is_list, gone ? gone->value : NULL, come ? come->value : NULL);
    }
}

static void compare(struct differ *differ, const struct json *before, const struct json *after)
{
    if (before && after && before->type == after->type && before->type >= JSON_ARRAY)
        compare_children(differ, before, after);
    else
        record(differ, before, after);
}

static void compare_views(struct differ *differ, const struct views *views,
                          const struct reading *before, const struct reading *after)
{
    for (size_t i = 0; i < views->count; i++) {
        if (before[i].problem || after[i].problem || json_equal(before[i].value, after[i].value))
            continue;
        differ->draft = views->draft;
        differ->view = &views->items[i];
        buffer_clear(&differ->place);
        buffer_format(&differ->place, "%s\n", differ->view->role);
        compare(differ, before[i].value, after[i].value);
    }
    buffer_free(&differ->pointer);
    buffer_free(&differ->place);
}

struct changes changes_between(const struct views *views, const struct reading *before,
                               const struct reading *after, const struct noise *noise,
                               struct arena *arena)
{
    struct changes changes = {0};
    struct differ differ = {.noise = noise, .changes = &changes, .arena = arena};
    compare_views(&differ, views, before, after);
    return changes;
}

void noise_learn(struct noise *noise, const struct views *views, const struct reading *before,
                 const struct reading *after, struct arena *arena)
{
    struct changes rest = {0};
    struct differ differ = {.noise = noise, .learner = noise, .changes = &rest, .arena = arena};
    compare_views(&differ, views, before, after);
}

/* Secrets go first, since one that is cut in half would no longer be found. */
static void write_value(struct buffer *out, const struct json *value, const char *pointer,
                        const struct report *report, struct arena *arena)
{
    /* What lies inside "credentials" is secret, whatever its own name. */
    for (struct slice rest = slice_of(pointer); rest.size;)
        if (name_is_secret(slice_cut(&rest, '/')))
            value = json_make(arena, JSON_STRING, SLICE(REDACTED));
    struct buffer text = {0};
    json_write(&text, secrets_mask(value, arena));
    struct slice shown = slice_of(report_hide(report, buffer_slice(&text), arena));
    buffer_free(&text);
    buffer_append_text(out, text_shortened(shown, MOST_SHOWN, arena));
}

const char *changes_words(const struct changes *changes, const struct report *report,
                          struct arena *arena)
{
    /* What the answers name comes last, and would only say again what another view shows. */
    size_t count = changes->count;
    while (count && changes->items[count - 1].view->kind == VIEW_CREATED &&
           changes->items[count - 1].view != changes->items->view)
        count--;
    struct buffer out = {0};
    for (size_t i = 0; i < MINIMUM(count, MOST_LINES); i++) {
        const struct change *change = &changes->items[i];
        if (i == 0 || change->view != change[-1].view)
            buffer_format(&out, "%s\n", change->view->label);
        buffer_format(&out, "%c %s%s",
                      !change->before  ? '+'
                      : !change->after ? '-'
                                       : '~',
                      change->pointer, *change->pointer ? ": " : "");
        if (change->before)
            write_value(&out, change->before, change->pointer, report, arena);
        if (change->before && change->after)
            buffer_append_text(&out, " -> ");
        if (change->after)
            write_value(&out, change->after, change->pointer, report, arena);
        buffer_append_byte(&out, '\n');
    }
    if (count > MOST_LINES)
        buffer_format(&out, "and %zu more\n", count - MOST_LINES);
    return arena_take(arena, &out).data;
}
