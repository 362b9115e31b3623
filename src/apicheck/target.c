#include "apicheck/target.h"

#include "apicheck/name.h"
#include "apicheck/secrets.h"
#include "apicheck/text.h"
#include "base/clock.h"
#include "http/forward.h"
#include "spec/recording.h"
#include "json/read.h"
#include "json/write.h"

/* The answers are kept whole, and each value in them takes memory. */
enum { MOST_VALUES = 1000000 };

struct volley {
    struct http_forward *forwards;
    bool *waiting; /* connected, and not yet released */
    size_t count, connected, done;
};

bool answer_is_turned_away(const struct answer *answer)
{
    int status = answer->message.status;
    return status == 0 || status == 401 || status == 408 || status == 429 ||
           (status >= 502 && status <= 504);
}

bool answer_equal(const struct answer *a, const struct answer *b)
{
    return a->message.status == b->message.status && slice_equal(a->message.body, b->message.body);
}

bool answer_says_replayed(const struct answer *answer)
{
    return slice_is_fold(http_header(&answer->message, "Idempotent-Replayed"), "true");
}

const char *answer_words(const struct answer *answer, const struct report *report,
                         struct arena *arena)
{
    if (!answer->message.status)
        return arena_format(arena, "nothing (%s)", answer->failure);
    struct buffer body = {0};
    if (answer->json)
        json_write(&body, secrets_mask(answer->json, arena));
    else if (!slice_starts_with(slice_trim(answer->message.body), "<"))
        buffer_append(&body, slice_trim(answer->message.body));
    struct slice text = slice_of(report_hide(report, buffer_slice(&body), arena));
    buffer_free(&body);
    const char *line = text_shortened(slice_cut(&text, '\n'), 120, arena);
    return arena_format(arena, "%d%s%s", answer->message.status, *line ? " " : "", line);
}

const char *answer_hint(const struct answer *answer)
{
    switch (answer->message.status) {
    case 0:
        return "raise --timeout, if it is slow";
    case 401:
    case 403:
        return "give credentials with -H";
    case 404:
    case 405:
        return "check --url and --base-path, and name resources with --param";
    case 429:
        return "lift the rate limit, or slow down with --settle";
    default:
        return "add an example that works to the description, or give one with --curl";
    }
}

static bool read_headers(const struct option_list *list, const char *option,
                         struct http_message *message, struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        struct slice value = slice_of(list->items[i]);
        struct slice name = slice_cut(&value, ':');
        value = slice_trim(value);
        if (!http_is_token(name) || !value.size || !http_is_header_value(value))
            return error_set(error, "%s number %zu is not of the form 'Name: value'", option,
                             i + 1);
        if (spec_is_key_header(name))
            return error_set(error,
                             "%s would send one key with every request; name the header "
                             "with --key-header instead",
                             option);
        http_header_add(message, arena, name, value);
    }
    return true;
}

bool target_open(struct target *target, const struct check_settings *settings, struct arena *arena,
                 struct error *error)
{
    *target = (struct target){.timeout = settings->timeout, .origin = ""};
    if (!read_headers(&settings->headers, "-H", &target->user, arena, error) ||
        !read_headers(&settings->other_user, "--other-user", &target->other_user, arena, error))
        return false;
    if (!settings->url)
        return true;
    if (!url_parse(slice_of(settings->url), &target->url, arena, error))
        return error_prefix(error, "--url");
    target->origin = url_origin(&target->url, arena);
    target->prefix = target->url.target;
    if (slice_find(target->prefix, '?') < target->prefix.size)
        return error_set(error, "--url cannot have a query; give parameters with --param");
    target->prefix.size -= slice_ends_with(target->prefix, "/");
    if (settings->dry_run)
        return true;
    if (!url_is_loopback(&target->url) && !settings->allow_remote)
        return error_set(error,
                         "%s is not loopback, and the check writes to its target; pass "
                         "--allow-remote if it is a test system, or see the plan with "
                         "--dry-run",
                         target->origin);
    if (settings->ca_file && !(target->tls = tls_for_client(settings->ca_file, error)))
        return false;
    if (uv_loop_init(&target->loop) != 0)
        return error_set(error, "cannot start the event loop");
    struct http_client_options options = {.url = target->url, .tls = target->tls};
    options.url.target = SLICE("/");
    target->client = http_client_open(&target->loop, &options);
    return true;
}

void target_close(struct target *target)
{
    if (!target->client)
        return;
    http_client_close(target->client);
    uv_run(&target->loop, UV_RUN_DEFAULT);
    uv_loop_close(&target->loop);
    if (target->tls)
        tls_free(target->tls);
}

static void override_headers(struct http_message *request, const struct http_message *with,
                             struct arena *arena)
{
    for (size_t i = 0; i < with->header_count; i++)
        http_header_remove(request, arena_text(arena, with->headers[i].name));
    for (size_t i = 0; i < with->header_count; i++)
        http_header_add(request, arena, with->headers[i].name, with->headers[i].value);
}

struct http_message target_request(const struct target *target, const char *method,
                                   const char *path, const struct http_message *extra,
                                   struct arena *arena)
{
    struct http_message request = {.method = slice_of(method), .target = slice_of(path)};
    http_header_add(&request, arena, SLICE("Accept"), SLICE("application/json, */*;q=0.5"));
    if (extra)
        override_headers(&request, extra, arena);
    override_headers(&request, &target->user, arena);
    return request;
}

