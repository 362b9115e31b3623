#include "apicheck/plan.h"

#include "apicheck/name.h"
#include "apicheck/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <uthash.h>

enum { MOST_DEPTH = 32 };

struct plan_entry {
    const char *key;
    struct endpoint **endpoints;
    size_t count;
    UT_hash_handle hh;
};

static struct plan_entry *entry_of(const struct plan *plan, const char *relation, const char *name)
{
    char key[4 * SPEC_MOST_PATH];
    snprintf(key, sizeof key, "%s %s", relation, name);
    struct plan_entry *entry;
    HASH_FIND_STR(plan->index, key, entry);
    return entry;
}

/* Returns how many are now filed under that name. */
static size_t file_under(struct plan *plan, const char *relation, const char *name,
                         struct endpoint *endpoint)
{
    struct plan_entry *entry = entry_of(plan, relation, name);
    if (!entry) {
        entry = ARENA_NEW(plan->arena, struct plan_entry);
        entry->key = arena_format(plan->arena, "%s %s", relation, name);
        HASH_ADD_KEYPTR(hh, plan->index, entry->key, strlen(entry->key), entry);
    }
    *ARENA_PUSH(plan->arena, entry->endpoints, entry->count) = endpoint;
    return entry->count;
}

struct endpoint *const *plan_find_all(const struct plan *plan, const char *relation,
                                      const char *shape, size_t *count)
{
    const struct plan_entry *entry = entry_of(plan, relation, shape);
    *count = entry ? entry->count : 0;
    return entry ? entry->endpoints : NULL;
}

struct endpoint *plan_find(const struct plan *plan, const char *relation, const char *shape)
{
    size_t count;
    struct endpoint *const *found = plan_find_all(plan, relation, shape, &count);
    for (size_t i = 0; i < count; i++)
        if (!found[i]->obstacle)
            return found[i];
    return NULL;
}

bool plan_has_title(const struct plan *plan, const char *title)
{
    return entry_of(plan, "title", title) != NULL;
}

bool plan_forbids_reading(const struct plan *plan, const char *shape)
{
    return shape && entry_of(plan, "GET", shape) && !plan_find(plan, "GET", shape);
}

struct endpoint *plan_find_by_noun(const struct plan *plan, const char *relation, struct slice noun)
{
    struct arena scratch = {0};
    const char *name = name_noun(noun, &scratch);
    struct endpoint *found = *name ? plan_find(plan, relation, name) : NULL;
    if (!found && *name && strcmp(relation, "maker") == 0)
        found = plan_find(plan, "nested maker", name);
    arena_free(&scratch);
    return found;
}

struct endpoint *plan_item_of(const struct plan *plan, const struct endpoint *creator)
{
    struct endpoint *item = plan_find(plan, "item of", creator->shape);
    return item ? item : plan_find_by_noun(plan, "item", endpoint_noun(creator));
}

static bool is_bare_id(const struct plan *plan, const struct endpoint *endpoint,
                       const struct json *field)
{
    for (size_t i = 0; i < endpoint->depth; i++)
        if (slice_equal(endpoint->segments[i].name, field->name))
            return false;
    int64_t unused;
    return field->type == JSON_NUMBER && slice_to_integer(field->text, &unused) &&
           !slice_ends_with(field->name, "s") && !name_is_id(field->name) &&
           !name_is_one_of(field->name,
                           "amount balance credit debit deposit discount fee limit price "
                           "rate rating refund score stock tax tip total") &&
           plan_find_by_noun(plan, "item", field->name);
}

struct json plan_field(const struct plan *plan, const struct endpoint *endpoint,
                       const struct json *parent, const struct json *field, struct arena *arena)
{
    struct json named = *field;
    if (is_bare_id(plan, endpoint, field))
        named.name = slice_of(arena_format(arena, "%.*s_id", SLICE_ARGS(field->name)));
    if (parent->type != JSON_ARRAY || !name_ends_with_word(parent->name, "ids uuids"))
        return named;
    named.name = slice_first(parent->name, parent->name.size - 1);
    if (!name_without_last(parent->name).size && endpoint->depth > 1) {
        const struct segment *above = &endpoint->segments[endpoint->depth - 2];
        named.name = slice_of(
            arena_format(arena, "%.*s_id",
                         SLICE_ARGS(above->name.size ? endpoint_noun(endpoint) : above->text)));
    }
    return named;
}

