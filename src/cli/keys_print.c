#include "cli/keys_print.h"

#include "base/clock.h"
#include "base/escape.h"
#include "cli/keys_query.h"
#include "gateway/replay.h"
#include "run/transcript.h"
#include "json/write.h"

#include <stdio.h>
#include <unistd.h>

enum { BODY_SHOWN = 2000, LARGEST_INFLATED = 256 * MIB };

/* Also frees the text. */
static void print(struct buffer *text)
{
    fwrite(buffer_text(text), 1, text->size, stdout);
    buffer_free(text);
}

static struct slice copy_words(struct words words, struct arena *arena)
{
    return arena_copy(arena, slice_of(words.text));
}

struct words keys_state(const struct record *record)
{
    struct words words;
    stpcpy(stpcpy(words.text, record_state_name(record->state)), record->suspect ? ",suspect" : "");
    return words;
}

static bool has_result(const struct record *record)
{
    return record->state == RECORD_DONE || record->result.status || record->result_size;
}

/* FOREVER for never. */
static int64_t expiry_of(const struct record *record)
{
    struct buffer head = {0};
    struct row row;
    record_to_row(record, &head, &row);
    buffer_free(&head);
    return MINIMUM(record->written_at + row.keep, FOREVER);
}

bool keys_is_request(const struct record *record)
{
    struct slice target = record->terms.label;
    struct slice method = slice_cut(&target, ' ');
    for (size_t i = 0; i < method.size; i++)
        if (ascii_lower(method.data[i]) == method.data[i])
            return false;
    return method.size && slice_starts_with(target, "/");
}

/* A result, taken apart */

struct parts {
    struct http_message message; /* of other results than responses, only the body */
    struct slice errors;         /* a command's stderr */
};

static void add_piece(void *context, int stream, struct slice bytes)
{
    struct buffer *streams = context;
    buffer_append(&streams[stream == STDERR_FILENO], bytes);
}

static bool unpack_output(struct slice packed, struct parts *parts, struct arena *arena)
{
    struct buffer streams[2] = {0};
    struct error ignored;
    uint64_t left_out = 0;
    bool unpacked = transcript_play(packed, add_piece, streams, &left_out, &ignored);
    parts->message.body = arena_take(arena, &streams[0]);
    parts->errors = arena_take(arena, &streams[1]);
    return unpacked;
}

/* A result that cannot be taken apart is given as it is stored. */
static struct parts parts_of(const struct result *result, struct arena *arena)
{
    struct parts parts = {0};
    struct http_message plain_request = {0};
    if (result->form == RECORD_OUTPUT && unpack_output(result->bytes, &parts, arena))
        return parts;
    if (result->form == RECORD_HTTP &&
        replay_unpack(result, &plain_request, LARGEST_INFLATED, &parts.message, arena)) {
        http_header_remove(&parts.message, "Idempotent-Replayed");
        return parts;
    }
    return (struct parts){.message.body = result->bytes};
}

static struct slice header_line(const struct parts *parts, size_t number, struct arena *arena)
{
    const struct http_header *header = &parts->message.headers[number];
    return slice_of(
        arena_format(arena, "%.*s: %.*s", SLICE_ARGS(header->name), SLICE_ARGS(header->value)));
}

static bool is_utf8(struct slice text)
{
    size_t length = 0;
    while (text.size && (length = utf8_length(text)))
        text = slice_from(text, length);
    return !text.size;
}

static void append_lines(struct buffer *out, struct slice text, const char *indent)
{
    while (text.size) {
        struct slice line = slice_cut(&text, '\n');
        line.size -= slice_ends_with(line, "\r");
        buffer_append_text(out, indent);
        escape_terminal(out, line);
        buffer_append_byte(out, '\n');
    }
}

void keys_print_body(const struct record *record, struct arena *arena)
{
    struct slice body = parts_of(&record->result, arena).message.body;
    struct buffer out = {0};
    if (isatty(STDOUT_FILENO))
        append_lines(&out, body, "");
    else
        buffer_append(&out, body);
    print(&out);
}

/* JSON */

static void set(struct json *object, const char *name, enum json_type type, struct slice text,
                struct arena *arena)
{
    json_set(object, slice_of(name), json_make(arena, type, type == JSON_NULL ? SLICE("") : text));
}

void keys_set_integer(struct json *object, const char *name, int64_t value, struct arena *arena)
{
    json_set(object, slice_of(name), json_make_integer(arena, value));
}

void keys_set_time(struct json *object, const char *name, int64_t time, struct arena *arena)
{
    set(object, name, time < FOREVER ? JSON_STRING : JSON_NULL,
        copy_words(clock_words(time), arena), arena);
}

static void set_text(struct json *object, const char *name, struct slice text, struct arena *arena)
{
    set(object, name, is_utf8(text) ? JSON_STRING : JSON_NULL, text, arena);
}