struct http_message target_as_other_user(const struct target *target,
                                         const struct http_message *request, struct arena *arena)
{
    struct http_message copy = http_message_copy(request, arena);
    for (size_t i = 0; i < request->header_count; i++) {
        struct slice name = request->headers[i].name;
        if (name_is_one_of(name, "authorization cookie xapikey apikey"))
            http_header_remove(&copy, arena_text(arena, name));
    }
    override_headers(&copy, &target->other_user, arena);
    return copy;
}

static struct answer make_answer(struct http_message message, const char *failure,
                                 struct arena *arena)
{
    if (failure)
        return (struct answer){.failure = arena_text(arena, slice_of(failure))};
    struct json_reader reader = {.rest = message.body, .line = 1, .most_values = MOST_VALUES};
    struct json *json = json_read_rest(&reader, arena);
    if (reader.too_large)
        return (struct answer){.failure = "the answer has over a million values"};
    return (struct answer){.message = message, .json = json};
}

static void turn(struct target *target)
{
    uv_run(&target->loop, UV_RUN_ONCE);
}

static void on_connected(struct http_call *call)
{
    struct http_forward *forward = CONTAINER_OF(call, struct http_forward, call);
    struct volley *volley = forward->owner;
    volley->waiting[forward - volley->forwards] = true;
    volley->connected++;
}

static void on_done(struct http_forward *forward)
{
    struct volley *volley = forward->owner;
    volley->connected -= volley->waiting[forward - volley->forwards];
    volley->waiting[forward - volley->forwards] = false;
    volley->done++;
}

static void release(struct volley *volley, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!volley->waiting[i])
            continue;
        volley->waiting[i] = false;
        http_call_send(&volley->forwards[i].call);
    }
}

struct answer *target_send_copies(struct target *target, const struct http_message *request,
                                  size_t count, int64_t head_start, struct arena *arena)
{
    struct answer *answers = arena_array(arena, count, sizeof *answers);
    for (size_t i = 0; i < count; i++)
        answers[i].failure = target->outage.message;
    if (target_is_down(target))
        return answers;
    struct volley volley = {arena_array(arena, count, sizeof *volley.forwards),
                            arena_array(arena, count, sizeof(bool)), .count = count};
    /* The loop has been idle: let it notice the time, and the connections that were closed. */
    uv_run(&target->loop, UV_RUN_NOWAIT);
    int64_t deadline = clock_steady() + target->timeout + MAXIMUM(head_start, 0);
    for (size_t i = 0; i < count; i++) {
        /* `once`, or the client's own resending would pass for the server's doing. Only copies wait
         * to be released, since a call that waits takes a new connection. */
        volley.forwards[i] =
            (struct http_forward){.call = {.client = target->client,
                                           .request = request,
                                           .arena = arena,
                                           .once = true,
                                           .deadline = deadline,
                                           .on_connected = count > 1 ? on_connected : NULL},
                                  .owner = &volley,
                                  .on_done = on_done};
        http_forward_start(&volley.forwards[i]);
    }
    while (volley.connected + volley.done < count)
        turn(target);
    if (head_start >= 0) {
        release(&volley, 1);
        uv_run(&target->loop, UV_RUN_NOWAIT);
        clock_sleep(head_start);
    }
    release(&volley, count);
    while (volley.done < count)
        turn(target);

    target->request_count += (int64_t)count;
    for (size_t i = 0; i < count; i++) {
        const struct http_call *call = &volley.forwards[i].call;
        const char *failure = volley.forwards[i].overflowed ? "the answer is over 10 MiB" : NULL;
        answers[i] =
            make_answer(call->response, call->failure ? call->failure_text : failure, arena);
        if (call->failure == HTTP_UNREACHABLE && count == 1)
            error_write(&target->outage, "%s", call->failure_text);
    }
    return answers;
}

struct answer target_send(struct target *target, const struct http_message *request,
                          struct arena *arena)
{
    return *target_send_copies(target, request, 1, -1, arena);
}

static void on_trip_done(struct wire_trip *trip)
{
    trip->owner = NULL;
}

struct answer target_send_faulty(struct target *target, const struct http_message *request,
                                 enum wire_fault fault, struct arena *arena)
{
    if (target_is_down(target))
        return (struct answer){.failure = target->outage.message};
    struct wire_trip trip = {.loop = &target->loop,
                             .client = target->client,
                             .request = request,
                             .arena = arena,
                             .fault = fault,
                             .timeout = target->timeout,
                             .owner = target,
                             .on_done = on_trip_done};
    uv_run(&target->loop, UV_RUN_NOWAIT);
    wire_trip_start(&trip);
    while (trip.owner)
        turn(target);
    target->request_count += (int64_t)trip.deliveries;
    const char *failure = trip.failure ? trip.failure : "the request was lost";
    return make_answer(trip.answers[0], trip.answers[0].status ? NULL : failure, arena);
}

char *target_link(struct slice link, struct slice from, struct arena *arena)
{
    link = slice_cut(&link, '#');
    for (size_t i = 0; i < link.size; i++)
        if ((unsigned char)link.data[i] <= ' ')
            return NULL;
    struct slice path = slice_cut(&from, '?');
    if (slice_starts_with(link, "//"))
        link = slice_of(arena_format(arena, "http:%.*s", SLICE_ARGS(link)));
    if (slice_starts_with_fold(link, "http://") || slice_starts_with_fold(link, "https://"))
        link = slice_from(link, recording_origin(link).size);
    if (slice_starts_with(link, "/"))
        path.size = 0;
    while (path.size && !slice_starts_with(link, "?") && !slice_ends_with(path, "/"))
        path.size--;
    return link.size ? arena_format(arena, "%.*s%.*s", SLICE_ARGS(path), SLICE_ARGS(link)) : NULL;
}
