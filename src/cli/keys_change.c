/* `idem keys resolve` and `forget`. Each changes a record only if it is still as it was read. */
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "cli/keys_listing.h"
#include "cli/keys_print.h"
#include "cli/keys_query.h"

#include <stdlib.h>

enum { LARGEST_BODY = 10 * MIB, MOST_PER_BATCH = 128 };

enum action { ACTION_EXECUTED, ACTION_NOT_EXECUTED, ACTION_COMPENSATED, ACTION_FORGET };

struct change {
    struct query *query;
    enum action action;
    struct buffer body;
    struct record *records;
    size_t count;

    struct listing listing;
    int64_t lost;        /* changed by someone else first */
    int64_t early;       /* freed before their deadline */
    int64_t passed_over; /* in bulk, for having several attempts */
    int64_t in_doubt;    /* still unknown, through an earlier attempt */
};

/* Why the action does not apply to the record, or NULL if it does. */
static const char *objection(enum action action, const struct record *record)
{
    bool for_done = action == ACTION_COMPENSATED || action == ACTION_FORGET;
    if (record->state == RECORD_RUNNING)
        return "its work is still running; wait until it is done or unknown";
    if (record->state == RECORD_UNKNOWN && for_done)
        return "its outcome is unknown; first resolve it with --executed or --not-executed";
    if (record->state == RECORD_DONE && !for_done)
        return "it is already done; to let the work run again, use 'idem keys forget'";
    if (action == ACTION_COMPENSATED && !record->suspect)
        return "it is not suspect, so there is nothing to compensate";
    if (action == ACTION_FORGET && record->suspect)
        return "its work may have happened twice; first resolve it with --compensated";
    return NULL;
}

static int64_t status_for(const struct query *query, const struct record *record)
{
    if (command_was_given(query->invocation, "status"))
        return query->settings->status;
    return keys_is_request(record) ? 200 : 0;
}

static bool check_status(struct query *query, const struct record *record)
{
    int64_t status = status_for(query, record);
    if (keys_is_request(record) && (status < 200 || status > 599))
        return error_set(&query->error, "--status for a request must be from 200 to 599");
    if (slice_is(record->terms.space, "run") && status > 255)
        return error_set(&query->error, "--status for a command must be from 0 to 255");
    return true;
}

static void start_move(struct change *change, struct claim *claim)
{
    switch (change->action) {
    case ACTION_EXECUTED:
        claim_resolve_executed(claim, (struct result){status_for(change->query, &claim->record),
                                                      RECORD_BYTES, buffer_slice(&change->body)});
        break;
    case ACTION_NOT_EXECUTED:
        claim_resolve_not_executed(claim);
        break;
    case ACTION_COMPENSATED:
        claim_resolve_compensated(claim);
        break;
    case ACTION_FORGET:
        claim_forget(claim);
        break;
    }
}

/* Serves the moves together, until each has a verdict. */
static void serve_all(struct query *query, struct claim *claims, size_t count)
{
    struct row_op *first;
    do {
        first = NULL;
        for (struct claim *claim = claims; claim < claims + count; claim++) {
            if (claim_next(claim)) {
                claim->op.next = first;
                first = &claim->op;
            }
        }
        store_apply(query->store, first, &query->error);
    } while (first);
}

static bool has_earlier_attempt(const struct record *record)
{
    return record->suspect && record->attempt > 1;
}

static void report(struct change *change, const struct record *record)
{
    if (change->action == ACTION_NOT_EXECUTED) {
        bool in_doubt = has_earlier_attempt(record);
        change->in_doubt += in_doubt;
        change->early += !in_doubt && keys_is_request(record) &&
                         change->query->now < record->claimed_at + record->terms.deadline;
    }
    listing_print(&change->listing, listing_prepare(&change->listing, record));
}

/* A scan leaves out results, and closing a suspect entry writes its result back. */
static bool read_whole(struct change *change, const struct record *record, struct arena *arena,
                       struct record *whole)
{
    *whole = *record;
    return change->action != ACTION_COMPENSATED || query_read(change->query, record, arena, whole);
}

