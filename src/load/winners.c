#include "load/winners.h"

#include "load/progress.h"
#include "load/relay.h"

#include <stdlib.h>

enum { BATCH_BYTES = 1 << 18, BATCH_CELLS = 1 << 14, SPARE_BYTES = 1 << 16 };

struct batch {
    struct winner *rows;
    struct cell *cells;
    size_t count;
    char *bytes; /* copies of the sorter's rows, which the cells point into */
    size_t used;
    struct converter converter;
    int64_t taken; /* rows of the input up to here */
    bool failed;
};

/* The best row so far of the latest key. It is the last of its batch, and moves on to the next. */
struct leader {
    struct sorted_row row;
    int64_t copy; /* of identical rows that are all kept */
    bool is_tied;
    row_place rival;
};

struct winners {
    const struct plan *plan;
    struct sorter *sorter;
    bool rows_last; /* the sorter's need no copy */
    size_t capacity;
    struct batch batches[RELAY_SLOTS];
    struct relay relay;
    /* The relay's thread owns the rest. */
    struct batch *filling;
    struct field *fields;
    struct leader leader;
    struct buffer versions[2];
    struct contest contest;
    int64_t taken;
    bool failed;
    struct error error;
};

static inline struct slice keep(struct batch *batch, struct slice bytes)
{
    size_t start = batch->used;
    batch->used += bytes.size;
    if (batch->used > BATCH_BYTES + SPARE_BYTES)
        return arena_copy(&batch->converter.arena, bytes);
    bulk_copy(batch->bytes + start, bytes);
    return slice_make(batch->bytes + start, bytes.size);
}

static inline struct slice keep_sorted(struct winners *winners, struct slice bytes)
{
    return winners->rows_last ? bytes : keep(winners->filling, bytes);
}

bool order_fail(const struct plan_column *column, const struct cell *cell, struct error *error)
{
    struct buffer text = {0};
    cell_append(&text, cell);
    struct slice value = slice_trim(buffer_slice(&text));
    const char *advice = advice_on_date(value) ? advice_on_date(value) : advice_on_number(value);
    if (sortable_append_order(NULL, cell, false, (struct notation){0}) != ORDER_INVALID)
        error_write(error, "--order-by column \"%s\" mixes numbers and times, such as \"%s\"",
                    column->name, value_words(value).text);
    else if (advice)
        error_write(error, "--order-by column \"%s\" has \"%s\"; %s", column->name,
                    value_words(value).text, advice);
    else
        error_write(
            error,
            "--order-by column \"%s\" has \"%s\", which is neither a number nor a time; fix "
            "the row, or pass --type '%s=text' to order by its characters",
            column->name, value_words(value).text, column->name);
    buffer_free(&text);
    return false;
}

static bool check_order(struct winners *winners, const struct cell *cells)
{
    const struct plan *plan = winners->plan;
    for (size_t i = 0; i < plan->order.count; i++) {
        size_t position = plan->order.items[i];
        enum order_kind kind = plan_append_order(plan, position, cells, NULL);
        enum order_kind *usual = &winners->contest.kinds[i];
        if (*usual == ORDER_NULL)
            *usual = kind;
        if (kind == ORDER_INVALID || (kind != ORDER_NULL && kind != *usual))
            return order_fail(&plan->columns[position], &cells[position], &winners->error);
    }
    return true;
}

/* A time, as in a column deleted_at, counts as true. */
static bool read_deletion(struct winners *winners, bool *deletes)
{
    const struct plan *plan = winners->plan;
    struct slice text = slice_trim(
        field_text(winners->fields[plan->delete_source], &winners->filling->converter.scratch));
    struct written_instant time;
    if (plan->delete_value) {
        *deletes = slice_is(text, plan->delete_value);
        return true;
    }
    if (text.size == 0 || truth_parse(text, deletes))
        return true;
    *deletes = instant_read(text, plan->settings->notation.date_order, &time);
    const char *name = plan->input->columns[plan->delete_source].name;
    return *deletes ||
           error_set(
               &winners->error,
               "--delete-when column \"%s\" has \"%s\", which is neither true nor false; name "
               "the value that deletes, as in --delete-when '%s=VALUE'",
               name, value_words(text).text, name);
}