struct endpoint *plan_creator_of_field(const struct plan *plan, const struct json *field)
{
    bool holds_id = field->type == JSON_STRING && text_looks_like_id(field->text);
    struct slice noun = name_is_id(field->name) ? name_without_last(field->name)
                                                : slice_first(field->name, holds_id ? SIZE_MAX : 0);
    for (; noun.size; noun = name_without_first(noun)) {
        struct endpoint *creator = plan_find_by_noun(plan, "maker", noun);
        if (creator)
            return creator;
    }
    /* "from": "acc_42", where a path's example is acc_42 too. */
    char value[128];
    snprintf(value, sizeof value, "%.*s", SLICE_ARGS(field->text));
    return holds_id ? plan_find(plan, "example", value) : NULL;
}

struct slice endpoint_noun(const struct endpoint *endpoint)
{
    for (size_t i = endpoint->depth; endpoint->segments && i-- > 0;)
        if (!endpoint->segments[i].name.size && endpoint->segments[i].text.size)
            return endpoint->segments[i].text;
    return SLICE("");
}

bool endpoint_is(const struct endpoint *endpoint, const char *method)
{
    return strcmp(endpoint->operation->method, method) == 0;
}

static bool matches(const char *pattern, const struct operation *operation)
{
    char title[2 * SPEC_MOST_PATH];
    snprintf(title, sizeof title, "%s %s", operation->method, operation->path);
    return slice_is_fold(slice_of(pattern), operation->method) ||
           fnmatch(pattern, operation->path, FNM_CASEFOLD) == 0 ||
           fnmatch(pattern, title, FNM_CASEFOLD) == 0;
}

static bool any_matches(const struct option_list *patterns, const struct operation *operation)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i], operation))
            return true;
    return false;
}

/* A mistyped --skip would send what the user meant to hold back. */
static bool all_match_something(const struct option_list *patterns, const char *option,
                                const struct spec *spec, struct error *error)
{
    for (size_t i = 0; i < patterns->count; i++) {
        size_t at = 0;
        while (at < spec->count && !matches(patterns->items[i], &spec->operations[at]))
            at++;
        if (at == spec->count)
            return error_set(error,
                             "%s '%s' matches no operation; write it like '%s %s', with * "
                             "for any text",
                             option, patterns->items[i], spec->operations->method,
                             spec->operations->path);
    }
    return true;
}

struct slice plan_given_value(const struct check_settings *settings, struct slice name)
{
    for (size_t i = settings->parameters.count; i-- > 0;) {
        struct slice value = slice_of(settings->parameters.items[i]);
        if (slice_equal(slice_cut(&value, '='), name))
            return value;
    }
    return SLICE("");
}

static const char *query_of(const struct operation *operation,
                            const struct check_settings *settings, struct arena *arena)
{
    const char *query = arena_format(arena, "?%.*s", SLICE_ARGS(operation->query));
    JSON_EACH(declared, operation->query_names)
    {
        struct slice value = plan_given_value(settings, declared->name);
        if (value.size)
            query = text_with_parameter(slice_of(query), declared->name, value, arena);
    }
    return query[1] ? query : "";
}

static const char *full_path(const struct operation *operation,
                             const struct check_settings *settings, struct slice prefix,
                             struct arena *arena)
{
    struct slice path = slice_of(operation->path);
    path = slice_cut(&path, '#');
    struct slice base = prefix;
    if (operation->recorded && slice_starts_with(path, arena_text(arena, prefix)))
        base.size = 0;
    else if (!operation->recorded && (settings->base_path || !prefix.size))
        base = slice_of(arena_format(arena, "%.*s%s", SLICE_ARGS(prefix),
                                     settings->base_path ? settings->base_path : operation->base));
    base.size -= slice_ends_with(base, "/");
    char *whole =
        arena_format(arena, "%s%.*s%.*s", base.size && !slice_starts_with(base, "/") ? "/" : "",
                     SLICE_ARGS(slice_first(base, SPEC_MOST_PATH)), SLICE_ARGS(path));
    return spec_encode_target(slice_of(whole), "", arena);
}

