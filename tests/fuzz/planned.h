/* What the fuzzers of OpenAPI, HAR and curl files ask of every input that is accepted. */
#pragma once

#include "apicheck/view.h"

static inline void check_request(const struct http_message *request)
{
    CHECK(http_is_token(request->method) && slice_starts_with(request->target, "/"));
    for (size_t i = 0; i < request->target.size; i++)
        CHECK((unsigned char)request->target.data[i] > ' ');
    for (size_t i = 0; i < request->header_count; i++)
        CHECK(http_is_token(request->headers[i].name) &&
              http_is_header_value(request->headers[i].value));
    CHECK(!http_header_find(request, "Host"));
}

/* The target has no client, so this is a dry run. */
static inline void check_plan_of(const struct spec *spec)
{
    struct check_settings settings = {0};
    struct checker checker = {.settings = &settings, .report = report_new(spec->arena, "", "", "")};
    struct error error;
    CHECK(plan_operations(&checker.plan, spec, &settings, checker.report, SLICE(""), &error));
    for (size_t i = 0; i < checker.plan.count; i++) {
        const struct endpoint *endpoint = &checker.plan.endpoints[i];
        struct draft draft;
        CHECK(draft_prepare(&draft, &checker, endpoint, endpoint->operation->examples, spec->arena,
                            &error));
        struct variation variation = {draft.mark, FRESH_IDS, .nudged = true};
        struct json *fields = draft_fields(&draft, variation, spec->arena);
        struct http_message request = draft_request(&draft, &checker, fields, spec->arena);
        check_request(&request);
        views_choose(&checker, &draft, NULL, spec->arena);
    }
    plan_close(&checker.plan);
}
