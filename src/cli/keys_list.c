/* idem keys list
 *
 * Lines pass through a sorter, which also keeps a slow reader from holding up the store. */
#include "base/log.h"
#include "cli/keys_listing.h"
#include "cli/keys_query.h"
#include "table/sorter.h"

#include <endian.h>
#include <stdlib.h>

enum { SORT_MEMORY = 32 * MIB };

/* In big-endian numbers, which order as bytes do. */
struct sort_key {
    uint64_t claimed_at;
    uint64_t slot;
    uint64_t caller;
};

struct sorting {
    struct sorter *sorter;
    struct listing listing;
};

static bool add_to_sorter(struct query *query, const struct record *record, void *context)
{
    struct sorting *sorting = context;
    struct sort_key key = {htobe64((uint64_t)record->claimed_at),
                           htobe64(digest_number(&record->terms.slot)),
                           htobe64(digest_number(&record->terms.caller))};
    return sorter_add(sorting->sorter, slice_make(&key, sizeof key),
                      listing_prepare(&sorting->listing, record), &query->error);
}

static bool print_sorted(struct query *query, struct sorting *sorting)
{
    if (!sorter_start(sorting->sorter, &query->error))
        return false;
    struct sort_key last = {0};
    for (struct sorted_row sorted; sorter_next(sorting->sorter, &sorted);) {
        /* A scan of a server can give a row twice. */
        if (!slice_equal(sorted.key, slice_make(&last, sizeof last)))
            listing_print(&sorting->listing, sorted.value);
        memcpy(&last, sorted.key.data, sizeof last);
    }
    return sorter_check(sorting->sorter, &query->error);
}

static int list(struct query *query)
{
    const struct keys_settings *settings = query->settings;
    bool only_unsettled =
        settings->suspect || settings->cause || (query->by_state && settings->state != RECORD_DONE);
    struct sorting sorting = {sorter_new(SORT_MEMORY), {stdout, settings->json}};
    bool listed =
        query_scan(query, only_unsettled, add_to_sorter, &sorting) && print_sorted(query, &sorting);
    if (listed && !sorting.listing.count && !settings->json)
        log_say("no such records in %s", store_name(query->store));
    /* An array that was cut short must not parse as a whole one. */
    sorting.listing.json &= listed;
    listing_end(&sorting.listing);
    sorter_free(sorting.sorter);
    return listed ? EXIT_SUCCESS : query_fail(query);
}

static int run_list(const struct invocation *invocation)
{
    return query_run(invocation, list);
}

static const struct option list_options[] = {
    {"state", OPTION_CHOICE, KEYS_FIELD(state), "running|done|unknown", NULL,
     "only records in this state"},
    {"suspect", OPTION_FLAG, KEYS_FIELD(suspect), NULL, NULL,
     "only records whose work may have happened twice"},
    KEYS_FILTER_OPTIONS,
    KEYS_COMMON_OPTIONS,
    {0},
};

const struct command keys_list_command = {
    .name = "keys list",
    .summary = "list the records in a store",
    .usage = "[OPTION]...",
    .description =
        "Lists records, oldest first. The outcome of a done record is its status, and that\n"
        "of an unknown one is its cause. It is safe to run beside a gateway.",
    .examples = "idem keys list --state unknown\n"
                "idem keys list --suspect --json\n"
                "idem keys list --namespace run --since 24h",
    .options = list_options,
    .settings_size = sizeof(struct keys_settings),
    .run = run_list,
};