/* Identical rows are told apart by a number, padded so that they stay in order. */
static void give_hash(struct winners *winners, struct winner *winner, size_t position)
{
    struct batch *batch = winners->filling;
    struct buffer *text = &batch->converter.scratch;
    struct cell *cell = &winner->cells[position];
    buffer_clear(text);
    buffer_append_hex(text, winner->key);
    if (winners->leader.copy > 1)
        buffer_format(text, "-%010lld", (long long)winners->leader.copy);
    *cell = (struct cell){CELL_TEXT, .bytes = keep(batch, buffer_slice(text))};
    buffer_clear(text);
    sortable_append_key(text, cell, &winners->plan->columns[position].type);
    winner->key = keep(batch, buffer_slice(text));
}

/* Fills the batch's next free place from a row that it holds. */
static bool decode(struct winners *winners, struct sorted_row row)
{
    const struct plan *plan = winners->plan;
    struct batch *batch = winners->filling;
    struct winner *winner = &batch->rows[batch->count];
    *winner = (struct winner){
        .key = row.key,
        .place = row_unpack(row.value, winners->fields, plan->input->count),
        .cells = batch->cells + batch->count * plan->width,
    };
    bool ok = true;
    for (size_t i = 0; ok && i < plan->width; i++) {
        if (plan->columns[i].source == NO_COLUMN)
            give_hash(winners, winner, i);
        else
            ok = plan_convert(plan, i, winners->fields, &batch->converter, &winner->cells[i],
                              &winners->error);
    }
    ok = ok && check_order(winners, winner->cells) &&
         (plan->delete_source == NO_COLUMN || read_deletion(winners, &winner->deletes));
    return ok || input_fail_at(plan->input, winner->place, &winners->error);
}

static int compare_versions(struct winners *winners, const struct winner *a, const struct winner *b)
{
    struct buffer *versions = winners->versions;
    versions[0].size = versions[1].size = 0;
    plan_append_version(winners->plan, a->cells, &versions[0]);
    plan_append_version(winners->plan, b->cells, &versions[1]);
    return slice_compare(buffer_slice(&versions[0]), buffer_slice(&versions[1]));
}

static bool rows_differ(const struct plan *plan, const struct winner *a, const struct winner *b)
{
    return a->deletes != b->deletes || !cells_equal(a->cells, b->cells, plan->width);
}

/* A query promises no order, so there only the content can break a tie the same way each time. */
static bool wins_tie(const struct winners *winners, struct sorted_row row,
                     const struct winner *challenger, const struct winner *holder)
{
    if (!winners->plan->settings->query)
        return challenger->place >= holder->place;
    return slice_compare(row_content(row.value), row_content(winners->leader.row.value)) > 0;
}

static void challenge(struct winners *winners, struct sorted_row row)
{
    const struct plan *plan = winners->plan;
    struct leader *leader = &winners->leader;
    struct winner *challenger = &winners->filling->rows[winners->filling->count];
    struct winner *holder = challenger - 1;
    int order = compare_versions(winners, challenger, holder);
    bool wins = order ? order > 0 : wins_tie(winners, row, challenger, holder);
    winners->contest.duplicates++;
    if (order > 0)
        leader->is_tied = false;
    if (order == 0 && rows_differ(plan, challenger, holder)) {
        leader->is_tied = true;
        leader->rival = (wins ? holder : challenger)->place;
    }
    if (wins) {
        leader->row = row;
        holder->place = challenger->place;
        holder->deletes = challenger->deletes;
        memcpy(holder->cells, challenger->cells, plan->width * sizeof *holder->cells);
    }
}

static void settle_leader(struct winners *winners)
{
    struct batch *batch = winners->filling;
    if (winners->leader.is_tied && winners->contest.ties++ == 0) {
        winners->contest.tie_winner = batch->rows[batch->count - 1].place;
        winners->contest.tie_loser = winners->leader.rival;
    }
}

