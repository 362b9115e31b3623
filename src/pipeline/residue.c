/* Sorting every row is slow, and most comparisons differ in few. So rows that stand at the same
 * place on both sides are dropped first. The hashes of the strays are added to buckets for one side
 * and subtracted for the other. Shared rows cancel, and only the rows of buckets that are not zero
 * are sorted, and of those only the ones that may have a match. */
#include "pipeline/residue.h"

#include "base/units.h"
#include "pipeline/interrupt.h"

#include <stdlib.h>

enum { MOST_BUCKETS = 1 << 22 };

struct bucket {
    uint64_t sum;
    uint32_t marks[SIDES]; /* a bit for each row; several may share one */
};

struct buckets {
    struct bucket *items;
    size_t mask;
};

static uint32_t mark_of(uint64_t hash)
{
    return UINT32_C(1) << (hash >> 59);
}

/* About one for each four rows, so that few rows share theirs with one that differs. */
static struct buckets buckets_for(int64_t rows)
{
    size_t count = 1;
    while (count < MOST_BUCKETS && (int64_t)count < rows / 4)
        count *= 2;
    return (struct buckets){must(calloc(count, sizeof(struct bucket))), count - 1};
}

struct sorter *residue_sorter(void)
{
    return sorter_new(64 * MIB);
}

static bool walk(struct sorter *sorters[SIDES], pair_receiver *receive, void *context,
                 struct error *error)
{
    struct sorted_row before;
    struct sorted_row after;
    bool has_before = sorter_next(sorters[SIDE_BEFORE], &before);
    bool has_after = sorter_next(sorters[SIDE_AFTER], &after);
    while (has_before || has_after) {
        int order = has_before ? -1 : 1;
        if (has_before && has_after)
            order = memcmp(before.key.data, after.key.data, sizeof(uint64_t));
        if (!receive(context, order <= 0 ? &before : NULL, order >= 0 ? &after : NULL, error) ||
            !interrupt_check(error))
            return false;
        if (order <= 0)
            has_before = sorter_next(sorters[SIDE_BEFORE], &before);
        if (order >= 0)
            has_after = sorter_next(sorters[SIDE_AFTER], &after);
    }
    return sorter_check(sorters[SIDE_BEFORE], error) && sorter_check(sorters[SIDE_AFTER], error);
}

bool residue_merge(struct sorter *sorters[SIDES], bool ready, pair_receiver *receive, void *context,
                   struct error *error)
{
    bool ok = ready && sorter_start(sorters[SIDE_BEFORE], error) &&
              sorter_start(sorters[SIDE_AFTER], error) && walk(sorters, receive, context, error);
    sorter_free(sorters[SIDE_BEFORE]);
    sorter_free(sorters[SIDE_AFTER]);
    return ok;
}

/* Whether enough of the first rows stand at the same place for dropping them to pay for a copy of
 * the rest. A failure to read shows again later. */
static bool are_in_step(const struct rows rows[SIDES])
{
    enum { SAMPLE = 1000 };
    struct row_reader readers[SIDES] = {{.rest = rows[SIDE_BEFORE]}, {.rest = rows[SIDE_AFTER]}};
    struct slice before, after;
    int seen = 0, same = 0;
    for (; seen < SAMPLE && row_reader_next(&readers[SIDE_BEFORE], &before) &&
           row_reader_next(&readers[SIDE_AFTER], &after);
         seen++)
        same += slice_equal(before, after);
    struct error ignored;
    for (enum side side = 0; side < SIDES; side++)
        row_reader_finish(&readers[side], &ignored);
    return 2 * same > seen;
}

/* With no `strays` to copy them to, every row counts as one. */
static bool find_strays(const struct rows rows[SIDES], struct rows *strays, struct buckets buckets,
                        struct error *error)
{
    struct row_reader readers[SIDES] = {{.rest = rows[SIDE_BEFORE]}, {.rest = rows[SIDE_AFTER]}};
    bool ok = true;
    for (bool more = true; ok && more;) {
        struct slice row[SIDES];
        bool has[SIDES];
        for (enum side side = 0; side < SIDES; side++)
            has[side] = row_reader_next(&readers[side], &row[side]);
        more = has[SIDE_BEFORE] || has[SIDE_AFTER];
        if (strays && has[SIDE_BEFORE] && has[SIDE_AFTER] &&
            slice_equal(row[SIDE_BEFORE], row[SIDE_AFTER]))
            continue;
        for (enum side side = 0; ok && side < SIDES; side++) {
            if (!has[side])
                continue;
            struct packed_row stray = packed_row_of(row[side]);
            struct bucket *bucket = &buckets.items[stray.hash & buckets.mask];
            bucket->sum += side == SIDE_AFTER ? stray.hash : 0 - stray.hash;
            bucket->marks[side] |= mark_of(stray.hash);
            ok = !strays || rows_add(&strays[side], stray, error);
        }
    }
    ok &= row_reader_finish(&readers[SIDE_BEFORE], error);
    return row_reader_finish(&readers[SIDE_AFTER], error) && ok;
}

/* A row that the other side cannot have goes straight to `left`. */
static bool sift(struct rows rows, enum side side, struct buckets buckets, struct sorter *sorter,
                 struct rows *left, struct error *error)
{
    struct row_reader reader = {.rest = rows};
    bool ok = true;
    for (struct slice bytes; ok && row_reader_next(&reader, &bytes);) {
        struct packed_row row = packed_row_of(bytes);
        const struct bucket *bucket = &buckets.items[row.hash & buckets.mask];
        if (!(bucket->marks[!side] & mark_of(row.hash)))
            ok = rows_add(left, row, error);
        else if (bucket->sum)
            ok = sorter_add(sorter, slice_make(&row.hash, sizeof row.hash), bytes, error);
    }
    return row_reader_finish(&reader, error) && ok;
}

static bool keep_unpaired(void *context, const struct sorted_row *before,
                          const struct sorted_row *after, struct error *error)
{
    if (before && after)
        return true;
    struct rows *left = context;
    const struct sorted_row *alone = before ? before : after;
    CHECK(alone);
    struct packed_row row = {.bytes = alone->value};
    memcpy(&row.hash, alone->key.data, sizeof row.hash);
    return rows_add(&left[before ? SIDE_BEFORE : SIDE_AFTER], row, error);
}

bool residue_find(const struct rows rows[SIDES], struct rows left[SIDES], struct error *error)
{
    struct buckets buckets = buckets_for(MINIMUM(rows[SIDE_BEFORE].count, rows[SIDE_AFTER].count));
    struct sorter *sorters[SIDES] = {residue_sorter(), residue_sorter()};
    struct spool spools[SIDES] = {0};
    struct rows strays[SIDES] = {rows_begin(&spools[SIDE_BEFORE]), rows_begin(&spools[SIDE_AFTER])};
    bool is_in_step = are_in_step(rows);
    bool ok = find_strays(rows, is_in_step ? strays : NULL, buckets, error);
    for (enum side side = 0; side < SIDES; side++) {
        ok = ok && sift(is_in_step ? strays[side] : rows[side], side, buckets, sorters[side],
                        &left[side], error);
        spool_free(&spools[side]);
    }
    free(buckets.items);
    return residue_merge(sorters, ok, keep_unpaired, left, error);
}