struct json *keys_describe(const struct record *record, struct arena *arena)
{
    const struct terms *terms = &record->terms;
    struct json *object = json_make(arena, JSON_OBJECT, SLICE(""));
    set(object, "id", JSON_STRING, copy_words(query_id(record), arena), arena);
    set(object, "namespace", JSON_STRING, terms->space, arena);
    set(object, "key", JSON_STRING, terms->key, arena);
    set(object, "state", JSON_STRING, slice_of(record_state_name(record->state)), arena);
    set(object, "suspect", JSON_BOOLEAN, slice_of(record->suspect ? "true" : "false"), arena);
    keys_set_integer(object, "attempt", record->attempt, arena);
    set(object, "cause", record->cause.size ? JSON_STRING : JSON_NULL, record->cause, arena);
    set(object, "label", JSON_STRING, terms->label, arena);
    if (keys_is_request(record)) {
        struct slice path = terms->label;
        set(object, "method", JSON_STRING, slice_cut(&path, ' '), arena);
        set(object, "path", JSON_STRING, path, arena);
    }
    struct json *notes = json_make(arena, JSON_OBJECT, SLICE(""));
    for (struct slice lines = terms->notes; lines.size;) {
        struct slice value = slice_cut(&lines, '\n');
        struct slice name = slice_cut(&value, '=');
        json_set(notes, name, json_make(arena, JSON_STRING, value));
    }
    json_set(object, SLICE("notes"), notes);
    keys_set_time(object, "claimed_at", record->claimed_at, arena);
    keys_set_time(object, "deadline_at", record->claimed_at + terms->deadline, arena);
    keys_set_time(object, "written_at", record->written_at, arena);
    keys_set_time(object, "expires_at", expiry_of(record), arena);
    if (has_result(record))
        keys_set_integer(object, "status", record->result.status, arena);
    else
        set(object, "status", JSON_NULL, SLICE(""), arena);
    keys_set_integer(object, "stored_bytes", (int64_t)record->result_size, arena);
    return object;
}

static void describe_result(struct json *object, const struct result *result, struct arena *arena)
{
    struct parts parts = parts_of(result, arena);
    if (result->form == RECORD_HTTP) {
        struct json *headers = json_make(arena, JSON_ARRAY, SLICE(""));
        for (size_t i = 0; i < parts.message.header_count; i++)
            json_append(headers, json_make(arena, JSON_STRING, header_line(&parts, i, arena)));
        json_set(object, SLICE("headers"), headers);
    }
    if (result->form != RECORD_DROPPED)
        set_text(object, "body", parts.message.body, arena);
    if (result->form == RECORD_OUTPUT)
        set_text(object, "stderr", parts.errors, arena);
}

void keys_print_json(const struct json *value)
{
    struct buffer out = {0};
    json_write_pretty(&out, value);
    buffer_append_byte(&out, '\n');
    print(&out);
}

/* One record, for people */

static void append_field(struct buffer *out, const char *name, struct slice value)
{
    if (!value.size)
        return;
    buffer_format(out, "%-11s", name);
    escape_terminal(out, value);
    buffer_append_byte(out, '\n');
}

static void append_excerpt(struct buffer *out, const char *name, struct slice text)
{
    if (!text.size)
        return;
    buffer_format(out, "%-11s%s", name, size_words((int64_t)text.size).text);
    if (!is_utf8(text)) {
        buffer_append_text(out, ", not text\n");
        return;
    }
    buffer_append_text(out, text.size > BODY_SHOWN ? ", of which this is the start\n" : "\n");
    append_lines(out, slice_first(text, BODY_SHOWN), "  ");
}

static void append_result(struct buffer *out, const struct record *record, struct arena *arena)
{
    struct parts parts = parts_of(&record->result, arena);
    buffer_format(out, "%-11s%lld%s\n", "status", (long long)record->result.status,
                  record->state == RECORD_DONE ? "" : " (kept as evidence, never replayed)");
    for (size_t i = 0; i < parts.message.header_count; i++)
        append_field(out, "header", header_line(&parts, i, arena));
    if (record->result.form == RECORD_DROPPED)
        append_field(out, "body", SLICE("too large to keep"));
    append_excerpt(out, record->result.form == RECORD_OUTPUT ? "stdout" : "body",
                   parts.message.body);
    append_excerpt(out, "stderr", parts.errors);
}

static void append_record(struct buffer *out, const struct record *record, struct arena *arena)
{
    const struct terms *terms = &record->terms;
    append_field(out, "key", terms->key);
    append_field(out, "namespace", terms->space);
    append_field(out, "id", slice_of(query_id(record).text));
    append_field(out, "state", slice_of(keys_state(record).text));
    append_field(out, "cause", record->cause);
    append_field(out, keys_is_request(record) ? "request" : "work", terms->label);
    for (struct slice lines = terms->notes; lines.size;)
        append_field(out, "note", slice_cut(&lines, '\n'));
    buffer_format(out, "%-11s%lld\n", "attempt", (long long)record->attempt);
    append_field(out, "claimed", slice_of(clock_words(record->claimed_at).text));
    if (record->state != RECORD_DONE && terms->deadline)
        append_field(out, "deadline",
                     slice_of(clock_words(record->claimed_at + terms->deadline).text));
    append_field(out, "written", slice_of(clock_words(record->written_at).text));
    int64_t expiry = expiry_of(record);
    append_field(out, "expires", slice_of(expiry < FOREVER ? clock_words(expiry).text : "never"));
    if (has_result(record))
        append_result(out, record, arena);
}

void keys_print_record(const struct record *record, bool json, struct arena *arena)
{
    if (json) {
        struct json *object = keys_describe(record, arena);
        if (has_result(record))
            describe_result(object, &record->result, arena);
        keys_print_json(object);
        return;
    }
    struct buffer out = {0};
    append_record(&out, record, arena);
    print(&out);
}
