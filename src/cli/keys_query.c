#include "cli/keys_query.h"

#include "base/clock.h"
#include "base/instant.h"
#include "base/log.h"
#include "cli/keys_listing.h"

#include <stdlib.h>

enum { ID_BYTES = 8 };

static bool read_time(const char *text, int64_t *time, struct error *error)
{
    struct instant instant;
    int64_t ago = 0;
    if (!text)
        return true;
    if (instant_parse(slice_of(text), &instant))
        *time = instant_milliseconds(instant);
    else if (duration_parse(slice_of(text), &ago, error))
        *time = clock_wall() - ago;
    else
        return error_set(
            error, "\"%s\" is not a time; write 2026-06-02T09:30Z, or 2h for two hours ago", text);
    return true;
}

static bool read_selection(struct query *query, struct error *error)
{
    const struct invocation *invocation = query->invocation;
    if (invocation->operand_count > 1)
        return error_set(error, "give one key, in quotes if it has spaces");
    query->key = invocation->operands[0];
    query->by_state = option_find(invocation->command->options, SLICE("state")) &&
                      command_was_given(invocation, "state");
    if (!read_time(query->settings->since, &query->since, error))
        return error_prefix(error, "--since");
    if (!read_time(query->settings->until, &query->until, error))
        return error_prefix(error, "--until");
    return query->since < query->until || error_set(error, "--since must be before --until");
}

int query_fail(const struct query *query)
{
    return command_fail(query->invocation, &query->error);
}

int query_run(const struct invocation *invocation, int (*body)(struct query *query))
{
    struct query query = {
        .invocation = invocation,
        .settings = invocation->settings,
        .arena = invocation->arena,
        .since = -FOREVER,
        .until = FOREVER,
    };
    if (!read_selection(&query, &query.error))
        return command_misuse(invocation, "%s", query.error.message);

    struct buffer location = {0};
    if (store_locate(query.settings->store, &location, &query.error)) {
        struct store_settings settings = {buffer_text(&location), .must_exist = true};
        query.store = store_open(&settings, &query.error);
    }
    int status = query.store ? body(&query) : query_fail(&query);
    if (query.damaged) {
        log_say("left out %s of the records, as damaged or written by a newer idem",
                count_words(query.damaged).text);
        status = EXIT_ERROR;
    }
    store_close(query.store);
    buffer_free(&location);
    return status;
}

struct words query_id(const struct record *record)
{
    struct hash hash;
    hash_begin(&hash);
    hash_bytes(&hash, digest_slice(&record->terms.slot));
    hash_bytes(&hash, digest_slice(&record->terms.caller));
    struct digest digest = hash_end(&hash);
    struct words id = {0};
    for (size_t i = 0; i < ID_BYTES; i++) {
        id.text[2 * i] = "0123456789abcdef"[digest.bytes[i] >> 4];
        id.text[2 * i + 1] = "0123456789abcdef"[digest.bytes[i] & 15];
    }
    return id;
}

static bool has_wanted_id(const struct query *query, const struct record *record)
{
    return !query->settings->id ||
           slice_is_fold(slice_of(query->settings->id), query_id(record).text);
}

static bool is_selected(const struct query *query, const struct record *record)
{
    const struct keys_settings *settings = query->settings;
    return (!query->key || slice_is(record->terms.key, query->key)) &&
           (!settings->space || slice_is(record->terms.space, settings->space)) &&
           (!query->by_state || record->state == settings->state) &&
           (!settings->suspect || record->suspect) &&
           (!settings->cause || slice_is(record->cause, settings->cause)) &&
           record->claimed_at >= query->since && record->claimed_at < query->until &&
           has_wanted_id(query, record);
}

/* Locks and notes live in the same store. */
static bool is_of_another_kind(const struct row *row)
{
    return row->head.size && (row->head.data[0] == ROW_LOCK || row->head.data[0] == ROW_NOTE);
}

struct scan {
    struct query *query;
    query_visitor *visit;
    void *context;
    bool failed;
};

static bool visit_row(void *context, const struct row *row, int64_t now)
{
    struct scan *scan = context;
    struct record record;
    scan->query->now = now;
    if (!record_from_row(row, now, &record))
        scan->query->damaged += !is_of_another_kind(row);
    else if (is_selected(scan->query, &record))
        scan->failed = !scan->visit(scan->query, &record, scan->context);
    return !scan->failed;
}

bool query_scan(struct query *query, bool only_unsettled, query_visitor *visit, void *context)
{
    struct scan scan = {query, visit, context};
    query->damaged = 0;
    return store_scan(query->store, only_unsettled, visit_row, &scan, &query->error) &&
           !scan.failed;
}

