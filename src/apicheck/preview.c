#include "apicheck/preview.h"

#include "apicheck/finding.h"
#include "apicheck/text.h"
#include "apicheck/view.h"

static void write_references(struct buffer *out, const struct plan *plan,
                             const struct endpoint *endpoint, const struct json *parent)
{
    JSON_EACH(field, parent)
    {
        struct json named = plan_field(plan, endpoint, parent, field, plan->arena);
        const struct endpoint *creator =
            field->text.size ? plan_creator_of_field(plan, &named) : NULL;
        if (creator)
            buffer_format(out, "%s, for the field %.*s\n", creator->title, SLICE_ARGS(named.name));
        write_references(out, plan, endpoint, field);
    }
}

static const char *needs_of(const struct plan *plan, const struct endpoint *endpoint,
                            struct arena *arena)
{
    struct buffer out = {0};
    for (size_t i = 0; i < endpoint->depth; i++)
        if (endpoint->segments[i].source == SOURCE_CREATED)
            buffer_format(&out, "%s, for {%.*s}\n", endpoint->segments[i].creator->title,
                          SLICE_ARGS(endpoint->segments[i].name));
    if (!endpoint->operation->recorded)
        write_references(&out, plan, endpoint, endpoint->operation->examples->fields);
    return arena_take(arena, &out).data;
}

static const char *views_of(const struct checker *checker, const struct draft *draft,
                            struct arena *arena)
{
    struct views views = views_choose(checker, draft, NULL, arena);
    struct buffer out = {0};
    for (size_t i = 0; i < views.count; i++)
        buffer_format(&out, "%s\n", views.items[i].label);
    return arena_take(arena, &out).data;
}

bool preview_operation(struct checker *checker, const struct endpoint *endpoint,
                       struct report_entry *entry)
{
    const struct operation *operation = endpoint->operation;
    struct arena *arena = &checker->arena;
    struct draft draft;
    struct error error;
    /* Only creating can fail, and a dry run creates nothing. */
    CHECK(draft_prepare(&draft, checker, endpoint, operation->examples, arena, &error));
    if (endpoint->obstacle) {
        report_judge(entry, REPORT_UNTESTED, "blocked", "%s", endpoint->obstacle);
    } else if (endpoint->is_read) {
        report_judge(entry, REPORT_PASS, "planned", "read it, and compare the state");
    } else {
        report_judge(entry, REPORT_PASS, "planned", "repeat and race %zu %s, and try %s if need be",
                     operation->example_count,
                     operation->example_count == 1 ? "request" : "requests", endpoint->key_header);
    }
    struct variation variation = {.mark = {SPEC_MARK}};
    draft.mark = variation.mark;
    struct json *fields = draft_fields(&draft, variation, arena);
    struct http_message request = draft_request(&draft, checker, fields, arena);
    report_code(entry, "request", "Request",
                slice_of(finding_curl(checker, &draft, &request, fields, arena)));
    const char *needs = needs_of(&checker->plan, endpoint, arena);
    if (*needs)
        report_code(entry, "creates", "Creates first", slice_of(needs));
    const char *views = views_of(checker, &draft, arena);
    if (*views)
        report_code(entry, "views", "Reads", slice_of(views));
    return !endpoint->obstacle;
}
