#include "load/stage.h"

#include "base/hash.h"
#include "base/pack.h"
#include "load/sortable.h"

#include <stdlib.h>
#include <uthash.h>
#include <xxhash.h>

enum { MOST_PARTITIONS = 1000000, HASH_SIZE = 16 };

struct met_partition {
    UT_hash_handle hh;
};

enum verdict { TAKEN, REFUSED, UNCONVERTED };

static int compare_names(const void *left, const void *right, void *context)
{
    const struct input_column *columns = context;
    return strcmp(columns[*(const size_t *)left].folded, columns[*(const size_t *)right].folded);
}

/* Each value that is not NULL, after its column's name, so that neither the order of the columns
 * nor a new and empty one changes the hash. */
static void append_hash_key(struct stage *stage, const struct field *row)
{
    struct input *input = stage->input;
    struct positions *by_name = &stage->by_name;
    if (by_name->count < input->count) {
        for (size_t i = by_name->count; i < input->count; i++)
            *ARENA_PUSH(input->arena, by_name->items, by_name->count) = i;
        qsort_r(by_name->items, by_name->count, sizeof(size_t), compare_names, input->columns);
    }
    buffer_clear(&stage->hashed);
    for (size_t i = 0; i < by_name->count; i++) {
        size_t source = by_name->items[i];
        if (row[source].kind == FIELD_NULL)
            continue;
        pack_field(&stage->hashed, slice_of(input->columns[source].folded));
        pack_field(&stage->hashed, field_text(row[source], &stage->converter.scratch));
    }
    struct digest digest = hash_of(buffer_slice(&stage->hashed));
    buffer_append(&stage->key, slice_make(digest.bytes, HASH_SIZE));
}

static enum verdict append_columns(struct stage *stage, struct positions positions,
                                   const char *role, const struct field *row, struct error *error)
{
    const struct plan *plan = &stage->plan;
    for (size_t i = 0; i < positions.count; i++) {
        const struct plan_column *column = &plan->columns[positions.items[i]];
        struct cell cell;
        if (role && row[column->source].bytes.size == 0) {
            error_write(error, "%s column \"%s\" is empty; fix the row, or choose another %s", role,
                        column->name, role);
            return REFUSED;
        }
        if (!plan_convert(plan, positions.items[i], row, &stage->converter, &cell, error))
            return column->is_new && !column->type.is_chosen ? UNCONVERTED : REFUSED;
        sortable_append_key(&stage->key, &cell, &column->type);
    }
    return TAKEN;
}

static void add_partition(struct stage *stage, const struct field *row)
{
    const struct plan *plan = &stage->plan;
    struct arena *arena = stage->input->arena;
    size_t count = stage->partition_count++ * plan->partition.count;
    for (size_t i = 0; i < plan->partition.count; i++) {
        struct error unused;
        struct cell *cell = ARENA_PUSH(arena, stage->partitions, count);
        CHECK(plan_convert(plan, plan->partition.items[i], row, &stage->converter, cell, &unused));
        cell_keep(cell, arena);
    }
}

static enum verdict note_partition(struct stage *stage, const struct field *row,
                                   struct error *error)
{
    enum verdict verdict = append_columns(stage, stage->plan.partition, "partition", row, error);
    if (verdict != TAKEN)
        return verdict;
    struct slice key = buffer_slice(&stage->key);
    unsigned hash = (unsigned)XXH3_64bits(key.data, key.size);
    struct met_partition *met;
    HASH_FIND_BYHASHVALUE(hh, stage->met, key.data, (unsigned)key.size, hash, met);
    buffer_clear(&stage->key);
    if (met)
        return TAKEN;
    if (stage->partition_count == MOST_PARTITIONS) {
        error_write(error, "the input has over a million partitions; use --key with --mode upsert");
        return REFUSED;
    }
    met = ARENA_NEW(stage->input->arena, struct met_partition);
    key = arena_copy(stage->input->arena, key);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, stage->met, key.data, (unsigned)key.size, hash, met);
    add_partition(stage, row);
    return TAKEN;
}

