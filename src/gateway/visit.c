#include "gateway/visit.h"

#include "base/clock.h"
#include "base/escape.h"
#include "policy/cors.h"

struct visit *visit_begin(struct http_exchange *exchange)
{
    struct visit *visit = ARENA_NEW(&exchange->arena, struct visit);
    visit->exchange = exchange;
    visit->worker = exchange->context;
    visit->edition = visit->worker->commons->edition;
    const struct policy *policy = visit->edition->policy;
    visit->admission.route = &policy->routes[policy->route_count - 1];
    visit->fate = FATE_REJECTED;
    exchange->owner = visit;
    return visit;
}

/* The server refuses some requests before the gateway has seen them. */
static struct visit *visit_of(struct http_exchange *exchange)
{
    return exchange->owner ? exchange->owner : visit_begin(exchange);
}

bool visit_only_observes(const struct visit *visit)
{
    return visit->edition->policy->settings.mode == MODE_OBSERVE;
}

int64_t visit_spare_memory(const struct visit *visit)
{
    return budget_spare(visit->exchange->account.budget);
}

struct tally *visit_tally(const struct visit *visit)
{
    return visit->edition->tallies[visit->admission.route->index];
}

struct http_client *visit_upstream(const struct visit *visit)
{
    struct worker *worker = visit->worker;
    return edition_client(visit->edition, visit->admission.route, worker->number, &worker->loop);
}

void visit_warn(const struct visit *visit, const char *format, ...)
{
    const struct terms *terms = &visit->admission.terms;
    struct buffer line = {0};
    escape_terminal(&line, terms->label);
    buffer_append_text(&line, ", key ");
    escape_json(&line, terms->key);
    buffer_append_text(&line, ": ");
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    journal_say(visit->worker->commons->journal, "%s", buffer_text(&line));
    buffer_free(&line);
}

void visit_warn_unknown(const struct visit *visit, const char *cause)
{
    struct buffer store = {0};
    escape_shell(&store, slice_of(store_name(courier_store(visit->worker->commons->courier))));
    visit_warn(visit, "outcome unknown (%s); see: idem keys list --state unknown --store %s", cause,
               buffer_text(&store));
    buffer_free(&store);
}

/* The access log */

struct field {
    const char *name;
    struct slice text; /* if empty, and not a number, the field is left out */
    int64_t number;
    bool is_number;
};

static bool needs_quotes(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~' || text.data[i] == '"' ||
            text.data[i] == '\\')
            return true;
    return false;
}

static void write_field(struct buffer *line, const struct field *field, bool as_json)
{
    if (as_json)
        buffer_append_text(line, line->size ? ",\"" : "{\"");
    else if (line->size)
        buffer_append_byte(line, ' ');
    buffer_append_text(line, field->name);
    buffer_append_text(line, as_json ? "\":" : "=");

    if (field->is_number) {
        buffer_append_integer(line, field->number);
    } else if (!needs_quotes(field->text)) {
        buffer_append_text(line, as_json ? "\"" : "");
        buffer_append(line, field->text);
        buffer_append_text(line, as_json ? "\"" : "");
    } else if (as_json) {
        escape_json(line, field->text);
    } else {
        struct buffer quoted = {0};
        escape_json(&quoted, field->text);
        escape_terminal(line, buffer_slice(&quoted));
        buffer_free(&quoted);
    }
}

/* The query is left out, since it can hold credentials. */
static void log_access(const struct visit *visit, uint64_t nanoseconds, bool as_json)
{
    const struct http_exchange *exchange = visit->exchange;
    struct words time = clock_words(clock_wall());
    const struct field fields[] = {
        {"time", slice_of(time.text)},
        {"client", slice_of(exchange->peer)},
        {"method", exchange->request.method},
        {"path", http_path(&exchange->request)},
        {"status", .number = exchange->status, .is_number = true},
        {"bytes", .number = exchange->bytes_sent, .is_number = true},
        {"microseconds", .number = (int64_t)(nanoseconds / 1000), .is_number = true},
        {"route", slice_of(visit->admission.route->name)},
        {"outcome", slice_of(fates[visit->fate].code)},
        {"error", slice_of(exchange->code)},
        {"key", visit->admission.terms.key},
    };
    struct buffer *line = &visit->worker->log_line;
    buffer_clear(line);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].is_number || fields[i].text.size)
            write_field(line, &fields[i], as_json);
    buffer_append_text(line, as_json ? "}\n" : "\n");
    journal_write(visit->worker->commons->journal, buffer_slice(line));
}

static void report(const struct visit *visit)
{
    struct tally *tally = visit_tally(visit);
    uint64_t nanoseconds = uv_hrtime() - visit->exchange->started;
    tally->requests[visit->fate]++;
    histogram_add(&tally->duration, nanoseconds);
    enum access_log style = visit->edition->policy->settings.access_log;
    if (style != ACCESS_LOG_OFF)
        log_access(visit, nanoseconds, style == ACCESS_LOG_JSON);
}

void visit_settle(struct visit *visit, enum fate fate)
{
    visit->fate = fate;
    visit->fate_pending = false;
    if (visit->over)
        report(visit);
}

void visit_on_finish(struct http_exchange *exchange)
{
    struct visit *visit = visit_of(exchange);
    visit->over = true;
    if (!visit->fate_pending)
        report(visit);
}

void visit_on_response(struct http_exchange *exchange, struct http_message *response)
{
    const struct visit *visit = visit_of(exchange);
    bool own = exchange->code || (visit->fate == FATE_REPLAYED && !visit_only_observes(visit));
    cors_amend(visit->edition->policy, &exchange->request, response, own, &exchange->arena);
}

void visit_refuse(struct visit *visit, enum fate fate)
{
    visit->fate = fate;
    http_reply_problem(visit->exchange, &fates[fate]);
}
