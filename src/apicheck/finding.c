#include "apicheck/finding.h"

#include "apicheck/name.h"
#include "apicheck/text.h"
#include "base/escape.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"inconclusive", "safe", "idempotent", "keyed", "unsafe"};
    return names[verdict];
}

void finding_note(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note = arena_vformat(finding->arena, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < finding->note_count; i++)
        if (strcmp(finding->notes[i], note) == 0)
            return;
    *ARENA_PUSH(finding->arena, finding->notes, finding->note_count) = note;
}

static void write_header(struct buffer *out, struct http_header header, bool is_plain,
                         struct arena *arena)
{
    buffer_append_text(out, " -H ");
    if (is_plain) {
        escape_shell(out, slice_of(arena_format(arena, "%.*s: %.*s", SLICE_ARGS(header.name),
                                                SLICE_ARGS(header.value))));
        return;
    }
    escape_shell(out, slice_of(arena_format(arena, "%.*s: ", SLICE_ARGS(header.name))));
    buffer_append_text(out, "\"$");
    for (size_t i = 0; i < header.name.size; i++) {
        char c = ascii_lower(header.name.data[i]);
        bool is_letter = c >= 'a' && c <= 'z';
        buffer_append_byte(out, (char)(is_letter                ? c - 'a' + 'A'
                                       : i && ascii_is_digit(c) ? c
                                                                : '_'));
    }
    buffer_append_byte(out, '"');
}

static void write_parts(struct buffer *out, const struct json *fields, struct arena *arena)
{
    struct http_message form = {0};
    body_attach(&form, &(struct example){.kind = BODY_FORM}, fields, arena);
    struct buffer part = {0};
    while (form.body.size) {
        buffer_clear(&part);
        unescape_url(&part, slice_cut(&form.body, '&'), false);
        buffer_append_text(out, " --form-string ");
        escape_shell(out, buffer_slice(&part));
    }
    buffer_free(&part);
}

static void write_body(struct buffer *out, const struct draft *draft,
                       const struct http_message *request, const struct json *fields,
                       struct arena *arena)
{
    struct http_message shown = {.body = request->body};
    if (draft->endpoint->operation->recorded && !fields) {
        /* There is no telling what in it is secret. */
        buffer_append_text(out, " --data-binary @recorded-body");
        return;
    }
    if (draft->endpoint->operation->recorded)
        body_attach(&shown, draft->example, secrets_mask(fields, arena), arena);
    buffer_append_text(out, " --data-raw ");
    escape_shell(out, shown.body);
}

const char *finding_curl(const struct checker *checker, const struct draft *draft,
                         const struct http_message *request, const struct json *fields,
                         struct arena *arena)
{
    struct buffer out = {0};
    buffer_append_text(&out, "curl ");
    if (slice_is(request->method, "HEAD")) {
        buffer_append_text(&out, "-I ");
    } else if (!slice_is(request->method, "GET")) {
        buffer_append_text(&out, "-X ");
        escape_shell(&out, request->method);
        buffer_append_byte(&out, ' ');
    }
    escape_shell(&out, slice_of(arena_format(arena, "%s%s", checker->target.origin,
                                             secrets_mask_target(request->target, arena))));
    bool has_parts = fields && draft->example->kind == BODY_MULTIPART;
    for (size_t i = 0; i < request->header_count; i++) {
        struct http_header header = request->headers[i];
        if (!name_is_one_of(header.name,
                            has_parts ? "accept referer contenttype" : "accept referer"))
            write_header(&out, header,
                         secrets_header_is_plain(header.name) ||
                             slice_is_fold(header.name, draft->endpoint->key_header),
                         arena);
    }
    if (has_parts)
        write_parts(&out, fields, arena);
    else if (request->body.size)
        write_body(&out, draft, request, fields, arena);
    return arena_take(arena, &out).data;
}

static const char *route_for(const struct endpoint *endpoint, bool is_race, struct arena *arena)
{
    const char *path = text_replace(slice_of(endpoint->shape), SLICE("{}"), SLICE("{id}"), arena);
    const char *match =
        arena_format(arena, "%s %s", endpoint->operation->method, *path ? path : "/");
    struct buffer out = {0};
    buffer_append_text(&out, "routes:\n  - match: ");
    (strpbrk(match, ":#'\"&!|>%") ? escape_json : buffer_append)(&out, slice_of(match));
    /* Only simultaneous copies do harm, and those can be absorbed with no help from clients. */
    if (!is_race && !slice_is_fold(SLICE("Idempotency-Key"), endpoint->key_header))
        buffer_format(&out, "\n    client_key: header:%s", endpoint->key_header);
    buffer_format(&out, "\n    %s\n", is_race ? "key: request" : "require_key: true");
    return arena_take(arena, &out).data;
}

void finding_report_trials(const struct finding *finding, struct report_entry *entry)
{
    if (!finding->row_count)
        return;
    static const char *const headings[] = {"trial", "body", "key", "result", "detail"};
    static const char *const results[] = {"held", "note", "not shown", "broken"};
    struct report_block *table =
        report_table(entry, "trials", "Trials", headings, COUNT_OF(headings));
    for (size_t i = 0; i < finding->row_count; i++) {
        const struct trial_row *row = &finding->rows[i];
        report_row(table, (const char *[]){row->name, row->example, row->keyed ? "yes" : "no",
                                           results[row->result], row->detail});
        if (row->result == RESULT_BROKEN)
            report_mark(table, 3);
    }
}

void finding_report(const struct finding *finding, const struct endpoint *endpoint,
                    struct report_entry *entry)
{
    const struct reason *reason = &finding->reason;
    for (size_t i = 0; i < finding->note_count; i++)
        report_note(entry, "%s", finding->notes[i]);
    if (finding->verdict == VERDICT_UNSAFE) {
        if (reason->difference)
            report_diff(entry, "difference", "What changed", slice_of(reason->difference));
        report_code(entry, "reproduce", "To reproduce it", slice_of(reason->commands));
        if (!endpoint->is_read)
            report_code(entry, "route", "To fix it, in the file for idem proxy --config",
                        slice_of(route_for(endpoint, reason->is_race, finding->arena)));
    }
}