static struct slice example_of(const struct operation *operation, struct slice name,
                               struct arena *arena)
{
    const struct json *example = json_member(operation->path_values, name);
    return slice_of(text_for_url(example ? slice_first(example->text, 256) : SLICE("1"), arena));
}

static void read_parameter(struct segment *segment, const struct operation *operation,
                           struct arena *arena)
{
    struct slice rest = segment->text;
    segment->before = slice_cut(&rest, '{');
    segment->name = slice_cut(&rest, '}');
    segment->text = example_of(operation, segment->name, arena);
    segment->is_number = json_is(json_member(operation->path_values, segment->name), JSON_NUMBER);
    /* Further parameters in one piece, as in "{id}.{format}", keep their examples. */
    struct buffer after = {0};
    while (rest.size) {
        buffer_append(&after, slice_cut(&rest, '{'));
        if (rest.size)
            buffer_append(&after, example_of(operation, slice_cut(&rest, '}'), arena));
    }
    segment->after = arena_take(arena, &after);
}

/* A recorded id becomes a parameter if its collection is known, since the resource that it named
 * may be long gone, and a race needs a new one for each round. */
static void split_path(struct plan *plan, struct endpoint *endpoint, const char *path)
{
    const struct operation *operation = endpoint->operation;
    const char *shape = "";
    for (struct slice rest = slice_of(path + 1); rest.size;) {
        if (endpoint->depth == MOST_DEPTH) {
            endpoint->obstacle = "the path has more than 32 pieces";
            break;
        }
        struct segment *segment = ARENA_PUSH(plan->arena, endpoint->segments, endpoint->depth);
        segment->text = slice_cut(&rest, '/');
        if (slice_find(segment->text, '{') < segment->text.size) {
            read_parameter(segment, operation, plan->arena);
        } else if (operation->recorded && text_looks_like_id(segment->text) &&
                   (plan_find(plan, "POST", shape) || plan_find(plan, "item of", shape))) {
            segment->name = SLICE("id");
            segment->is_number = strspn(segment->text.data, "0123456789") >= segment->text.size;
        }
        endpoint->parameter_count += segment->name.size > 0;
        shape = segment->shape =
            arena_format(plan->arena, "%s/%.*s", shape,
                         SLICE_ARGS(segment->name.size ? SLICE("{}") : segment->text));
    }
    endpoint->shape = shape;
    if (!endpoint->depth || slice_ends_with(slice_of(path), "/"))
        endpoint->query = arena_format(plan->arena, "/%s", endpoint->query);
}

/* The description does not say what an operation touches, but some names do. */
static bool sounds_sweeping(const struct endpoint *endpoint)
{
    return !endpoint->operation->recorded && !endpoint->parameter_count &&
           name_has_word(endpoint_noun(endpoint),
                         "reset purge clear flush wipe truncate drop destroy delete remove "
                         "shutdown restart reboot stop logout signout revoke restore seed");
}

static void file_endpoint(struct plan *plan, struct endpoint *endpoint)
{
    const struct segment *last = endpoint->depth ? &endpoint->segments[endpoint->depth - 1] : NULL;
    bool is_item = last && last->name.size;
    const char *parent = endpoint->depth > 1 ? last[-1].shape : "";
    const char *noun = name_noun(endpoint_noun(endpoint), plan->arena);
    /* "{name}:cancel" is an action, and not the resource. */
    if (is_item && slice_starts_with(last->after, ":"))
        return;
    file_under(plan, endpoint->operation->method, endpoint->shape, endpoint);
    if (endpoint_is(endpoint, "POST") && !is_item)
        file_under(plan, endpoint->parameter_count ? "nested maker" : "maker", noun, endpoint);
    if (!endpoint_is(endpoint, "GET"))
        return;
    file_under(plan, is_item ? "item of" : "child", parent, endpoint);
    if (endpoint->parameter_count == (size_t)is_item)
        file_under(plan, is_item ? "item" : "list", noun, endpoint);
    if (!endpoint->parameter_count && endpoint->depth && !endpoint->obstacle &&
        !name_has_word(slice_of(endpoint->shape),
                       "metrics health healthz readyz livez ping status stats openapi swagger docs "
                       "log logs audit debug version time random"))
        *ARENA_PUSH(plan->arena, plan->overviews, plan->overview_count) = endpoint;
}