bool query_read(struct query *query, const struct record *address, struct arena *arena,
                struct record *record)
{
    struct row_op get = {ROW_GET, {address->terms.slot, address->terms.caller}, .arena = arena};
    if (!store_apply(query->store, &get, &query->error))
        return false;
    query->now = get.now;
    *record = (struct record){0};
    const struct row *own = row_op_own(&get);
    return !own ||
           (record_from_row(own, get.now, record) && record->result_size == own->body.size) ||
           error_set(&query->error, "the record is damaged, or was written by a newer idem");
}

/* Finding one record */

enum { MOST_CANDIDATES = ROW_MOST_PER_SLOT, SLOW_TO_SCAN = 200000 };

struct search {
    struct digest *slots;
    size_t slot_count;
    struct record *records;
    size_t record_count;
    size_t slots_read;
};

static void add_slot(struct query *query, struct search *search, struct digest slot)
{
    for (size_t i = 0; i < search->slot_count; i++)
        if (digest_equal(&search->slots[i], &slot))
            return;
    if (search->slot_count < MOST_CANDIDATES)
        *ARENA_PUSH(query->arena, search->slots, search->slot_count) = slot;
}

static bool add_slot_of(struct query *query, const struct record *record, void *search)
{
    add_slot(query, search, record->terms.slot);
    return true;
}

static void add_likely_slots(struct query *query, struct search *search)
{
    static const char *const default_spaces[] = {"proxy", "run", "once"};
    for (size_t i = 0; query->key && i < COUNT_OF(default_spaces); i++) {
        const char *space = query->settings->space ? query->settings->space : default_spaces[i];
        add_slot(query, search, row_slot(slice_of(space), slice_of(query->key)));
    }
}

static bool read_slots(struct query *query, struct search *search)
{
    for (; search->slots_read < search->slot_count; search->slots_read++) {
        struct row_op get = {ROW_GET, {search->slots[search->slots_read]}, .arena = query->arena};
        if (!store_apply(query->store, &get, &query->error))
            return false;
        query->now = get.now;
        for (size_t i = 0; i < get.found_count; i++) {
            struct record record;
            if (record_from_row(&get.found[i], get.now, &record) && has_wanted_id(query, &record))
                *ARENA_PUSH(query->arena, search->records, search->record_count) = record;
        }
    }
    return true;
}

/* A key gives its slot only with its namespace, and not at all where the key comes from content.
 * So this tries the usual namespaces and the few unsettled records, and then every record. */
static bool search_store(struct query *query, bool thorough, struct search *search)
{
    add_likely_slots(query, search);
    if (!query_scan(query, true, add_slot_of, search) || !read_slots(query, search))
        return false;
    bool certain = !thorough || query->settings->space || query->settings->id;
    if (search->record_count && certain) {
        query->damaged = 0;
        return true;
    }
    struct store_usage usage;
    if (!store_measure(query->store, &usage, &query->error))
        return false;
    if (usage.rows > SLOW_TO_SCAN) {
        if (!search->record_count && !query->settings->id && !query->settings->search)
            return error_set(&query->error,
                             "no record of the key \"%s\" in the usual places; check its spelling "
                             "and --namespace, or add --search to read all of about %s records",
                             query->key, count_words(usage.rows).text);
        log_say("searching all of about %s records", count_words(usage.rows).text);
    }
    return query_scan(query, false, add_slot_of, search) && read_slots(query, search);
}

static int report_absence(const struct query *query)
{
    const struct keys_settings *settings = query->settings;
    struct slice key = slice_of(query->key);
    bool looks_like_id =
        key.size == 2 * ID_BYTES && strspn(key.data, "0123456789abcdef") == key.size;
    log_say("no record%s%s%s%s%s%s%s in %s; %s", query->key ? " of the key \"" : "",
            query->key ? query->key : "", query->key ? "\"" : "",
            settings->id ? " with the id " : "", settings->id ? settings->id : "",
            settings->space ? " in the namespace " : "", settings->space ? settings->space : "",
            store_name(query->store),
            looks_like_id ? "if that is a record's id, give it with --id"
                          : "it was never claimed, or has been freed, or has expired");
    return EXIT_VIOLATED;
}

static int ask_for_id(const struct search *search)
{
    struct listing listing = {stderr};
    log_say("several records have this key; choose one with --id");
    for (size_t i = 0; i < search->record_count; i++)
        listing_prepare(&listing, &search->records[i]);
    for (size_t i = 0; i < search->record_count; i++)
        listing_print(&listing, listing_prepare(&listing, &search->records[i]));
    listing_end(&listing);
    return EXIT_ERROR;
}

int query_find_one(struct query *query, bool thorough, struct record *record)
{
    if (!query->key && !query->settings->id)
        return command_misuse(query->invocation, "give a key, or a record's id with --id");
    struct search search = {0};
    if (!search_store(query, thorough, &search))
        return query_fail(query);
    if (search.record_count > 1)
        return ask_for_id(&search);
    if (search.record_count && !query_read(query, search.records, query->arena, record))
        return query_fail(query);
    return search.record_count && record->attempt ? EXIT_SUCCESS : report_absence(query);
}
