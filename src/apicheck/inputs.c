#include "apicheck/inputs.h"

#include "apicheck/name.h"
#include "apicheck/view.h"
#include "base/file.h"
#include "base/log.h"
#include "spec/curl.h"
#include "spec/har.h"
#include "spec/openapi.h"

static bool spares_inputs(const struct check_settings *settings, struct error *error)
{
    const char *files[] = {settings->baseline, settings->save_baseline, settings->ca_file};
    const struct option_list lists[] = {
        settings->openapi, settings->har, settings->curl, {files, COUNT_OF(files)}};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!report_spares(&settings->outputs, lists[i].items, lists[i].count, error))
            return false;
    return true;
}

bool inputs_validate(const struct check_settings *settings, struct error *error)
{
    if (!settings->openapi.count && !settings->har.count && !settings->curl.count)
        return error_set(error, "say where requests come from, with --openapi, --har or --curl");
    if (!settings->url && !settings->dry_run)
        return error_set(error, "name the API with --url, since hosts in the files are never used;"
                                " or see the plan with --dry-run");
    for (size_t i = 0; i < settings->curl.count; i++)
        if (slice_starts_with(slice_of(settings->curl.items[i]), "curl "))
            return error_set(error, "--curl takes a file; put the command in one, and name that");
    if (settings->copies < 2 || settings->copies > CHECK_MOST_COPIES)
        return error_set(error, "--copies must be from 2 to %d", CHECK_MOST_COPIES);
    if (settings->rounds > CHECK_MOST_ROUNDS)
        return error_set(error, "--rounds must be at most %d", CHECK_MOST_ROUNDS);
    if (settings->key_header && !http_is_token(slice_of(settings->key_header)))
        return error_set(error, "--key-header takes a header's name, such as Idempotency-Key");
    for (size_t i = 0; i < settings->observe.count; i++)
        if (!view_observed_path(settings->observe.items[i]))
            return error_set(error, "--observe number %zu is not of the form 'GET /path'", i + 1);
    for (size_t i = 0; i < settings->parameters.count; i++) {
        struct slice value = slice_of(settings->parameters.items[i]);
        if (!slice_cut(&value, '=').size || !value.size)
            return error_set(error, "--param number %zu is not of the form NAME=VALUE", i + 1);
    }
    return spares_inputs(settings, error) && report_can_write(&settings->outputs, error) &&
           report_can_save("--save-baseline", settings->save_baseline, error);
}

static bool load(const char *path, struct slice *text, struct arena *arena, struct error *error)
{
    struct buffer bytes = {0};
    bool read = file_read(path, SPEC_MOST_FILE, &bytes, error);
    *text = arena_take(arena, &bytes);
    return read;
}

static bool fetch(struct target *target, const char *address, struct slice *text,
                  struct arena *arena, struct error *error)
{
    struct url url;
    if (!url_parse(slice_of(address), &url, arena, error))
        return error_prefix(error, "--openapi");
    if (!target->client || !url_same_origin(&url, &target->url))
        return error_set(error,
                         "--openapi is fetched only from the host of --url, spelled alike, and "
                         "not in a dry run; download it, and name the file");
    struct http_message request = target_request(target, "GET", url.target.data, NULL, arena);
    struct answer answer = target_send(target, &request, arena);
    *text = answer.message.body;
    if (answer.failure)
        return error_set(error, "--openapi: %s", answer.failure);
    return answer.message.status == 200 ||
           error_set(error, "--openapi: the target answered %d; %s", answer.message.status,
                     answer.message.status == 401 || answer.message.status == 403
                         ? answer_hint(&answer)
                         : "give the address of the JSON or YAML itself");
}

static bool read_description(struct checker *checker, const char *source, struct spec *spec,
                             struct error *error)
{
    bool is_file = !slice_starts_with_fold(slice_of(source), "http://") &&
                   !slice_starts_with_fold(slice_of(source), "https://");
    struct slice text;
    return (is_file ? load(source, &text, spec->arena, error)
                    : fetch(&checker->target, source, &text, spec->arena, error)) &&
           openapi_read(spec, text, is_file ? source : "--openapi", is_file, error);
}

static bool read_archive(const struct checker *checker, const char *path, struct spec *spec,
                         struct error *error)
{
    struct slice text, chosen, origin = slice_of(checker->target.origin);
    if (!load(path, &text, spec->arena, error) ||
        !har_read(spec, text, path, origin, &chosen, error))
        return false;
    if (!slice_equal(chosen, origin) && slice_find(chosen, '@') == chosen.size)
        log_say("%s: taking the requests that went to %.*s", path, SLICE_ARGS(chosen));
    return true;
}

