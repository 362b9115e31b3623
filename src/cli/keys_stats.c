/* idem keys stats */
#include "base/clock.h"
#include "base/escape.h"
#include "cli/keys_print.h"
#include "cli/keys_query.h"

#include <stdio.h>
#include <stdlib.h>

enum { COUNT_SUSPECT = RECORD_UNKNOWN + 1, COUNT_KINDS };
static const char *const count_names[COUNT_KINDS] = {"running", "done", "unknown", "suspect"};

struct tally {
    struct slice name;
    int64_t counts[COUNT_KINDS];
};

struct tallies {
    struct tally *items;
    size_t count;
};

struct census {
    struct tally total;
    struct tallies spaces;
    struct tallies causes;
    int64_t oldest_unknown;
    struct store_usage usage;
};

static struct tally *tally_named(struct tallies *tallies, struct slice name, struct arena *arena)
{
    enum { MOST_NAMES = 1000 };
    for (size_t i = 0; i < tallies->count; i++)
        if (i == MOST_NAMES || slice_equal(tallies->items[i].name, name))
            return &tallies->items[i];
    struct tally *tally = ARENA_PUSH(arena, tallies->items, tallies->count);
    tally->name = tallies->count > MOST_NAMES ? SLICE("(others)") : arena_copy(arena, name);
    return tally;
}

static void count_in(struct tally *tally, const struct record *record)
{
    tally->counts[record->state]++;
    tally->counts[COUNT_SUSPECT] += record->suspect;
}

static bool count_record(struct query *query, const struct record *record, void *context)
{
    struct census *census = context;
    count_in(&census->total, record);
    count_in(tally_named(&census->spaces, record->terms.space, query->arena), record);
    if (record->state == RECORD_UNKNOWN) {
        count_in(tally_named(&census->causes, record->cause, query->arena), record);
        census->oldest_unknown = MINIMUM(census->oldest_unknown, record->claimed_at);
    }
    return true;
}

static struct json *describe_tally(const struct tally *tally, struct arena *arena)
{
    struct json *object = json_make(arena, JSON_OBJECT, SLICE(""));
    for (size_t i = 0; i < COUNT_KINDS; i++)
        keys_set_integer(object, count_names[i], tally->counts[i], arena);
    return object;
}

static void print_census_json(const struct census *census, const char *store, struct arena *arena)
{
    struct json *object = describe_tally(&census->total, arena);
    struct json *spaces = json_make(arena, JSON_OBJECT, SLICE(""));
    struct json *causes = json_make(arena, JSON_OBJECT, SLICE(""));
    for (size_t i = 0; i < census->spaces.count; i++)
        json_set(spaces, census->spaces.items[i].name,
                 describe_tally(&census->spaces.items[i], arena));
    for (size_t i = 0; i < census->causes.count; i++)
        json_set(causes, census->causes.items[i].name,
                 json_make_integer(arena, census->causes.items[i].counts[RECORD_UNKNOWN]));
    json_set(object, SLICE("namespaces"), spaces);
    json_set(object, SLICE("causes"), causes);
    keys_set_time(object, "oldest_unknown", census->oldest_unknown, arena);
    json_set(object, SLICE("store"), json_make(arena, JSON_STRING, slice_of(store)));
    keys_set_integer(object, "bytes", census->usage.bytes, arena);
    keys_print_json(object);
}

static void append_tally(struct buffer *out, const struct tally *tally)
{
    for (size_t i = 0; i < COUNT_KINDS; i++)
        buffer_format(out, "%11s", count_words(tally->counts[i]).text);
    buffer_append_text(out, "  ");
    escape_terminal(out, tally->name);
    buffer_append_byte(out, '\n');
}

static void print_census(const struct census *census, const char *store)
{
    struct buffer out = {0};
    escape_terminal(&out, slice_of(store));
    buffer_format(&out, " holds %s\n\n", size_words(census->usage.bytes).text);
    for (size_t i = 0; i < COUNT_KINDS; i++)
        buffer_format(&out, "%11s", count_names[i]);
    buffer_append_text(&out, "  namespace\n");
    for (size_t i = 0; i < census->spaces.count; i++)
        append_tally(&out, &census->spaces.items[i]);
    if (census->spaces.count != 1)
        append_tally(&out, &census->total);
    if (census->causes.count)
        buffer_format(&out, "\nUnknown outcomes by cause, the oldest claimed at %s:\n",
                      clock_words(census->oldest_unknown).text);
    for (size_t i = 0; i < census->causes.count; i++) {
        const struct tally *cause = &census->causes.items[i];
        buffer_format(&out, "%11s  ", count_words(cause->counts[RECORD_UNKNOWN]).text);
        escape_terminal(&out, cause->name);
        buffer_append_byte(&out, '\n');
    }
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);
}

static int stats(struct query *query)
{
    struct census census = {.total.name = SLICE("(all)"), .oldest_unknown = FOREVER};
    if (!query_scan(query, false, count_record, &census) ||
        !store_measure(query->store, &census.usage, &query->error))
        return query_fail(query);
    if (query->settings->json)
        print_census_json(&census, store_name(query->store), query->arena);
    else
        print_census(&census, store_name(query->store));
    return EXIT_SUCCESS;
}

static int run_stats(const struct invocation *invocation)
{
    return query_run(invocation, stats);
}

static const struct option stats_options[] = {KEYS_COMMON_OPTIONS, {0}};

const struct command keys_stats_command = {
    .name = "keys stats",
    .summary = "count the records in a store",
    .usage = "[OPTION]...",
    .description = "Counts records by namespace and state, and unknown ones by cause. It reads\n"
                   "every record. A suspect record is also counted under its state.",
    .examples = "idem keys stats --store /var/lib/idem/keys.db",
    .options = stats_options,
    .settings_size = sizeof(struct keys_settings),
    .run = run_stats,
};
