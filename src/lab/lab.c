#include "lab/lab.h"

#include "base/escape.h"
#include "base/units.h"
#include "lab/assets.h"
#include "lab/desk.h"
#include "json/read.h"

#include <inttypes.h>

enum { LARGEST_CALL = 64 * 1024, MOST_COPIES = 2 };

/* One click. It lives in its exchange's arena. */
struct click {
    struct http_exchange *exchange;
    struct http_message request;
    struct wire_trip trips[MOST_COPIES];
    size_t copies, running;
    int64_t served_before;
};

static void refuse(struct http_exchange *exchange, int status, const char *detail)
{
    http_reply_problem(exchange, &(struct http_problem){status, "lab_refused", detail});
    http_release(exchange);
}

/* Replies with `text`, the truth and `ending`, and frees `text`. */
static void reply_with_truth(struct http_exchange *exchange, struct buffer *text,
                             const char *ending)
{
    struct lab *lab = exchange->context;
    struct error error = {"The Lab is stopping."};
    if (lab->stopping || !rig_write_truth(&lab->rig, text, &error)) {
        refuse(exchange, 500, error.message);
    } else {
        buffer_append_text(text, ending);
        http_reply_with(exchange, 200, "application/json", buffer_slice(text));
        http_release(exchange);
    }
    buffer_free(text);
}

static void write_answer(struct buffer *out, const struct http_message *answer)
{
    buffer_format(out, "{\"status\":%d,\"replayed\":%s,\"body\":", answer->status,
                  http_header_find(answer, "Idempotent-Replayed") ? "true" : "false");
    escape_json(out, answer->body);
    buffer_append_byte(out, '}');
}

static void on_trip_done(struct wire_trip *done)
{
    struct click *click = done->owner;
    if (--click->running)
        return;
    const struct lab *lab = click->exchange->context;
    struct buffer text = {0};
    buffer_append_text(&text, "{\"trips\":[");
    for (const struct wire_trip *trip = click->trips; trip < click->trips + click->copies; trip++) {
        buffer_append_text(&text, trip == click->trips ? "{\"seen\":" : ",{\"seen\":");
        write_answer(&text, &trip->seen);
        buffer_append_text(&text, ",\"answers\":[");
        for (size_t i = 0; i < trip->deliveries; i++) {
            buffer_append_text(&text, i ? "," : "");
            write_answer(&text, &trip->answers[i]);
        }
        buffer_append_text(&text, "]}");
    }
    int64_t served = lab->rig.served - click->served_before;
    buffer_format(&text, "],\"served\":%" PRId64 ",\"truth\":", served);
    reply_with_truth(click->exchange, &text, "}");
}

static bool is_target(struct slice path)
{
    for (size_t i = 0; i < path.size; i++)
        if (path.data[i] <= ' ' || path.data[i] > '~')
            return false;
    return slice_starts_with(path, "/");
}

/* Returns what is wrong with the input, or NULL. */
static const char *read_request(const struct json *input, struct http_message *request,
                                struct arena *arena)
{
    struct slice key = json_text(json_get(input, "key"));
    request->method = json_text(json_get(input, "method"));
    request->target = json_text(json_get(input, "path"));
    request->body = json_text(json_get(input, "body"));
    if (request->body.size)
        http_header_set(request, arena, "Content-Type", SLICE("application/json"));
    if (key.size)
        http_header_set(request, arena, KEY_HEADER, key);
    if (!http_is_token(request->method) || !is_target(request->target))
        return "A path starts with / and has no spaces, as in /accounts/acc_42.";
    return http_is_header_value(key) ? NULL : "That key cannot be sent in a header.";
}

static void send_click(struct lab *lab, struct http_exchange *exchange, const struct json *input)
{
    struct rig *rig = &lab->rig;
    struct click *click = ARENA_NEW(&exchange->arena, struct click);
    const char *mistake = read_request(input, &click->request, &exchange->arena);
    bool gateway = json_is_true(json_get(input, "gateway"));
    bool provider = slice_starts_with(click->request.target, "/provider/");
    struct slice name = json_text(json_get(input, "fault"));
    bool behind = slice_is(name, "lose-behind");
    enum wire_fault fault = behind && !gateway ? WIRE_LOSE_RESPONSE : WIRE_NONE;
    if (mistake || (name.size && !behind && !wire_fault_find(name, &fault))) {
        refuse(exchange, 400, mistake ? mistake : "There is no such fault.");
        return;
    }
    wire_set_next(rig->second_wire, behind && gateway ? WIRE_LOSE_RESPONSE : WIRE_NONE);

    click->exchange = exchange;
    click->served_before = rig->served - provider;
    click->copies = click->running = json_is_true(json_get(input, "twice")) ? MOST_COPIES : 1;
    for (size_t i = 0; i < click->copies; i++) {
        click->trips[i] = (struct wire_trip){
            .loop = lab->loop,
            .client = rig->clients[gateway    ? RIG_GATEWAY
                                   : provider ? RIG_PROVIDER
                                              : RIG_SAMPLE],
            .request = &click->request,
            .arena = &exchange->arena,
            .fault = fault,
            .timeout = MINUTE,
            .owner = click,
            .on_done = on_trip_done,
        };
        wire_trip_start(&click->trips[i]);
    }
}