static void describe(struct plan *plan, struct endpoint *endpoint,
                     const struct check_settings *settings, struct slice prefix)
{
    const struct operation *operation = endpoint->operation;
    endpoint->is_read = http_method_is_safe(slice_of(operation->method));
    endpoint->query = query_of(operation, settings, plan->arena);
    endpoint->key_header = settings->key_header    ? settings->key_header
                           : operation->key_header ? operation->key_header
                                                   : "Idempotency-Key";
    endpoint->key_is_promised =
        operation->key_header || (settings->key_header && endpoint_is(endpoint, "POST"));
    endpoint->obstacle = operation->problem;
    split_path(plan, endpoint, full_path(operation, settings, prefix, plan->arena));
    bool skipped = any_matches(&settings->skip, operation);
    endpoint->is_selected =
        !skipped && (!settings->only.count || any_matches(&settings->only, operation));
    if (skipped)
        endpoint->obstacle = "it is left out by --skip";
    else if (sounds_sweeping(endpoint) ||
             (!operation->recorded && !endpoint->is_read && !endpoint_is(endpoint, "POST") &&
              !endpoint->parameter_count))
        endpoint->obstacle = "it may change what the check did not create; to allow that, give "
                             "the request with --curl";
    file_endpoint(plan, endpoint);
}

static struct endpoint *find_creator(const struct plan *plan, const struct endpoint *endpoint,
                                     size_t at)
{
    const struct segment *segment = &endpoint->segments[at];
    struct endpoint *creator = plan_find(plan, "POST", at ? segment[-1].shape : "");
    if (creator || endpoint->operation->recorded)
        return creator;
    creator = plan_find(plan, "PUT", segment->shape);
    if (creator && !creator->operation->recorded)
        return creator;
    creator =
        at && !segment[-1].name.size ? plan_find_by_noun(plan, "maker", segment[-1].text) : NULL;
    /* POST /teams/{id}/users may only enrol a user, who is then not ours to replace or delete. */
    bool is_harmless = endpoint->is_read || endpoint_is(endpoint, "POST");
    return creator && (is_harmless || !creator->parameter_count) ? creator : NULL;
}

static void choose_sources(struct plan *plan, struct endpoint *endpoint,
                           const struct check_settings *settings)
{
    bool is_below_ours = false;
    for (size_t i = 0; i < endpoint->depth; i++) {
        struct segment *segment = &endpoint->segments[i];
        if (!segment->name.size)
            continue;
        struct slice given = plan_given_value(settings, segment->name);
        /* --param names a place to work in, which is no leave to delete it. */
        bool is_deleted = endpoint_is(endpoint, "DELETE") && i + 1 == endpoint->depth;
        segment->creator = find_creator(plan, endpoint, i);
        if (segment->creator && !segment->is_number && endpoint_is(segment->creator, "POST"))
            file_under(plan, "example", arena_text(plan->arena, segment->text), segment->creator);
        if (given.size && !is_deleted && !endpoint->operation->recorded) {
            segment->source = SOURCE_GIVEN;
            segment->text = slice_of(text_for_url(given, plan->arena));
        } else if (segment->creator) {
            segment->source = segment->creator == endpoint ? SOURCE_FRESH : SOURCE_CREATED;
            is_below_ours = true;
        } else {
            /* A server may find an item by its id alone, whichever parent the path names. */
            bool is_id = name_is_id(segment->name) || text_looks_like_id(segment->text);
            bool may_touch =
                endpoint->is_read || endpoint->operation->recorded || (is_below_ours && !is_id);
            segment->source = may_touch ? SOURCE_EXAMPLE : SOURCE_NONE;
        }
        if (segment->source == SOURCE_NONE && !endpoint->obstacle)
            endpoint->obstacle = arena_format(
                plan->arena, "nothing creates a resource for {%.*s}; %s", SLICE_ARGS(segment->name),
                is_deleted ? "name one that may be deleted, in a request given with --curl"
                           : arena_format(plan->arena, "name one with --param %.*s=VALUE",
                                          SLICE_ARGS(segment->name)));
    }
}

