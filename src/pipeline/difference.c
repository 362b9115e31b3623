/* Rows that both sides share are cancelled first. The rest are paired, by the table's key or else
 * by the columns whose values the two sides have in common. A pair is a changed row, unless it is
 * within the tolerance, and a row without a partner was added or deleted. */
#include "pipeline/difference.h"

#include "pipeline/excerpt.h"
#include "pipeline/names.h"

#include <endian.h>

struct differ {
    const struct comparison *comparison;
    struct difference *difference;
    struct arena *arena;
    size_t width;
    struct cell *cells[SIDES];
    struct cell *chosen;
    bool *differs;
    bool *pairs_on;
    struct buffer room;
    struct spool spools[2 * SIDES];
};

static bool cells_equal(const struct cell *a, const struct cell *b)
{
    if (a->kind != b->kind)
        return false;
    if (cell_has_bytes(a))
        return slice_equal(a->bytes, b->bytes);
    return a->kind == CELL_NULL || a->integer == b->integer;
}

/* The rows of one side with only the compared columns, in their order. */
static bool project(struct differ *differ, enum side side, struct rows *rows, struct error *error)
{
    const struct content *content = differ->comparison->sides[side];
    *rows = content ? content->rows : (struct rows){0};
    if (!content)
        return true;
    size_t *places = arena_array(differ->arena, differ->width + 1, sizeof *places);
    bool is_whole = content->columns.count == differ->width;
    for (size_t i = 0; i < differ->width; i++) {
        places[i] = name_list_find(content->columns, differ->difference->columns.items[i]);
        is_whole &= places[i] == i;
    }
    if (is_whole)
        return true;
    struct cell *all = arena_array(differ->arena, content->columns.count + 1, sizeof *all);
    struct row_reader reader = {.rest = content->rows};
    *rows = rows_begin(&differ->spools[side]);
    bool ok = true;
    for (struct slice row; ok && row_reader_next(&reader, &row);) {
        cells_unpack(row, all, content->columns.count);
        for (size_t i = 0; i < differ->width; i++)
            differ->chosen[i] = all[places[i]];
        ok = rows_add(rows, cells_pack(&differ->room, differ->chosen, differ->width), error);
    }
    return row_reader_finish(&reader, error) && ok;
}

/* A column's balance is zero if both sides hold the same values in it, in whatever rows. */
static bool balance_columns(struct differ *differ, const struct rows left[SIDES],
                            uint64_t *balances, bool *may_drift, struct error *error)
{
    struct cell *cells = differ->cells[0];
    bool is_tolerant = tolerance_is_given(differ->comparison->tolerance);
    for (enum side side = 0; side < SIDES; side++) {
        struct row_reader reader = {.rest = left[side]};
        for (struct slice row; row_reader_next(&reader, &row);) {
            cells_unpack(row, cells, differ->width);
            for (size_t i = 0; i < differ->width; i++) {
                uint64_t hash = cells_pack(&differ->room, &cells[i], 1).hash;
                balances[i] += side == SIDE_AFTER ? hash : 0 - hash;
                may_drift[i] |=
                    cell_is_number(&cells[i]) && (is_tolerant || cells[i].kind != CELL_INTEGER);
            }
        }
        if (!row_reader_finish(&reader, error))
            return false;
    }
    return true;
}

/* The key will not do if it is left out, or is all that moved, as when ids are given out anew. */
static bool pair_on_key(struct differ *differ, const uint64_t *balances)
{
    struct name_list key = differ->comparison->key;
    for (size_t i = 0; i < key.count; i++) {
        size_t place = name_list_find(differ->difference->columns, key.items[i]);
        if (place == differ->width)
            return false;
        differ->pairs_on[place] = true;
    }
    bool key_moved = false;
    bool others_moved = key.count == differ->width;
    for (size_t i = 0; i < differ->width; i++)
        *(differ->pairs_on[i] ? &key_moved : &others_moved) |= balances[i] != 0;
    return key.count && (others_moved || !key_moved);
}

