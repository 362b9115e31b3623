#include "load/cursor.h"

#include "base/clock.h"
#include "base/hash.h"
#include "db/postgres.h"
#include "load/problem.h"

#include <math.h>
#include <stdlib.h>

/* September 2001, since when a Unix time has had ten digits. */
#define FIRST_EPOCH 1e9

/* One URL can reach several servers or schemas, through PGHOST, PGDATABASE, the role and so on. */
static void hash_source(struct hash *hash, const char *location, const PGconn *connection)
{
    if (connection) {
        const char *parts[] = {PQhost(connection), PQport(connection), PQdb(connection),
                               PQuser(connection), PQoptions(connection)};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            hash_field(hash, slice_of(parts[i]));
        return;
    }
    char *path = realpath(location, NULL);
    hash_field(hash, slice_of(path ? path : location));
    free(path);
}

void cursor_begin(struct cursor *cursor, const struct load_settings *settings,
                  const struct database *source, struct arena *arena)
{
    struct hash hash;
    hash_begin(&hash);
    hash_source(&hash, settings->from, source->postgres);
    hash_field(&hash, slice_trim(slice_of(settings->query)));
    struct digest digest = hash_end(&hash);
    struct buffer name = {0};
    buffer_format(&name, "cursor %s ", settings->cursor);
    buffer_append_hex(&name, slice_make(digest.bytes, 8));
    *cursor = (struct cursor){settings, arena, arena_take(arena, &name).data};
}

static enum order_kind append_text_order(struct buffer *out, const char *text)
{
    struct cell cell = {CELL_TEXT, .bytes = slice_of(text)};
    return sortable_append_order(out, &cell, false, (struct notation){0});
}

static bool is_above(const struct buffer *a, const struct buffer *b)
{
    return slice_compare(buffer_slice(a), buffer_slice(b)) > 0;
}

static void raise_peak(struct cursor *cursor, struct cursor_peak *peak, const struct cell *cell)
{
    peak->votes++;
    if (!is_above(&cursor->value, &peak->order))
        return;
    buffer_clear(&peak->order);
    buffer_clear(&peak->text);
    buffer_append(&peak->order, buffer_slice(&cursor->value));
    cell_append(&peak->text, cell);
}

static void note_number(struct cursor *cursor, const struct cell *cell)
{
    double value = cell->kind == CELL_INTEGER ? (double)cell->integer
                   : cell->kind == CELL_REAL  ? cell->real
                                              : 0;
    if (cell->kind == CELL_TEXT || cell->kind == CELL_DECIMAL) {
        char *text = must(strndup(cell->bytes.data, cell->bytes.size));
        value = strtod(text, NULL);
        free(text);
    }
    for (size_t unit = 0; unit < EPOCH_UNITS; unit++, value /= 1000)
        if (value >= FIRST_EPOCH && value <= (double)cursor->now / (double)SECOND)
            raise_peak(cursor, &cursor->epochs[unit], cell);
}

/* The lag is a duration for times, and a number for numbers. */
static bool settle_kind(struct cursor *cursor, enum order_kind kind, struct error *error)
{
    struct slice text = slice_of(cursor->settings->lag);
    cursor->kind = kind;
    if (text.size == 0)
        return true;
    if (kind != ORDER_NUMBER || slice_is(text, "forever"))
        return duration_parse(text, &cursor->lag, error) || error_prefix(error, "--lag");
    return (slice_to_integer(text, &cursor->lag) && cursor->lag >= 0) ||
           error_set(error, "--cursor %s holds numbers, so --lag takes one too, such as 600",
                     cursor->settings->cursor);
}

static void find_bound(struct cursor *cursor)
{
    struct instant mark;
    if (cursor->lag == FOREVER)
        return;
    if (cursor->kind == ORDER_NUMBER) {
        long double lowest = floorl(strtold(cursor->saved, NULL)) - (long double)cursor->lag;
        cursor->bound = arena_format(cursor->arena, "%.0Lf", lowest);
        append_text_order(&cursor->lowest, cursor->lag ? cursor->bound : cursor->saved);
    } else if (instant_parse(slice_of(cursor->saved), &mark)) {
        struct words lowest = instant_words(instant_add(mark, -cursor->lag));
        if (append_text_order(&cursor->lowest, lowest.text) == ORDER_INSTANT)
            cursor->bound = arena_text(cursor->arena, slice_of(lowest.text));
    }
}