static bool change_batch(struct change *change, const struct record *records, size_t count)
{
    struct arena arena = {0};
    struct claim *claims = arena_array(&arena, count, sizeof *claims);
    bool well = true;
    for (size_t i = 0; i < count; i++) {
        struct record whole = {0};
        well = well && read_whole(change, &records[i], &arena, &whole);
        claim_init_from(&claims[i], &whole, change->query->now, random_seed());
        claims[i].verdict = well ? CLAIM_LOST : CLAIM_STORE_FAILED;
        if (well && whole.stamp == records[i].stamp)
            start_move(change, &claims[i]);
    }
    serve_all(change->query, claims, count);
    for (size_t i = 0; i < count; i++) {
        if (claims[i].verdict == CLAIM_WRITTEN)
            report(change, &records[i]);
        else if (claims[i].verdict == CLAIM_LOST)
            change->lost++;
        else
            well = false;
        claim_free(&claims[i]);
    }
    arena_free(&arena);
    return well;
}

/* Takes as many records as fit in a short write. */
static size_t batch_size(const struct change *change, size_t first)
{
    size_t count = 0;
    for (size_t bytes = 0; first + count < change->count && count < MOST_PER_BATCH && bytes < MIB;
         count++)
        bytes += change->body.size + change->records[first + count].result_size;
    return count;
}

static void say_of(int64_t count, const char *verb, const char *what)
{
    log_say("%s record%s %s%s", count_words(count).text, count == 1 ? "" : "s", verb, what);
}

static void summarise(const struct change *change)
{
    static const char *const words[] = {"resolved as executed", "resolved as not executed",
                                        "closed as compensated", "forgotten"};
    say_of(change->listing.count, change->query->settings->dry_run ? "would be " : "",
           words[change->action]);
    if (change->in_doubt)
        log_say("an earlier attempt is still unknown, and needs resolving too");
    if (change->early)
        say_of(change->early, "had not reached the deadline; ",
               "make sure that the upstream has stopped working on the request");
    if (change->passed_over)
        say_of(change->passed_over, "had several attempts, and stayed unknown; ",
               "resolve each attempt by its key");
    if (change->lost)
        say_of(change->lost, "changed meanwhile and went untouched; ", "look again");
}

static int change_all(struct change *change)
{
    struct query *query = change->query;
    change->listing = (struct listing){stdout, query->settings->json, !query->settings->dry_run};
    for (size_t i = 0; i < change->count; i++) {
        if (change->action == ACTION_EXECUTED && !check_status(query, &change->records[i]))
            return query_fail(query);
        listing_prepare(&change->listing, &change->records[i]);
    }
    bool well = true;
    for (size_t first = 0, count; well && first < change->count; first += count) {
        count = query->settings->dry_run ? 1 : batch_size(change, first);
        if (query->settings->dry_run)
            report(change, &change->records[first]);
        else
            well = change_batch(change, change->records + first, count);
    }
    listing_end(&change->listing);
    fflush(stdout);
    summarise(change);
    if (!well)
        return query_fail(query);
    return change->lost ? EXIT_VIOLATED : EXIT_SUCCESS;
}

static int change_one(struct change *change)
{
    struct record record;
    int status = query_find_one(change->query, change->action == ACTION_FORGET, &record);
    if (status != EXIT_SUCCESS)
        return status;
    const char *reason = objection(change->action, &record);
    if (reason) {
        log_say("left \"%.*s\" as it is: %s", SLICE_ARGS(record.terms.key), reason);
        return EXIT_VIOLATED;
    }
    change->records = &record;
    change->count = 1;
    status = change_all(change);
    change->records = NULL;
    return status;
}

static bool keep_record(struct query *query, const struct record *record, void *context)
{
    struct change *change = context;
    if (objection(change->action, record))
        return true;
    /* Otherwise a repeated command would go on to answer for the attempt before. */
    if (change->action == ACTION_NOT_EXECUTED && has_earlier_attempt(record)) {
        change->passed_over++;
        return true;
    }
    struct record *copy = ARENA_PUSH(query->arena, change->records, change->count);
    *copy = *record;
    struct slice *texts[] = {&copy->terms.space, &copy->terms.key, &copy->terms.label,
                             &copy->terms.notes, &copy->cause};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = arena_copy(query->arena, *texts[i]);
    return true;
}

static int by_claim_time(const void *a, const void *b)
{
    const struct record *first = a, *second = b;
    return (first->claimed_at > second->claimed_at) - (first->claimed_at < second->claimed_at);
}

static int change_many(struct change *change)
{
    if (!query_scan(change->query, true, keep_record, change))
        return query_fail(change->query);
    if (change->count)
        qsort(change->records, change->count, sizeof *change->records, by_claim_time);
    return change_all(change);
}

/* resolve */

