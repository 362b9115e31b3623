#include "load/postgres_copy.h"

#include "db/postgres.h"

#include <stdlib.h>

enum { MESSAGE_SIZE = 1 << 16 };

static void append_text(struct buffer *out, struct slice text)
{
    static const char escapes[256] = {['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    char *at = must(buffer_reserve(out, 2 * text.size));
    for (size_t i = 0; i < text.size; i++) {
        char escape = escapes[(unsigned char)text.data[i]];
        if (escape)
            *at++ = '\\';
        *at++ = (char)(escape ? escape : text.data[i]);
    }
    out->size = (size_t)(at - out->data);
}

static void append_cells(struct buffer *out, const struct cell *cells, size_t count, char after)
{
    for (size_t i = 0; i < count; i++) {
        if (cells[i].kind == CELL_TEXT) {
            append_text(out, cells[i].bytes);
        } else if (cells[i].kind == CELL_NULL) {
            buffer_append(out, SLICE("\\N"));
        } else {
            if (cells[i].kind == CELL_BLOB)
                buffer_append_byte(out, '\\');
            cell_append(out, &cells[i]);
        }
        buffer_append_byte(out, (char)(i + 1 < count ? '\t' : after));
    }
}

static bool send_text(PGconn *connection, struct buffer *text, struct error *error)
{
    struct slice bytes = buffer_slice(text);
    bool sent = bytes.size == 0 || PQputCopyData(connection, bytes.data, (int)bytes.size) == 1;
    buffer_clear(text);
    return sent || postgres_check(connection, NULL, error);
}

/* The server says which row it refused only in words: "COPY orders, line 7, column ...". */
static int64_t refused_row(const PGresult *result)
{
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    const char *copy = context ? strstr(context, "COPY ") : NULL;
    const char *line = copy ? strstr(copy, ", line ") : NULL;
    return line ? strtoll(line + strlen(", line "), NULL, 10) : 0;
}

static void blame(const struct plan *plan, const struct winner *winner, const PGresult *result,
                  struct error *error)
{
    const char *constraint = PQresultErrorField(result, PG_DIAG_CONSTRAINT_NAME);
    size_t position = slice_starts_with(slice_of(constraint), KEEPS_VALUE)
                          ? strtoul(constraint + strlen(KEEPS_VALUE), NULL, 10)
                          : plan->width;
    if (position < plan->width)
        problem_fail(LOSES_DIGITS, winner->cells[position].bytes, &plan->columns[position].type,
                     plan->columns[position].name, error);
    if (postgres_state_is(result, UNIQUE_VIOLATION))
        target_explain_clash(plan, false, error);
    input_fail_at(plan->input, winner->place, error);
}

static void find_refused(struct target *target, const PGresult *result, struct error *error)
{
    struct error ignored;
    int64_t number = refused_row(result);
    struct winners *winners = winners_start(target->stage, &ignored);
    if (!winners)
        return;
    for (struct winner_batch batch; number > 0 && winners_next(winners, &batch);) {
        if (number <= (int64_t)batch.count)
            blame(target->plan, &batch.rows[number - 1], result, error);
        number -= (int64_t)batch.count;
    }
    winners_finish(winners, false, &target->contest, &ignored);
}

static bool end_copy(struct target *target, bool of_winners, struct error *error)
{
    PGconn *connection = target->destination->database->postgres;
    PQputCopyEnd(connection, NULL);
    PGresult *result = PQgetResult(connection);
    bool ok = postgres_check(connection, result, error);
    if (!ok && of_winners)
        find_refused(target, result, error);
    PQclear(result);
    PQclear(PQgetResult(connection));
    return ok;
}

static void append_marks(const struct plan *plan, const struct winner *winner,
                         struct buffer *version, struct buffer *out)
{
    buffer_clear(version);
    plan_append_version(plan, winner->cells, version);
    struct cell marks[] = {
        {CELL_INTEGER, .integer = winner->deletes},
        {CELL_BLOB, .bytes = winner->key},
        {CELL_BLOB, .bytes = buffer_slice(version)},
    };
    append_cells(out, marks, COUNT_OF(marks), '\n');
}

bool postgres_copy_winners(struct target *target, const char *command, bool marked, int64_t *count,
                           struct error *error)
{
    PGconn *connection = target->destination->database->postgres;
    struct winners *winners = NULL;
    if (!postgres_execute(connection, command, 0, NULL, error) ||
        !(winners = winners_start(target->stage, error)))
        return false;
    struct buffer text = {0};
    struct buffer version = {0};
    bool ok = true;
    *count = 0;
    for (struct winner_batch batch; ok && winners_next(winners, &batch);) {
        for (size_t i = 0; ok && i < batch.count; i++) {
            append_cells(&text, batch.rows[i].cells, target->plan->width, marked ? '\t' : '\n');
            if (marked)
                append_marks(target->plan, &batch.rows[i], &version, &text);
            ok = text.size < MESSAGE_SIZE || send_text(connection, &text, error);
        }
        *count += (int64_t)batch.count;
    }
    ok =
        winners_finish(winners, ok, &target->contest, error) && send_text(connection, &text, error);
    buffer_free(&text);
    buffer_free(&version);
    return ok && end_copy(target, true, error);
}

bool postgres_copy_partitions(struct target *target, const char *command, struct error *error)
{
    PGconn *connection = target->destination->database->postgres;
    size_t width = target->plan->partition.count;
    struct buffer text = {0};
    bool ok = postgres_execute(connection, command, 0, NULL, error);
    for (size_t i = 0; ok && i < target->stage->partition_count; i++) {
        append_cells(&text, target->stage->partitions + i * width, width, '\n');
        ok = send_text(connection, &text, error);
    }
    buffer_free(&text);
    return ok && end_copy(target, false, error);
}