static bool choose_pairing(struct differ *differ, const struct rows left[SIDES],
                           struct error *error)
{
    uint64_t *balances = arena_array(differ->arena, differ->width + 1, sizeof *balances);
    bool *may_drift = arena_array(differ->arena, differ->width + 1, sizeof(bool));
    if (!left[SIDE_BEFORE].count || !left[SIDE_AFTER].count)
        return true;
    if (!balance_columns(differ, left, balances, may_drift, error))
        return false;
    if (pair_on_key(differ, balances))
        return true;
    size_t steady = 0;
    for (size_t i = 0; i < differ->width; i++)
        steady += balances[i] == 0;
    /* Where values only swapped rows every column is steady, and the first has to serve. */
    for (size_t i = 0; i < differ->width; i++) {
        if (steady == differ->width)
            differ->pairs_on[i] = i == 0;
        else
            differ->pairs_on[i] = steady ? balances[i] == 0 : !may_drift[i];
    }
    return true;
}

/* Bytes that sort as the numbers do, so that close rows meet. Of a text, it only counts that equal
 * ones meet. */
static void append_in_order(struct buffer *key, const struct cell *cell)
{
    if (!cell_is_number(cell)) {
        uint32_t hash = cell->kind == CELL_NULL ? 0 : (uint32_t)packed_row_of(cell->bytes).hash;
        buffer_append(key, slice_make(&hash, sizeof hash));
        return;
    }
    double number = (double)cell_number(cell);
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = htobe64(bits >> 63 ? ~bits : bits | UINT64_C(1) << 63);
    buffer_append(key, slice_make(&bits, sizeof bits));
}

static bool sort_for_pairing(struct differ *differ, struct rows rows, struct sorter *sorter,
                             struct error *error)
{
    struct cell *cells = differ->cells[0];
    struct buffer key = {0};
    struct row_reader reader = {.rest = rows};
    bool ok = true;
    for (struct slice row; ok && row_reader_next(&reader, &row);) {
        cells_unpack(row, cells, differ->width);
        size_t count = 0;
        for (size_t i = 0; i < differ->width; i++)
            if (differ->pairs_on[i])
                differ->chosen[count++] = cells[i];
        uint64_t hash = cells_pack(&differ->room, differ->chosen, count).hash;
        buffer_clear(&key);
        buffer_append(&key, slice_make(&hash, sizeof hash));
        for (size_t i = 0; i < differ->width; i++)
            if (!differ->pairs_on[i])
                append_in_order(&key, &cells[i]);
        ok = sorter_add(sorter, buffer_slice(&key), row, error);
    }
    buffer_free(&key);
    return row_reader_finish(&reader, error) && ok;
}

static const char **describe_row(const struct differ *differ, const struct sorted_row *row)
{
    if (!row)
        return NULL;
    const char **texts = arena_array(differ->arena, differ->width + 1, sizeof *texts);
    cells_unpack(row->value, differ->chosen, differ->width);
    for (size_t i = 0; i < differ->width; i++)
        texts[i] = cell_excerpt(differ->chosen[i], differ->arena);
    return texts;
}

static bool mark_differences(struct differ *differ, struct slice before, struct slice after)
{
    cells_unpack(before, differ->cells[SIDE_BEFORE], differ->width);
    cells_unpack(after, differ->cells[SIDE_AFTER], differ->width);
    bool any = false;
    for (size_t i = 0; i < differ->width; i++) {
        const struct cell *a = &differ->cells[SIDE_BEFORE][i];
        const struct cell *b = &differ->cells[SIDE_AFTER][i];
        /* An id is no measurement: 100,001 is not about 100,000. */
        bool is_id = differ->difference->is_key[i] && a->kind != CELL_REAL;
        differ->differs[i] =
            !cells_equal(a, b) && (is_id || !tolerance_covers(differ->comparison->tolerance, a, b));
        differ->difference->changes_by_column[i] += differ->differs[i];
        any |= differ->differs[i];
    }
    return any;
}

static bool count_pair(void *context, const struct sorted_row *before,
                       const struct sorted_row *after, struct error *error)
{
    (void)error;
    struct differ *differ = context;
    struct difference *difference = differ->difference;
    enum change change = before ? CHANGE_DELETED : CHANGE_ADDED;
    if (before && after) {
        change = CHANGE_CHANGED;
        if (!mark_differences(differ, before->value, after->value)) {
            difference->tolerated++;
            return true;
        }
    }
    int64_t number = difference->counts[change]++;
    if (number >= EXAMPLES)
        return true;
    struct example *example = &difference->examples[change][number];
    example->cells[SIDE_BEFORE] = describe_row(differ, before);
    example->cells[SIDE_AFTER] = describe_row(differ, after);
    example->differs = arena_array(differ->arena, differ->width + 1, sizeof(bool));
    for (size_t i = 0; change == CHANGE_CHANGED && i < differ->width; i++) {
        example->differs[i] = differ->differs[i];
        if (differ->differs[i])
            cells_tell_apart(differ->cells[SIDE_BEFORE][i], differ->cells[SIDE_AFTER][i],
                             &example->cells[SIDE_BEFORE][i], &example->cells[SIDE_AFTER][i],
                             differ->arena);
    }
    return true;
}

