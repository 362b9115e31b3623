/* The part of a route that says what became of the work: statuses, expect and probe. */
#include "policy/builder.h"
#include "policy/probe.h"

/* Reads `json`, and the list of values under `key`. */
static bool read_expectation(const struct document *document, const struct json *mapping,
                             const char *key, struct expectation *expectation)
{
    const struct json *pointer = document_get(mapping, "json"),
                      *values = document_get(mapping, key);
    if (!pointer)
        return document_fail(document, mapping, "needs json, as in json: /status");
    if (!document_text(document, pointer, &expectation->pointer) ||
        !document_check_pointer(document, pointer, expectation->pointer))
        return false;
    if (values && values->type != JSON_ARRAY) {
        struct slice text;
        if (!document_text(document, values, &text))
            return false;
        struct json *list = json_make(document->arena, JSON_ARRAY, SLICE(""));
        json_append(list, json_copy(document->arena, values));
        values = list;
    }
    expectation->one_of = values;
    return true;
}

static bool read_expect(const struct document *document, const struct json *mapping,
                        struct route *route)
{
    if (!mapping)
        return true;
    struct expectation *expect = ARENA_NEW(document->arena, struct expectation);
    route->expect = expect;
    return document_check_keys(document, mapping, NULL, "json one-of") &&
           read_expectation(document, mapping, "one-of", expect) &&
           (json_first(expect->one_of) ||
            document_fail(document, mapping, "needs one_of, as in one_of: [succeeded, failed]"));
}

static bool overlaps(struct slice pointer, const char *other)
{
    size_t shared = MINIMUM(pointer.size, strlen(other));
    struct slice longer = pointer.size > shared ? pointer : slice_of(other);
    return memcmp(pointer.data, other, shared) == 0 &&
           (longer.size == shared || longer.data[shared] == '/');
}

/* A probe is filled in from the retry. A value that may differ from the first attempt's would ask
 * about other work, and a "no" would then repeat this work. */
static bool is_same_on_retry(const struct route *route, const struct selector *selector)
{
    if (!selector->kind)
        return true;
    if (route->source == KEY_FROM_CONTENT || route->source == KEY_FROM_WEBHOOK)
        return slice_equal(selector->text, route->key.text);
    for (size_t i = 0; selector->kind == SELECT_JSON && i < route->ignore_fields.count; i++)
        if (overlaps(selector->name, route->ignore_fields.items[i]))
            return false;
    return selector->kind != SELECT_HEADER;
}

static bool read_probe_target(const struct document *document, const struct json *get,
                              const struct route *route, struct probe *probe)
{
    struct slice target;
    if (!document_text(document, get, &target))
        return false;
    if (!probe_parse_target(probe, target, document->arena, document->error))
        return document_blame(document, get);
    if (!probe->pieces[0].key && !probe->pieces[0].selector.kind)
        return document_fail(document, get, "must name the work, with {key} or {json:/pointer}");
    for (size_t i = 0; i < probe->piece_count; i++)
        if (!is_same_on_retry(route, &probe->pieces[i].selector))
            return document_fail(document, get,
                                 "{%s} can differ between a request and its retry; use {key}",
                                 probe->pieces[i].selector.text.data);
    return true;
}

static bool read_probe(const struct document *document, const struct json *mapping,
                       struct route *route)
{
    if (!mapping)
        return true;
    struct probe *probe = ARENA_NEW(document->arena, struct probe);
    route->probe = probe;
    if (!document_check_keys(document, mapping, NULL, "get json done not-done") ||
        !read_expectation(document, mapping, "done", &probe->done) ||
        !read_expectation(document, mapping, "not-done", &probe->not_done))
        return false;
    const struct json *get = document_get(mapping, "get");
    if (!get || (!json_first(probe->done.one_of) && !json_first(probe->not_done.one_of)))
        return document_fail(document, mapping, "needs get, and values under done or not_done");
    struct expectation itself = {.one_of = probe->done.one_of};
    for (const struct json *value = json_first(probe->not_done.one_of); value; value = value->next)
        if (expectation_is_met(&itself, value))
            return document_fail(document, mapping, "\"%.*s\" is under both done and not_done",
                                 SLICE_ARGS(value->text));
    return read_probe_target(document, get, route, probe);
}

/* The keys apply in the order written, so a later one can make an exception to an earlier one. */
bool builder_read_statuses(const struct document *document, const struct json *entry,
                           struct route *route)
{
    static const struct option keys[] = {[OUTCOME_STORE] = {"store-on"},
                                         [OUTCOME_FREE] = {"free-on"},
                                         [OUTCOME_UNKNOWN] = {"unknown-on"},
                                         {0}};
    outcome_set_defaults(route);
    for (const struct json *member = entry->first; member; member = member->next) {
        const struct option *key = option_find(keys, member->name);
        struct option_list statuses = {0};
        if (key && !document_list(document, member, &statuses))
            return false;
        for (size_t i = 0; i < statuses.count; i++)
            if (!outcome_assign(route, slice_of(statuses.items[i]), (enum outcome_kind)(key - keys),
                                document->error))
                return document_blame(document, member);
    }
    return true;
}

bool builder_read_outcomes(const struct document *document, const struct json *entry,
                           struct route *route)
{
    return read_expect(document, document_get(entry, "expect"), route) &&
           read_probe(document, document_get(entry, "probe"), route) &&
           builder_read_statuses(document, entry, route);
}