static void learn_secrets(struct checker *checker, const struct spec *spec)
{
    const struct check_settings *settings = checker->settings;
    secrets_learn_headers(checker->report, &checker->target.user);
    secrets_learn_headers(checker->report, &checker->target.other_user);
    for (size_t i = 0; i < settings->parameters.count; i++)
        secrets_learn_query(checker->report, slice_of(settings->parameters.items[i]));
    for (size_t i = 0; i < settings->observe.count; i++)
        secrets_learn_target(checker->report, slice_of(settings->observe.items[i]));
    secrets_learn_target(checker->report, checker->target.prefix);
    for (size_t i = 0; i < spec->count; i++)
        if (spec->operations[i].recorded)
            secrets_learn_recording(checker->report, &spec->operations[i]);
}

bool inputs_read(struct checker *checker, struct spec *spec, struct error *error)
{
    const struct check_settings *settings = checker->settings;
    for (size_t i = 0; i < settings->openapi.count; i++)
        if (!read_description(checker, settings->openapi.items[i], spec, error))
            return false;
    for (size_t i = 0; i < settings->har.count; i++)
        if (!read_archive(checker, settings->har.items[i], spec, error))
            return false;
    for (size_t i = 0; i < settings->curl.count; i++) {
        struct slice text;
        if (!load(settings->curl.items[i], &text, spec->arena, error) ||
            !curl_read(spec, text, settings->curl.items[i], error))
            return false;
    }
    learn_secrets(checker, spec);
    return true;
}

static void consider(struct suggestion *suggestion, struct slice name, struct arena *arena)
{
    if (name.size)
        suggestion_consider(suggestion, arena_text(arena, name));
}

static void consider_fields(struct suggestion *suggestion, const struct plan *plan,
                            const struct endpoint *endpoint, const struct json *parent)
{
    JSON_EACH(field, parent)
    {
        struct slice name = plan_field(plan, endpoint, parent, field, plan->arena).name;
        if (name_is_id(name))
            consider(suggestion, name, plan->arena);
        consider_fields(suggestion, plan, endpoint, field);
    }
}

/* The closest among the paths' parameters, or among all that --param can give; or NULL. */
static const char *closest_name(const struct plan *plan, struct slice typed, bool paths_only)
{
    struct suggestion suggestion = {.typed = typed};
    for (const struct endpoint *each = plan->endpoints; each < plan->endpoints + plan->count;
         each++) {
        for (size_t i = 0; i < each->depth; i++)
            consider(&suggestion, each->segments[i].name, plan->arena);
        if (paths_only)
            continue;
        JSON_EACH(parameter, each->operation->query_names)
        {
            consider(&suggestion, parameter->name, plan->arena);
        }
        for (size_t i = 0; i < each->operation->example_count; i++)
            consider_fields(&suggestion, plan, each, each->operation->examples[i].fields);
    }
    return suggestion.best;
}

static const char *advice_of(const char *meant, struct arena *arena)
{
    return meant ? arena_format(arena, "did you mean %s?", meant) : "--dry-run shows the names";
}

/* A view that is never read would leave a pass resting on less than the user thinks. */
static bool can_observe(const struct plan *plan, const char *option, struct error *error)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->endpoints[i].is_selected &&
            view_fill_path(option, &plan->endpoints[i], NULL, plan->arena))
            return true;
    struct slice rest = slice_of(option);
    for (slice_cut(&rest, '{'); rest.size; slice_cut(&rest, '{')) {
        struct slice name = slice_cut(&rest, '}');
        const char *meant = closest_name(plan, name, true);
        if (!meant || !slice_is(name, meant))
            return error_set(error, "no path has a parameter {%.*s}; %s", SLICE_ARGS(name),
                             advice_of(meant, plan->arena));
    }
    return error_set(error, "no operation that is checked has each {name} in its path, so it would "
                            "never be read; correct it, or leave it out");
}

bool inputs_check_names(const struct checker *checker, struct error *error)
{
    const struct check_settings *settings = checker->settings;
    const struct plan *plan = &checker->plan;
    for (size_t i = 0; i < settings->observe.count; i++)
        if (!can_observe(plan, settings->observe.items[i], error))
            return error_prefix(error, "--observe number %zu", i + 1);
    for (size_t i = 0; i < settings->parameters.count; i++) {
        struct slice value = slice_of(settings->parameters.items[i]);
        struct slice name = slice_cut(&value, '=');
        const char *meant = closest_name(plan, name, false);
        if (!slice_is_fold(name, meant))
            log_say("--param %.*s is not used by any operation; %s", SLICE_ARGS(name),
                    advice_of(meant, plan->arena));
    }
    return true;
}
