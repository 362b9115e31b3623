#include "load/postgres_copy.h"

#include "db/postgres.h"
#include "load/copy_binary.h"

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

static bool send_bytes(PGconn *connection, struct buffer *text, struct error *error)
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

void postgres_explain(const struct plan *plan, const PGresult *result, bool in_update,
                      struct error *error)
{
    if (postgres_state_is(result, "23502"))
        target_explain_null(error);
    if (postgres_state_is(result, "23505"))
        target_explain_clash(plan, in_update, error);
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
    postgres_explain(plan, result, false, error);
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

struct copy {
    const struct plan *plan;
    bool is_binary;
    bool is_marked;
    struct buffer out, version;
};

static bool append_binary_cells(struct copy *copy, const struct winner *winner, struct error *error)
{
    for (size_t i = 0; i < copy->plan->width; i++) {
        const struct plan_column *column = &copy->plan->columns[i];
        if (!copy_binary_append(&copy->out, &winner->cells[i], &column->type)) {
            problem_fail(OUT_OF_RANGE,
                         slice_of(cell_text(&winner->cells[i], copy->plan->input->arena)),
                         &column->type, column->name, error);
            return input_fail_at(copy->plan->input, winner->place, error);
        }
    }
    return true;
}

static bool append_winner(struct copy *copy, const struct winner *winner, struct error *error)
{
    static const struct type mark_types[] = {{TYPE_BOOLEAN}, {TYPE_BLOB}, {TYPE_BLOB}};
    struct cell marks[COUNT_OF(mark_types)];
    size_t mark_count = copy->is_marked ? COUNT_OF(marks) : 0;
    if (copy->is_marked) {
        buffer_clear(&copy->version);
        plan_append_version(copy->plan, winner->cells, &copy->version);
        marks[0] = (struct cell){CELL_INTEGER, .integer = winner->deletes};
        marks[1] = (struct cell){CELL_BLOB, .bytes = winner->key};
        marks[2] = (struct cell){CELL_BLOB, .bytes = buffer_slice(&copy->version)};
    }
    if (!copy->is_binary) {
        append_cells(&copy->out, winner->cells, copy->plan->width, mark_count ? '\t' : '\n');
        append_cells(&copy->out, marks, mark_count, '\n');
        return true;
    }
    copy_binary_begin_row(&copy->out, copy->plan->width + mark_count);
    if (!append_binary_cells(copy, winner, error))
        return false;
    for (size_t i = 0; i < mark_count; i++)
        copy_binary_append(&copy->out, &marks[i], &mark_types[i]);
    return true;
}

bool postgres_copy_winners(struct target *target, const char *into, unsigned options,
                           int64_t *count, struct error *error)
{
    PGconn *connection = target->destination->database->postgres;
    struct copy copy = {target->plan, copy_binary_suits(target->plan), options & COPY_MARKED};
    struct winners *winners = NULL;
    if (!destination_execute(
            target->destination, error, "COPY %s FROM STDIN (FORMAT %s, FREEZE %s)", into,
            copy.is_binary ? "binary" : "text", options & COPY_FROZEN ? "on" : "off") ||
        !(winners = winners_start(target->stage, error)))
        return false;
    if (copy.is_binary)
        copy_binary_begin(&copy.out);
    bool ok = true;
    *count = 0;
    for (struct winner_batch batch; ok && winners_next(winners, &batch);) {
        for (size_t i = 0; ok && i < batch.count; i++)
            ok = append_winner(&copy, &batch.rows[i], error) &&
                 (copy.out.size < MESSAGE_SIZE || send_bytes(connection, &copy.out, error));
        *count += (int64_t)batch.count;
    }
    if (copy.is_binary)
        copy_binary_end(&copy.out);
    ok = winners_finish(winners, ok, &target->contest, error) &&
         send_bytes(connection, &copy.out, error);
    buffer_free(&copy.out);
    buffer_free(&copy.version);
    return ok && end_copy(target, true, error);
}

bool postgres_copy_partitions(struct target *target, struct error *error)
{
    PGconn *connection = target->destination->database->postgres;
    size_t width = target->plan->partition.count;
    struct buffer text = {0};
    bool ok = postgres_script(connection, "COPY idem_partitions FROM STDIN", error);
    for (size_t i = 0; ok && i < target->stage->partition_count; i++) {
        append_cells(&text, target->stage->partitions + i * width, width, '\n');
        ok = send_bytes(connection, &text, error);
    }
    buffer_free(&text);
    return ok && end_copy(target, false, error);
}