/* Whether a field such as "account_id" names something that the API has, beyond the path. */
static bool is_reference(const struct plan *plan, const struct endpoint *endpoint,
                         struct slice name)
{
    for (struct slice words = name_without_last(name); words.size && name_is_id(name);
         words = name_without_first(words)) {
        const char *noun = name_noun(words, plan->arena);
        for (size_t i = 0; i < endpoint->depth; i++)
            if (slice_equal(endpoint->segments[i].name, name) ||
                (endpoint->parameter_count && words.data == name.data &&
                 strcmp(name_noun(endpoint->segments[i].text, plan->arena), noun) == 0))
                return false;
        if (*noun && (entry_of(plan, "item", noun) || entry_of(plan, "list", noun) ||
                      entry_of(plan, "maker", noun)))
            return true;
    }
    return false;
}

/* The id in an example may be a real account's, and the request would spend from it. */
static void guard_references(const struct plan *plan, struct endpoint *endpoint,
                             const struct json *parent, const struct check_settings *settings)
{
    JSON_EACH(child, parent)
    {
        guard_references(plan, endpoint, child, settings);
        const struct json named = plan_field(plan, endpoint, parent, child, plan->arena),
                          *field = &named;
        if (!endpoint->obstacle && field->text.size && is_reference(plan, endpoint, field->name) &&
            !plan_creator_of_field(plan, field) && !plan_given_value(settings, field->name).size)
            endpoint->obstacle = arena_format(
                plan->arena,
                "nothing creates a resource for the field %.*s; name one with --param %.*s=VALUE",
                SLICE_ARGS(field->name), SLICE_ARGS(field->name));
    }
}

static size_t slashes_in(const char *path)
{
    size_t count = 0;
    for (; *path; path++)
        count += *path == '/';
    return MINIMUM(count, MOST_DEPTH);
}

bool plan_operations(struct plan *plan, const struct spec *spec,
                     const struct check_settings *settings, const struct report *report,
                     struct slice prefix, struct error *error)
{
    *plan = (struct plan){.arena = spec->arena, .count = spec->count};
    if (!all_match_something(&settings->only, "--only", spec, error) ||
        !all_match_something(&settings->skip, "--skip", spec, error))
        return false;
    plan->endpoints = arena_array(plan->arena, spec->count, sizeof *plan->endpoints);
    for (size_t i = 0; i < plan->count; i++) {
        struct endpoint *endpoint = &plan->endpoints[i];
        const struct operation *operation = endpoint->operation = &spec->operations[i];
        endpoint->title = arena_format(plan->arena, "%s %s", operation->method,
                                       report_hide(report, slice_of(operation->path), plan->arena));
        size_t namesakes = file_under(plan, "title", endpoint->title, endpoint);
        if (namesakes == 1)
            continue;
        endpoint->title = arena_format(plan->arena, "%s #%zu", endpoint->title, namesakes);
        file_under(plan, "title", endpoint->title, endpoint);
    }
    /* Described operations first, and then recorded ones from short to long: see split_path. */
    for (size_t turn = 0; turn <= MOST_DEPTH; turn++)
        for (size_t i = 0; i < plan->count; i++)
            if (turn == (spec->operations[i].recorded ? slashes_in(spec->operations[i].path) : 0))
                describe(plan, &plan->endpoints[i], settings, prefix);
    for (size_t i = 0; i < plan->count; i++)
        choose_sources(plan, &plan->endpoints[i], settings);
    for (size_t i = 0; i < plan->count; i++)
        for (size_t j = 0; j < spec->operations[i].example_count && !spec->operations[i].recorded;
             j++)
            guard_references(plan, &plan->endpoints[i], spec->operations[i].examples[j].fields,
                             settings);
    return true;
}

void plan_close(struct plan *plan)
{
    HASH_CLEAR(hh, plan->index);
}