static bool is_bulk(const struct keys_settings *settings)
{
    return settings->cause || settings->since || settings->until;
}

static int resolve(struct query *query)
{
    const struct keys_settings *settings = query->settings;
    struct change change = {query, settings->executed       ? ACTION_EXECUTED
                                   : settings->not_executed ? ACTION_NOT_EXECUTED
                                                            : ACTION_COMPENSATED};
    const char *path = settings->body_file;
    int status;
    if (path && !file_read(strcmp(path, "-") ? path : "/dev/stdin", LARGEST_BODY, &change.body,
                           &query->error))
        status = query_fail(query);
    else
        status = is_bulk(settings) ? change_many(&change) : change_one(&change);
    buffer_free(&change.body);
    return status;
}

static int run_resolve(const struct invocation *invocation)
{
    const struct keys_settings *settings = invocation->settings;
    if (settings->executed + settings->not_executed + settings->compensated != 1)
        return command_misuse(invocation, "say what you found, with exactly one of --executed, "
                                          "--not-executed and --compensated");
    if (!settings->executed && (settings->body_file || command_was_given(invocation, "status")))
        return command_misuse(invocation, "--status and --body-file go only with --executed");
    if ((invocation->operand_count || settings->id) == is_bulk(settings))
        return command_misuse(invocation, "name one record, by its key or --id, or else choose "
                                          "many with --cause, --since or --until");
    return query_run(invocation, resolve);
}

// clang-format off
#define DRY_RUN_OPTION \
    {"dry-run", OPTION_FLAG, KEYS_FIELD(dry_run), NULL, NULL, "list the records, and change nothing"}
// clang-format on

static const struct option resolve_options[] = {
    {"executed", OPTION_FLAG, KEYS_FIELD(executed), NULL, NULL,
     "the work happened: retries get the result that you give"},
    {"not-executed", OPTION_FLAG, KEYS_FIELD(not_executed), NULL, NULL,
     "the work did not happen, and never will: a retry runs it"},
    {"compensated", OPTION_FLAG, KEYS_FIELD(compensated), NULL, NULL,
     "any duplicate has been undone: the record is no longer suspect"},
    {"status", OPTION_NUMBER, KEYS_FIELD(status), "N", NULL,
     "the result's status; by default 200 for a request, and otherwise 0"},
    {"body-file", OPTION_TEXT, KEYS_FIELD(body_file), "FILE", NULL,
     "the result's body, or a command's output; - is stdin"},
    KEYS_FINDING_OPTIONS,
    KEYS_FILTER_OPTIONS,
    DRY_RUN_OPTION,
    KEYS_COMMON_OPTIONS,
    {0},
};

const struct command keys_resolve_command = {
    .name = "keys resolve",
    .summary = "settle an unknown outcome, or close a suspect record",
    .usage = "[KEY] --executed|--not-executed|--compensated [OPTION]...",
    .description =
        "Records what you have found out about work whose outcome idem could not know.\n"
        "Without a key, it resolves every record that --cause, --since and --until\n"
        "select. It lists the records that it changed, as they were before.\n\n"
        "Exits with 1 if the record is missing, is in another state, or changed meanwhile.",
    .examples = "idem keys resolve order-1812 --not-executed\n"
                "idem keys resolve order-1812 --executed --status 201 --body-file charge.json\n"
                "idem keys resolve --cause shutdown --since 2h --not-executed --dry-run",
    .options = resolve_options,
    .settings_size = sizeof(struct keys_settings),
    .takes_operands = true,
    .run = run_resolve,
};

/* forget */

static int forget(struct query *query)
{
    return change_one(&(struct change){query, ACTION_FORGET});
}

static int run_forget(const struct invocation *invocation)
{
    return query_run(invocation, forget);
}

static const struct option forget_options[] = {
    KEYS_FINDING_OPTIONS,
    DRY_RUN_OPTION,
    KEYS_COMMON_OPTIONS,
    {0},
};

const struct command keys_forget_command = {
    .name = "keys forget",
    .summary = "delete a finished record, so that its work can run again",
    .usage = "KEY [OPTION]...",
    .description = "Deletes a done record. The next use of its key runs the work again.\n\n"
                   "Exits with 1 if the record is missing, running, unknown or suspect.",
    .examples = "idem keys forget nightly-report --namespace run",
    .options = forget_options,
    .settings_size = sizeof(struct keys_settings),
    .takes_operands = true,
    .run = run_forget,
};
