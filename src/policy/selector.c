#include "policy/selector.h"

#include "base/escape.h"
#include "policy/multipart.h"
#include "json/pointer.h"
#include "json/read.h"
#include "json/write.h"

bool selector_parse(struct slice text, struct selector *selector, struct arena *arena,
                    struct error *error)
{
    static const char *const kinds[] = {[SELECT_HEADER] = "header",
                                        [SELECT_QUERY] = "query",
                                        [SELECT_FORM] = "form",
                                        [SELECT_JSON] = "json"};
    struct slice name = text, kind = slice_cut(&name, ':');
    *selector = (struct selector){.text = arena_copy(arena, text), .name = arena_copy(arena, name)};
    for (size_t i = SELECT_HEADER; i < COUNT_OF(kinds); i++)
        if (slice_is(kind, kinds[i]))
            selector->kind = (enum selector_kind)i;
    if (!selector->kind || !name.size)
        return error_set(error,
                         "\"%.*s\" is not header:NAME, query:NAME, form:NAME or json:/pointer",
                         SLICE_ARGS(text));
    if (selector->kind == SELECT_JSON && !json_pointer_is_valid(name))
        return error_set(error, "\"%.*s\" needs a JSON Pointer, as in json:/order/id",
                         SLICE_ARGS(text));
    return selector->kind != SELECT_HEADER || http_is_token(name) ||
           error_set(error, "\"%.*s\" is not the name of a header", SLICE_ARGS(name));
}

const struct json *subject_json(struct subject *subject)
{
    if (!subject->parsed) {
        struct json_reader reader = {
            .rest = slice_without_bom(subject->request->body),
            .most_values = SELECTOR_MOST_JSON_VALUES,
        };
        subject->json = json_read_rest(&reader, subject->scratch);
        subject->too_large = reader.too_large;
        subject->parsed = true;
    }
    return subject->json;
}

/* Counts one more match, and keeps the first. */
static void add_match(enum selection *selection, struct slice *value, struct slice match)
{
    if (*selection == SELECTED_NOTHING)
        *value = match;
    *selection = *selection == SELECTED_NOTHING ? SELECTED_ONE : SELECTED_SEVERAL;
}

static struct slice form_decode(struct slice text, struct arena *scratch)
{
    if (slice_find(text, '%') == text.size && slice_find(text, '+') == text.size)
        return text;
    struct buffer decoded = {0};
    unescape_url(&decoded, text, true);
    return arena_take(scratch, &decoded);
}

static enum selection pick_pair(struct slice pairs, struct slice name, struct arena *scratch,
                                struct slice *value)
{
    enum selection selection = SELECTED_NOTHING;
    for (struct http_header pair; http_query_next(&pairs, &pair);)
        if (slice_equal(form_decode(pair.name, scratch), name))
            add_match(&selection, value, pair.value);
    *value = form_decode(*value, scratch);
    return selection;
}

static enum selection pick_form(struct subject *subject, struct slice name, struct slice *value)
{
    struct multipart multipart;
    if (!multipart_begin(&multipart, subject->request, subject->scratch))
        return pick_pair(subject->request->body, name, subject->scratch, value);
    enum selection selection = SELECTED_NOTHING;
    for (struct slice part, content; multipart_next(&multipart, &part);)
        if (multipart_field(part, name, &content))
            add_match(&selection, value, content);
    return selection;
}

static enum selection pick_json(struct subject *subject, struct slice pointer, struct slice *value)
{
    const struct json *found = json_find(subject_json(subject), pointer);
    if (!found || found->type == JSON_NULL)
        return subject->too_large ? SELECTED_UNREADABLE : SELECTED_NOTHING;
    *value = found->text;
    if (found->type == JSON_ARRAY || found->type == JSON_OBJECT) {
        struct buffer text = {0};
        json_write_sorted(&text, found);
        *value = arena_take(subject->scratch, &text);
    }
    return SELECTED_ONE;
}

static enum selection pick_header(const struct http_message *request, struct slice name,
                                  struct slice *value)
{
    enum selection selection = SELECTED_NOTHING;
    for (size_t i = 0; i < request->header_count; i++)
        if (request->headers[i].name.size == name.size &&
            slice_equal_fold(request->headers[i].name, name))
            add_match(&selection, value, request->headers[i].value);
    return selection;
}

enum selection selector_pick(const struct selector *selector, struct subject *subject,
                             struct slice *value)
{
    *value = SLICE("");
    if (selector_needs_body(selector)) {
        struct slice encoding = http_header(subject->request, "Content-Encoding");
        if (encoding.size && !slice_is_fold(encoding, "identity"))
            return SELECTED_UNREADABLE;
    }
    switch (selector->kind) {
    case SELECT_HEADER:
        return pick_header(subject->request, selector->name, value);
    case SELECT_QUERY:
        return pick_pair(http_query(subject->request), selector->name, subject->scratch, value);
    case SELECT_FORM:
        return pick_form(subject, selector->name, value);
    case SELECT_JSON:
        return pick_json(subject, selector->name, value);
    default:
        return SELECTED_NOTHING;
    }
}