static void on_call(struct http_exchange *exchange)
{
    struct lab *lab = exchange->context;
    if (exchange->gone || lab->stopping) {
        http_release(exchange);
        return;
    }
    const struct json *input = json_read(exchange->request.body, NULL, &exchange->arena, NULL);
    struct slice path = http_path(&exchange->request);
    if (slice_is(path, "/api/send")) {
        send_click(lab, exchange, input);
        return;
    }
    struct error error = {"There is no such call."};
    if (slice_is(path, "/api/resolve")
            ? desk_resolve(lab->rig.store, json_text(json_get(input, "id")),
                           json_is_true(json_get(input, "executed")), &error)
            : slice_is(path, "/api/reset") && rig_reset(&lab->rig, &error))
        reply_with_truth(exchange, &(struct buffer){0}, "");
    else
        refuse(exchange, 400, error.message);
}

static void serve_asset(struct http_exchange *exchange)
{
    struct slice path = http_path(&exchange->request);
    const struct asset *asset = assets;
    while (asset->path && !slice_is(slice_is(path, "/") ? SLICE("/index.html") : path, asset->path))
        asset++;
    if (!asset->path) {
        refuse(exchange, 404, "There is no such page.");
        return;
    }
    http_reply_with(exchange, 200, asset->media_type, slice_make(asset->bytes, asset->size));
    http_release(exchange);
}

/* Another site's page gives itself away by its Origin or, after DNS rebinding, by its Host. */
static bool is_from_our_page(struct http_exchange *exchange)
{
    struct slice host = http_header(&exchange->request, "Host");
    const char *ours = arena_format(&exchange->arena, "http://%.*s", SLICE_ARGS(host));
    const struct http_header *origin = http_header_find(&exchange->request, "Origin");
    struct url url;
    struct error error;
    return url_parse(slice_of(ours), &url, &exchange->arena, &error) && url_is_loopback(&url) &&
           (!origin || slice_is(origin->value, ours));
}

static void on_request(struct http_exchange *exchange)
{
    if (!is_from_our_page(exchange))
        refuse(exchange, 403, "The Lab answers only its own page.");
    else if (http_method_is_safe(exchange->request.method))
        serve_asset(exchange);
    else if (!slice_is(http_media_type(&exchange->request), "application/json"))
        refuse(exchange, 415, "Calls are in JSON.");
    else
        http_read_body(exchange, LARGEST_CALL, on_call);
}

static void on_response(struct http_exchange *exchange, struct http_message *response)
{
    struct arena *arena = &exchange->arena;
    http_header_set(response, arena, "Content-Security-Policy",
                    SLICE("default-src 'self'; img-src data:; frame-ancestors 'none'"));
    http_header_set(response, arena, "X-Content-Type-Options", SLICE("nosniff"));
    http_header_set(response, arena, "Cache-Control", SLICE("no-store"));
}

bool lab_start(struct lab *lab, uv_loop_t *loop, const char *listen, struct error *error)
{
    struct url address;
    if (!url_parse_address(slice_of(listen), &address, &lab->rig.memory, error))
        return error_prefix(error, "--listen");
    if (!url_is_loopback(&address))
        return error_set(error, "the Lab has no log-in, so it listens only on loopback; pass an "
                                "address such as 127.0.0.1:8090");
    struct http_server_options options = {listen, .context = lab, .on_request = on_request,
                                          .on_response = on_response};
    lab->loop = loop;
    lab->server = http_server_start(loop, &options, error);
    return lab->server && rig_start(&lab->rig, loop, error);
}

void lab_stop(struct lab *lab)
{
    if (lab->stopping)
        return;
    lab->stopping = true;
    if (lab->server)
        http_server_close(lab->server);
    rig_stop(&lab->rig);
}

void lab_free(struct lab *lab)
{
    rig_free(&lab->rig);
}
