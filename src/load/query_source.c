#include "load/query_source.h"

#include "load/progress.h"
#include "load/row_feed.h"
#include "load/text_file.h"
#include "load/type.h"

enum { FIRST_OWN_OID = 10000, ROWS_PER_UPDATE = 4096 };

struct query_source {
    struct input *input;
    struct database *database;
    struct cursor *cursor;
    const char **type_names; /* PostgreSQL's built-in ones, by number */
    struct query *query;
    size_t width;
    size_t positions[MOST_COLUMNS];
    enum field_kind text_kinds[MOST_COLUMNS];
    size_t cursor_column;
    int64_t money_scale;
    struct arena amounts; /* of the current row */
};

static bool prepare_session(struct query_source *source, struct error *error)
{
    source->type_names = arena_array(source->input->arena, FIRST_OWN_OID, sizeof(char *));
    if (!source->database->postgres)
        return true;
    /* Other styles of interval mean different things to different servers. */
    if (!database_execute(source->database,
                          "SET default_transaction_read_only = on; SET intervalstyle = postgres",
                          error) ||
        !database_integer(source->database, "SELECT scale(0::money::numeric)", NULL,
                          &source->money_scale, error))
        return false;
    struct query *query = query_start(source->database,
                                      "SELECT oid::int, format_type(oid, -1) FROM pg_type "
                                      "WHERE oid < 10000 AND typtype <> 'p'",
                                      NULL, error);
    if (!query)
        return false;
    for (const struct cell *row; (row = query_next(query));)
        source->type_names[row[0].integer] = arena_text(source->input->arena, row[1].bytes);
    return query_finish(query, error);
}

static const char *type_name(const struct query_source *source, size_t column)
{
    unsigned oid = query_column_oid(source->query, column);
    return oid < FIRST_OWN_OID ? source->type_names[oid] : NULL;
}

static bool find_cursor_column(struct query_source *source)
{
    struct arena *arena = source->input->arena;
    const char *folded = name_fold(slice_of(source->input->settings->cursor), arena);
    for (size_t i = 0; i < query_width(source->query); i++) {
        source->cursor_column = i;
        if (strcmp(name_fold(slice_of(query_column_name(source->query, i)), arena), folded) == 0)
            return true;
    }
    return false;
}

/* A comparison that lets through every row that the cursor wants, and can use an index, or NULL. */
static const char *choose_filter(const struct query_source *source, const char **bound)
{
    const struct cursor *cursor = source->cursor;
    const char *name = type_name(source, source->cursor_column);
    *bound = cursor->bound;
    if (source->database->postgres) {
        enum type_kind kind = name ? type_of_postgres(name).kind : TYPE_OTHER;
        return (cursor->kind == ORDER_NUMBER ? type_is_number : type_is_time)(kind) ? "$1" : NULL;
    }
    if (cursor->kind == ORDER_NUMBER)
        return "CAST($1 AS NUMERIC)";
    /* SQLite compares times as text, in which only the day is reliable, and only to within a zone.
     */
    struct instant lowest;
    CHECK(instant_parse(slice_of(cursor->bound), &lowest));
    *bound = arena_format(cursor->arena, "%.10s", instant_words(instant_add(lowest, -DAY)).text);
    return cursor->settings->notation.date_order == DATE_YEAR_FIRST ? "$1" : NULL;
}

static bool start_query(struct query_source *source, struct error *error)
{
    struct arena *arena = source->input->arena;
    const char *sql = source->input->settings->query;
    const char *bound = NULL;
    if (source->cursor && source->cursor->bound) {
        struct slice inner = slice_trim(slice_of(sql));
        while (slice_ends_with(inner, ";"))
            inner = slice_trim(slice_first(inner, inner.size - 1));
        char *outer = arena_format(arena, "SELECT * FROM (\n%.*s\n) AS source", SLICE_ARGS(inner));
        struct error ignored;
        /* A query that cannot be nested is read whole, and filtered here. */
        source->query =
            query_start(source->database, arena_format(arena, "%s LIMIT 0", outer), NULL, &ignored);
        const char *filter =
            source->query && find_cursor_column(source) ? choose_filter(source, &bound) : NULL;
        if (filter) {
            char *column =
                sql_quoted(arena, query_column_name(source->query, source->cursor_column));
            sql = arena_format(arena, "%s WHERE %s >= %s OR %s IS NULL", outer, column, filter,
                               column);
            /* Numbers and empty text sort below every time, and must be seen to be refused. */
            if (source->database->sqlite && source->cursor->kind == ORDER_INSTANT)
                sql = arena_format(arena, "%s OR %s < '0001-'", sql, column);
        } else {
            bound = NULL;
        }
        if (source->query)
            query_finish(source->query, &ignored);
    }
    source->query = query_start(source->database, sql, (const char *[]){bound, NULL}, error);
    if (source->query)
        return true;
    struct error cause = *error;
    return error_set(error, "--query: %s; check the query against %s", cause.message,
                     source->database->label);
}