bool cursor_resume(struct cursor *cursor, const char *saved, struct error *error)
{
    cursor->now = clock_wall();
    append_text_order(&cursor->horizon, instant_words(instant_from_milliseconds(cursor->now)).text);
    cursor->saved = saved;
    if (!saved)
        return true;
    struct cell cell = {CELL_TEXT, .bytes = slice_of(saved)};
    enum order_kind kind = append_text_order(&cursor->value, saved);
    if (kind != ORDER_NUMBER && kind != ORDER_INSTANT)
        return error_set(error, "the saved mark \"%s\" is neither a number nor a time", saved);
    if (!settle_kind(cursor, kind, error))
        return false;
    raise_peak(cursor, &cursor->all, &cell);
    if (kind == ORDER_NUMBER)
        note_number(cursor, &cell);
    for (size_t unit = 0; unit < EPOCH_UNITS; unit++)
        cursor->epochs[unit].has_mark = cursor->epochs[unit].votes > 0;
    find_bound(cursor);
    return true;
}

static bool explain(const struct cursor *cursor, enum order_kind kind, const struct cell *cell,
                    struct error *error)
{
    const char *name = cursor->settings->cursor;
    if (kind == ORDER_NULL)
        return error_set(error,
                         "--cursor column \"%s\" is empty, so later loads would miss the row; "
                         "give it a value with COALESCE in the query",
                         name);
    struct buffer text = {0};
    cell_append(&text, cell);
    const char *advice = advice_on_date(buffer_slice(&text));
    error_write(error, "--cursor column \"%s\" has \"%s\"; %s", name,
                value_words(buffer_slice(&text)).text,
                advice ? advice : "its values must be all numbers or all times");
    buffer_free(&text);
    return false;
}

bool cursor_admit(struct cursor *cursor, const struct cell *cell, bool *wanted, struct error *error)
{
    buffer_clear(&cursor->value);
    struct notation notation = {.date_order = cursor->settings->notation.date_order};
    enum order_kind kind = sortable_append_order(&cursor->value, cell, false, notation);
    if (kind == ORDER_NULL || kind == ORDER_INVALID || (cursor->kind && kind != cursor->kind))
        return explain(cursor, kind, cell, error);
    if (!cursor->kind && !settle_kind(cursor, kind, error))
        return false;
    *wanted = !is_above(&cursor->lowest, &cursor->value);
    if (kind == ORDER_INSTANT && is_above(&cursor->value, &cursor->horizon))
        cursor->future++;
    else
        raise_peak(cursor, &cursor->all, cell);
    if (kind == ORDER_NUMBER)
        note_number(cursor, cell);
    return true;
}

const char *cursor_next_mark(struct cursor *cursor)
{
    /* Where most numbers are Unix times in one unit, the others lie in the future or far back.
     * Those are read again by every load, so once there is a mark they have no vote. */
    struct cursor_peak *peak = &cursor->all;
    for (size_t unit = EPOCH_UNITS; unit-- > 0;)
        if (cursor->epochs[unit].has_mark ||
            cursor->epochs[unit].votes * 2 >= MAXIMUM(cursor->all.votes, 1))
            peak = &cursor->epochs[unit];
    cursor->future += is_above(&cursor->all.order, &peak->order);
    buffer_clear(&cursor->value);
    if (cursor->saved)
        append_text_order(&cursor->value, cursor->saved);
    if (!is_above(&peak->order, &cursor->value))
        return NULL;
    struct slice text = slice_trim(buffer_slice(&peak->text));
    struct written_instant time;
    if (cursor->kind == ORDER_INSTANT &&
        instant_read(text, cursor->settings->notation.date_order, &time))
        return arena_text(cursor->arena, slice_of(instant_words(time.instant).text));
    return arena_text(cursor->arena, text);
}

void cursor_free(struct cursor *cursor)
{
    for (size_t i = 0; i <= EPOCH_UNITS; i++) {
        struct cursor_peak *peak = i < EPOCH_UNITS ? &cursor->epochs[i] : &cursor->all;
        buffer_free(&peak->order);
        buffer_free(&peak->text);
    }
    buffer_free(&cursor->lowest);
    buffer_free(&cursor->horizon);
    buffer_free(&cursor->value);
}
