/* What the `idem keys` commands share: their settings, and finding the records that those name. */
#pragma once

#include "cli/command.h"
#include "store/store.h"

struct keys_settings {
    const char *store;
    const char *space;
    const char *id;
    bool search;
    bool json;

    /* Filters. */
    enum record_state state;
    bool suspect;
    const char *cause;
    const char *since;
    const char *until;

    /* Of one command each. */
    bool body;
    bool executed;
    bool not_executed;
    bool compensated;
    int64_t status;
    const char *body_file;
    bool dry_run;
};

// clang-format off
#define KEYS_FIELD(name) offsetof(struct keys_settings, name)
#define KEYS_COMMON_OPTIONS \
    {"store", OPTION_TEXT, KEYS_FIELD(store), "STORE", NULL, \
     "a SQLite file, or a postgres:// or redis:// URL; else a file in your state folder", \
     .from_environment = true}, \
    {"namespace", OPTION_TEXT, KEYS_FIELD(space), "NAME", NULL, "only records of this namespace"}, \
    {"json", OPTION_FLAG, KEYS_FIELD(json), NULL, NULL, "print JSON"}
#define KEYS_FINDING_OPTIONS \
    {"id", OPTION_TEXT, KEYS_FIELD(id), "ID", NULL, "the record's id, where several share a key"}, \
    {"search", OPTION_FLAG, KEYS_FIELD(search), NULL, NULL, \
     "read every record to find the key, even in a large store"}
#define KEYS_FILTER_OPTIONS \
    {"cause", OPTION_TEXT, KEYS_FIELD(cause), "CAUSE", NULL, "only records with this cause"}, \
    {"since", OPTION_TEXT, KEYS_FIELD(since), "TIME", NULL, \
     "only records claimed since then: 2026-06-02T09:30Z, or 2h for two hours ago"}, \
    {"until", OPTION_TEXT, KEYS_FIELD(until), "TIME", NULL, "only records claimed before then"}
// clang-format on

struct query {
    const struct invocation *invocation;
    const struct keys_settings *settings;
    struct arena *arena;
    struct store *store;
    struct error error;

    const char *key; /* the operand, or NULL */
    bool by_state;
    int64_t since;
    int64_t until;

    int64_t now;     /* the store's clock at its last answer */
    int64_t damaged; /* rows that the last scan could not read */
};

/* Opens the store, calls `body` and closes the store. All give exit statuses. */
int query_run(const struct invocation *invocation, int (*body)(struct query *query));
/* Prints query->error. */
int query_fail(const struct query *query);

/* Tells a record from others with its key, and stays the same throughout its life. */
struct words query_id(const struct record *record);

/* Gets each record that the filters, key and id select, without its result, for the length of the
 * call. Returns false, with query->error set, to fail the scan. */
typedef bool query_visitor(struct query *query, const struct record *record, void *context);
bool query_scan(struct query *query, bool only_unsettled, query_visitor *visit, void *context);

/* Reads the record at `address` as it is now, with its result, into `arena`. Gives attempt 0 if it
 * has gone. */
bool query_read(struct query *query, const struct record *address, struct arena *arena,
                struct record *record);

/* Reads the one record that the key or id names, or says why not. Gives an exit status. A
 * `thorough` search reads the whole store unless it knows the namespace, so that it cannot miss a
 * finished record with the same key. */
int query_find_one(struct query *query, bool thorough, struct record *record);
