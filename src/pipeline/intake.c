#include "pipeline/intake.h"

#include "base/units.h"

#include <stdlib.h>

enum { BATCH = MIB, MOST_ARGUMENTS = 100 };

static void digest(void *argument)
{
    struct intake *intake = argument;
    struct rows rows = intake->content->rows;
    struct profile *profiles = intake->content->profiles;
    size_t width = intake->content->columns.count;
    size_t profiled = intake->content->is_file ? 0 : width;
    struct cell *cells = must(calloc(width + 1, sizeof *cells));
    bool ok = true;
    for (struct slice rest = buffer_slice(&intake->full); ok && rest.size;) {
        /* A byte before each row gives a size even to one without columns. */
        rest = slice_from(rest, 1);
        size_t size = cells_unpack(rest, cells, width);
        profiles_add(profiles, cells, profiled);
        struct packed_row row = packed_row_of(slice_make(rest.data, size));
        struct slice earlier;
        if (rows.twin && row_reader_next(&intake->twin, &earlier) &&
            slice_equal(earlier, row.bytes))
            ok = rows_add_shared(&rows, row.hash, &intake->failure);
        else
            ok = rows_add(&rows, row, &intake->failure);
        rest = slice_from(rest, size);
    }
    intake->content->rows = rows;
    intake->failed = !ok;
    free(cells);
}

void intake_begin(struct intake *intake, struct content *content)
{
    *intake = (struct intake){.content = content};
    if (content->rows.twin)
        intake->twin.rest = *content->rows.twin;
}

/* Makes the filled batch the worker's, once it is done with the last. */
static bool swap_batches(struct intake *intake)
{
    task_wait(&intake->worker);
    struct buffer spare = intake->full;
    intake->full = intake->filling;
    intake->filling = spare;
    buffer_clear(&intake->filling);
    return !intake->failed;
}

static bool add_piece(struct intake *intake, const struct cell *cells, size_t count)
{
    if (!intake->next_column)
        buffer_append_byte(&intake->filling, '\n');
    cells_append(&intake->filling, cells, count);
    intake->next_column += count;
    if (intake->next_column < intake->content->columns.count)
        return true;
    intake->next_column = 0;
    if (intake->filling.size < BATCH)
        return true;
    if (!swap_batches(intake))
        return false;
    task_start(&intake->worker, digest, intake);
    return true;
}

bool intake_add(struct intake *intake, const struct cell *cells)
{
    return add_piece(intake, cells, intake->content->columns.count);
}

/* Gets the position of its first column, and then the values. */
static void take_values(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct intake *intake = sqlite3_user_data(context);
    struct cell cells[MOST_ARGUMENTS];
    CHECK((size_t)sqlite3_value_int(values[0]) == intake->next_column);
    for (int i = 1; i < count; i++)
        cell_from_sqlite(&cells[i - 1], values[i]);
    if (!add_piece(intake, cells, (size_t)count - 1))
        sqlite3_result_error_code(context, SQLITE_ABORT);
}

static void give_nothing(sqlite3_context *context)
{
    sqlite3_result_null(context);
}

/* A function takes only so many arguments, so a wide row goes to several calls. */
static void append_calls(struct buffer *sql, struct name_list columns)
{
    size_t first = 0;
    do {
        size_t count = MINIMUM(columns.count - first, MOST_ARGUMENTS);
        buffer_format(sql, "%sidem_take(%zu%s", first ? ", " : "", first, count ? ", " : "");
        sql_name_list(sql, (struct name_list){count ? columns.items + first : NULL, count});
        buffer_append_byte(sql, ')');
        first += count;
    } while (first < columns.count);
}

/* SQLite hands rows to an aggregate function much faster than it returns them. */
bool intake_scan(struct intake *intake, struct database *database, struct error *error)
{
    bool is_aggregate = database->sqlite != NULL;
    if (is_aggregate &&
        sqlite3_create_function(database->sqlite, "idem_take", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                intake, NULL, take_values, give_nothing) != SQLITE_OK)
        return database_fail(database, error);
    struct buffer sql = {0};
    buffer_append_text(&sql, "SELECT ");
    (is_aggregate ? append_calls : sql_name_list)(&sql, intake->content->columns);
    buffer_format(&sql, " FROM %s", intake->content->relation.sql);
    struct query *query = query_start(database, buffer_text(&sql), NULL, error);
    buffer_free(&sql);
    if (!query)
        return false;
    const struct cell *row = query_next(query);
    while (row && !is_aggregate && intake_add(intake, row))
        row = query_next(query);
    return query_finish(query, error);
}

bool intake_finish(struct intake *intake, struct error *error)
{
    /* A scan that failed may have left part of a row. */
    if (swap_batches(intake) && !intake->next_column)
        digest(intake);
    buffer_free(&intake->filling);
    buffer_free(&intake->full);
    if (intake->failed)
        *error = intake->failure;
    return row_reader_finish(&intake->twin, error) && !intake->failed;
}