static enum verdict make_key(struct stage *stage, const struct field *row, struct error *error)
{
    const struct plan *plan = &stage->plan;
    stage->key.size = 0;
    if (stage->converter.arena.used)
        arena_reset(&stage->converter.arena);
    enum verdict verdict = plan->partition.count ? note_partition(stage, row, error) : TAKEN;
    if (verdict != TAKEN)
        return verdict;
    if (plan->keying != KEY_HASH)
        return append_columns(stage, plan->key, plan->keying == KEY_ROW ? NULL : "key", row, error);
    append_hash_key(stage, row);
    return TAKEN;
}

static bool take(void *receiver, row_place place, struct error *error)
{
    struct stage *stage = receiver;
    struct input *input = stage->input;
    if (input->rows == 1 && !plan_make(&stage->plan, input, stage->destination, true, error))
        return false;
    if (stage->plan.keying == KEY_MISSING)
        return key_sample_add(&stage->sample, input) ||
               key_sample_fail(&stage->sample, input, false, error);

    enum verdict verdict = stage->is_stale ? UNCONVERTED : make_key(stage, input->row, error);
    if (verdict == REFUSED)
        return input_fail_at(input, place, error);
    stage->is_stale = verdict == UNCONVERTED;
    row_pack(&stage->packed, place, input->row, input->count);
    stage->bytes += (int64_t)stage->packed.size;
    /* Above every real key, so that these rows stay behind those that came before them. */
    struct slice key = stage->is_stale ? SLICE("\xff") : buffer_slice(&stage->key);
    return sorter_add(stage->sorter, key, buffer_slice(&stage->packed), error);
}

void stage_begin(struct stage *stage, struct input *input, struct destination *destination)
{
    *stage = (struct stage){
        .input = input,
        .destination = destination,
        .sorter = sorter_new((size_t)input->settings->memory),
        .converter.notation = input->settings->notation,
    };
    input->take = take;
    input->receiver = stage;
}

static bool sort_again(struct stage *stage, struct error *error)
{
    struct input *input = stage->input;
    struct sorter *old = stage->sorter;
    stage->sorter = sorter_new((size_t)input->settings->memory);
    HASH_CLEAR(hh, stage->met);
    stage->partitions = NULL;
    stage->partition_count = 0;
    bool ok = sorter_start(old, error);
    for (struct sorted_row row; ok && sorter_next(old, &row);) {
        row_place place = row_unpack(row.value, input->row, input->count);
        ok = make_key(stage, input->row, error) == TAKEN
                 ? sorter_add(stage->sorter, buffer_slice(&stage->key), row.value, error)
                 : input_fail_at(input, place, error);
    }
    ok = ok && sorter_check(old, error);
    sorter_free(old);
    return ok;
}

/* An empty input has a partition if --set names it. */
static bool note_constant_partition(struct stage *stage, struct error *error)
{
    const struct plan *plan = &stage->plan;
    for (size_t i = 0; i < plan->partition.count; i++)
        if (plan->columns[plan->partition.items[i]].source >= stage->input->constant_count)
            return true;
    return plan->partition.count == 0 || note_partition(stage, stage->input->row, error) == TAKEN;
}

bool stage_finish(struct stage *stage, struct error *error)
{
    struct plan draft = stage->plan;
    if (!plan_make(&stage->plan, stage->input, stage->destination, false, error))
        return false;
    if (stage->plan.keying == KEY_MISSING)
        return error_set(error,
                         "a rerun needs a key to know each row by; pass --key or --key-hash");
    if (stage->input->rows == 0)
        return note_constant_partition(stage, error);
    return (!stage->is_stale && plan_sorts_alike(&draft, &stage->plan)) || sort_again(stage, error);
}

bool stage_check_key(const struct stage *stage, struct error *error)
{
    return stage->sample.rows == 0 || key_sample_fail(&stage->sample, stage->input, true, error);
}

void stage_free(struct stage *stage)
{
    sorter_free(stage->sorter);
    HASH_CLEAR(hh, stage->met);
    converter_free(&stage->converter);
    buffer_free(&stage->key);
    buffer_free(&stage->packed);
    buffer_free(&stage->hashed);
    buffer_free(&stage->sample.hashes);
}