static bool seat_leader(struct winners *winners)
{
    struct batch *batch = winners->filling;
    struct sorted_row *row = &winners->leader.row;
    *row = (struct sorted_row){keep_sorted(winners, row->key), keep_sorted(winners, row->value)};
    bool ok = decode(winners, *row);
    batch->count++;
    return ok;
}

static bool admit(struct winners *winners, struct sorted_row row)
{
    const struct plan *plan = winners->plan;
    struct leader *leader = &winners->leader;
    bool is_repeat = winners->taken++ > 0 && bulk_equal(row.key, leader->row.key);
    if (is_repeat && (plan->keying == KEY_COLUMNS || plan->settings->distinct)) {
        row = (struct sorted_row){leader->row.key, keep_sorted(winners, row.value)};
        if (!decode(winners, row))
            return false;
        challenge(winners, row);
        return true;
    }
    settle_leader(winners);
    *leader = (struct leader){row, is_repeat ? leader->copy + 1 : 1};
    return seat_leader(winners);
}

static void allocate(struct winners *winners, struct batch *batch)
{
    batch->rows = must(malloc(winners->capacity * sizeof *batch->rows));
    batch->cells = must(malloc(winners->capacity * winners->plan->width * sizeof *batch->cells));
    batch->bytes = must(malloc(BATCH_BYTES + SPARE_BYTES));
    batch->converter.notation = winners->plan->settings->notation;
}

static bool fill(void *argument, size_t slot)
{
    struct winners *winners = argument;
    struct batch *batch = winners->filling = &winners->batches[slot];
    if (!batch->rows)
        allocate(winners, batch);
    batch->count = batch->used = 0;
    arena_reset(&batch->converter.arena);
    bool ended = false;
    bool ok = winners->taken == 0 || seat_leader(winners);
    for (bool has_room = true; ok && has_room;) {
        struct sorted_row row;
        ended = !sorter_next(winners->sorter, &row);
        ok = ended ? sorter_check(winners->sorter, &winners->error) : admit(winners, row);
        has_room = !ended && batch->count < winners->capacity && batch->used < BATCH_BYTES;
    }
    batch->taken = winners->taken;
    winners->failed = batch->failed = !ok;
    if (ok && ended)
        settle_leader(winners);
    else if (ok)
        batch->count--;
    return ok && !ended;
}

struct winners *winners_start(struct stage *stage, struct error *error)
{
    if (!sorter_start(stage->sorter, error))
        return NULL;
    const struct plan *plan = &stage->plan;
    struct arena *arena = plan->input->arena;
    struct winners *winners = ARENA_NEW(arena, struct winners);
    winners->plan = plan;
    winners->sorter = stage->sorter;
    winners->rows_last = sorter_holds_all(stage->sorter);
    winners->capacity = BATCH_CELLS / plan->width;
    winners->fields = arena_array(arena, plan->input->count, sizeof *winners->fields);
    winners->contest.kinds = arena_array(arena, plan->order.count, sizeof(enum order_kind));
    winners->relay = (struct relay){fill, winners};
    progress_step(plan->input->progress, "writing", plan->input->rows);
    return winners;
}

bool winners_next(struct winners *winners, struct winner_batch *out)
{
    size_t slot;
    if (!relay_next(&winners->relay, &slot) || winners->batches[slot].failed)
        return false;
    const struct batch *batch = &winners->batches[slot];
    *out = (struct winner_batch){batch->rows, batch->count};
    progress_update(winners->plan->input->progress, batch->taken, batch->taken);
    return true;
}

bool winners_finish(struct winners *winners, bool ok, struct contest *contest, struct error *error)
{
    relay_stop(&winners->relay);
    if (ok && winners->failed)
        *error = winners->error;
    *contest = winners->contest;
    for (size_t i = 0; i < COUNT_OF(winners->batches); i++) {
        struct batch *batch = &winners->batches[i];
        free(batch->rows);
        free(batch->cells);
        free(batch->bytes);
        converter_free(&batch->converter);
    }
    buffer_free(&winners->versions[0]);
    buffer_free(&winners->versions[1]);
    return ok && !winners->failed;
}
