#include "apicheck/inputs.h"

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
        return error_set(error, "--url is needed; hosts in the files are never used");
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
        return error_set(error, "--openapi is fetched only from the host of --url, and not in a "
                                "dry run; download it, and name the file");
    struct http_message request = target_request(target, "GET", url.target.data, NULL, arena);
    struct answer answer = target_send(target, &request, arena);
    *text = answer.message.body;
    if (answer.failure)
        return error_set(error, "--openapi: %s", answer.failure);
    return answer.message.status == 200 ||
           error_set(error, "--openapi: the target answered %d", answer.message.status);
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