static bool take_columns(struct query_source *source, struct error *error)
{
    struct input *input = source->input;
    source->width = query_width(source->query);
    if (source->width == 0 || source->width > MOST_COLUMNS)
        return error_set(error, "--query must be a SELECT that gives from 1 to %d columns",
                         MOST_COLUMNS);
    struct field *names = arena_array(input->arena, source->width, sizeof *names);
    for (size_t i = 0; i < source->width; i++)
        names[i].bytes = slice_of(query_column_name(source->query, i));
    if (!input_header(input, names, source->width, source->positions, error))
        return false;
    for (size_t i = 0; i < source->width; i++) {
        const char *type = type_name(source, i);
        input->columns[source->positions[i]].source_type = type;
        source->text_kinds[i] = slice_is(slice_of(type), "boolean") ? FIELD_BOOLEAN
                                : slice_is(slice_of(type), "money") ? FIELD_NUMBER
                                                                    : FIELD_TEXT;
    }
    return !source->cursor || find_cursor_column(source) ||
           input_fail_to_find(input, "--cursor", input->settings->cursor, error);
}

/* Every locale prints all the decimals of money, and a minus or brackets: "-1.234,50 €". */
static struct slice amount_of(struct query_source *source, struct slice text)
{
    char *start = arena_array(&source->amounts, text.size + sizeof "-.", 1);
    char *at = start;
    if (slice_find(text, '-') < text.size || slice_find(text, '(') < text.size)
        *at++ = '-';
    int64_t digits = 0;
    for (size_t i = 0; i < text.size; i++)
        digits += ascii_is_digit(text.data[i]);
    for (size_t i = 0; i < text.size; i++) {
        if (!ascii_is_digit(text.data[i]))
            continue;
        if (digits-- == source->money_scale)
            *at++ = '.';
        *at++ = text.data[i];
    }
    return slice_make(start, (size_t)(at - start));
}

static struct field field_of(struct query_source *source, const struct cell *cell,
                             enum field_kind text_kind)
{
    switch (cell->kind) {
    case CELL_INTEGER:
        return (struct field){FIELD_INTEGER, slice_make(&cell->integer, sizeof cell->integer)};
    case CELL_REAL:
        return (struct field){FIELD_REAL, slice_make(&cell->real, sizeof cell->real)};
    case CELL_DECIMAL:
        return (struct field){FIELD_NUMBER, cell->bytes};
    case CELL_BLOB:
        return (struct field){FIELD_BLOB, cell->bytes};
    case CELL_TEXT:
        if (text_kind == FIELD_BOOLEAN)
            return (struct field){text_kind,
                                  slice_of(slice_is(cell->bytes, "t") ? "true" : "false")};
        return (struct field){text_kind, text_kind == FIELD_NUMBER ? amount_of(source, cell->bytes)
                                                                   : cell->bytes};
    case CELL_NULL:
        break;
    }
    return (struct field){0};
}

static bool read_rows(struct query_source *source, struct row_feed *feed, struct error *error)
{
    struct input *input = source->input;
    int64_t line = 1;
    for (const struct cell *row; (row = row_feed_next(feed)); line++) {
        bool wanted = true;
        if (source->cursor &&
            !cursor_admit(source->cursor, &row[source->cursor_column], &wanted, error))
            return input_fail_at(input, (row_place)line, error);
        if (!wanted)
            continue;
        size_t size = 0;
        if (source->amounts.used)
            arena_reset(&source->amounts);
        for (size_t i = 0; i < source->width; i++) {
            input->row[source->positions[i]] = field_of(source, &row[i], source->text_kinds[i]);
            size += input->row[source->positions[i]].bytes.size;
        }
        if (size > LONGEST_RECORD)
            return error_set(error, "row %lld of the query is over %s", (long long)line,
                             size_words(LONGEST_RECORD).text);
        if (!input_deliver(input, line, error))
            return false;
        if (line % ROWS_PER_UPDATE == 0)
            progress_update(input->progress, 0, input->rows);
    }
    return true;
}

bool query_source_read(struct input *input, struct database *database, struct cursor *cursor,
                       struct error *error)
{
    struct query_source *source = ARENA_NEW(input->arena, struct query_source);
    source->input = input;
    source->database = database;
    source->cursor = cursor;
    input_begin_source(input, NULL);
    progress_step(input->progress, "reading", 0);
    if (!prepare_session(source, error) || !start_query(source, error))
        return false;
    bool ok = take_columns(source, error);
    if (ok) {
        struct row_feed *feed = row_feed_new(source->query);
        ok = read_rows(source, feed, error);
        row_feed_free(feed);
    }
    arena_free(&source->amounts);
    struct error failure;
    if (!query_finish(source->query, &failure) && ok)
        return error_set(error, "--query: %s", failure.message);
    return ok;
}