static bool compare_rows(struct differ *differ, struct error *error)
{
    struct rows rows[SIDES];
    if (!project(differ, SIDE_BEFORE, &rows[SIDE_BEFORE], error) ||
        !project(differ, SIDE_AFTER, &rows[SIDE_AFTER], error))
        return false;
    if (rows[SIDE_BEFORE].count == rows[SIDE_AFTER].count &&
        rows[SIDE_BEFORE].sum == rows[SIDE_AFTER].sum)
        return true;
    struct rows left[SIDES] = {rows_begin(&differ->spools[SIDES + SIDE_BEFORE]),
                               rows_begin(&differ->spools[SIDES + SIDE_AFTER])};
    if (!residue_find(rows, left, error) || !choose_pairing(differ, left, error))
        return false;
    struct sorter *sorters[SIDES] = {residue_sorter(), residue_sorter()};
    bool ok = sort_for_pairing(differ, left[SIDE_BEFORE], sorters[SIDE_BEFORE], error) &&
              sort_for_pairing(differ, left[SIDE_AFTER], sorters[SIDE_AFTER], error);
    return residue_merge(sorters, ok, count_pair, differ, error);
}

static size_t occurrences(struct name_list lines, size_t end, const char *line)
{
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += strcmp(lines.items[i], line) == 0;
    return count;
}

static void add_surplus(struct name_list *out, char sign, struct name_list lines,
                        struct name_list others, struct arena *arena)
{
    for (size_t i = 0; i < lines.count; i++)
        if (occurrences(lines, i + 1, lines.items[i]) >
            occurrences(others, others.count, lines.items[i]))
            name_list_add(out, arena_format(arena, "%c %s", sign, lines.items[i]), arena);
}

static void compare_schemas(const struct comparison *comparison, struct difference *difference,
                            struct arena *arena)
{
    const struct content *before = comparison->sides[SIDE_BEFORE];
    const struct content *after = comparison->sides[SIDE_AFTER];
    const struct content *either = after ? after : before;
    CHECK(either);
    if (before && after) {
        add_surplus(&difference->schema, '-', before->schema, after->schema, arena);
        add_surplus(&difference->schema, '+', after->schema, before->schema, arena);
    } else {
        name_list_add(&difference->schema,
                      arena_format(arena, "%c %s", after ? '+' : '-', either->relation.label),
                      arena);
    }
    for (size_t i = 0; i < either->columns.count; i++) {
        const char *name = either->columns.items[i];
        if ((!before || name_list_find(before->columns, name) < before->columns.count) &&
            name_list_find(comparison->left_out, name) == comparison->left_out.count)
            name_list_add(&difference->columns, name, arena);
    }
}

bool difference_find(const struct comparison *comparison, struct difference *difference,
                     struct arena *arena, struct error *error)
{
    *difference = (struct difference){0};
    compare_schemas(comparison, difference, arena);
    size_t width = difference->columns.count;
    difference->changes_by_column = arena_array(arena, width + 1, sizeof(int64_t));
    difference->is_key = arena_array(arena, width + 1, sizeof(bool));
    for (size_t i = 0; i < comparison->key.count; i++)
        difference->is_key[name_list_find(difference->columns, comparison->key.items[i])] = true;
    struct differ differ = {
        .comparison = comparison,
        .difference = difference,
        .arena = arena,
        .width = width,
        .cells = {arena_array(arena, width + 1, sizeof(struct cell)),
                  arena_array(arena, width + 1, sizeof(struct cell))},
        .chosen = arena_array(arena, width + 1, sizeof(struct cell)),
        .differs = arena_array(arena, width + 1, sizeof(bool)),
        .pairs_on = arena_array(arena, width + 1, sizeof(bool)),
    };
    bool ok = compare_rows(&differ, error);
    buffer_free(&differ.room);
    for (size_t i = 0; i < COUNT_OF(differ.spools); i++)
        spool_free(&differ.spools[i]);
    return ok;
}

bool difference_is_empty(const struct difference *difference)
{
    return !difference->counts[CHANGE_ADDED] && !difference->counts[CHANGE_CHANGED] &&
           !difference->counts[CHANGE_DELETED] && !difference->schema.count;
}
