#include "gateway/former.h"

#include "base/random.h"

struct audit {
    const struct policy *policy;
    struct arena scratch;
    const struct route *route; /* the first that overlooks a record */
};

static bool audit_row(void *context, const struct row *row, int64_t now)
{
    struct audit *audit = context;
    struct record record;
    if (!record_from_row(row, now, &record) || !record.terms.natural ||
        !slice_equal(record.terms.space, audit->policy->space))
        return true;
    struct http_message request = {.target = record.terms.label};
    request.method = slice_cut(&request.target, ' ');
    const struct route *route = policy_route(audit->policy, &request, &audit->scratch);
    arena_reset(&audit->scratch);
    if (route_overlooks(route, record.terms.caller_rule))
        audit->route = route;
    return !audit->route;
}

/* Through a connection of its own, since a reload must not hold up requests. */
static bool audit_store(const char *location, const struct policy *policy, struct error *error)
{
    struct store *store = store_open(&(struct store_settings){location, .must_exist = true}, error);
    if (!store)
        return false;
    struct audit audit = {policy};
    bool scanned = store_scan(store, false, audit_row, &audit, error);
    store_close(store);
    arena_free(&audit.scratch);
    if (audit.route)
        return error_set(error,
                         "the route \"%s\" has live keys that were made under another caller "
                         "setting, and their requests would run again. Add that setting to the "
                         "route, as in former_caller: credentials",
                         audit.route->name);
    return scanned;
}

bool former_check_policy(struct store *store, const char *location, const struct policy *policy,
                         struct error *error)
{
    struct digest rules;
    if (!policy_natural_rules(policy, &rules))
        return true;
    struct arena memory = {0};
    struct row_op op = {
        ROW_GET, {.slot = row_slot(SLICE("note of callers"), policy->space)}, .arena = &memory};
    bool sound = store_apply(store, &op, error);
    const struct row *note = sound ? row_op_own(&op) : NULL;
    if (sound && !(note && slice_equal(note->body, digest_slice(&rules)))) {
        op = (struct row_op){note ? ROW_REPLACE : ROW_INSERT,
                             row_note(op.row.slot, digest_slice(&rules), random_seed()),
                             .expected = note ? note->stamp : 0, .arena = &memory};
        sound = audit_store(location, policy, error) && store_apply(store, &op, error);
    }
    arena_free(&memory);
    return sound;
}

struct search {
    struct visit *visit;
    former_callback *on_done;
    void *context;
    size_t slots_read;
    struct errand errand;
    struct row_op op;
    struct arena found;
};

static void on_read(struct errand *errand);

static void read_next(struct search *search)
{
    const struct admission *admission = &search->visit->admission;
    if (search->slots_read == admission->former_count) {
        search->on_done(search->context, NULL);
        return;
    }
    /* No natural key has this caller, so no body comes back. */
    struct row address = {admission->former_slots[search->slots_read++], .caller = {{1}}};
    search->op = (struct row_op){ROW_GET, address, .arena = &search->found};
    search->errand = (struct errand){.op = &search->op, .on_return = on_read};
    mailbox_send(&search->visit->worker->mailbox, &search->errand);
}

static void on_read(struct errand *errand)
{
    struct search *search = CONTAINER_OF(errand, struct search, errand);
    arena_free(&search->found);
    if (search->op.result == ROW_FAILED)
        search->on_done(search->context, &(enum fate){FATE_STORE_UNAVAILABLE});
    else if (search->op.found_count)
        search->on_done(search->context, &(enum fate){FATE_CALLER_CHANGED});
    else
        read_next(search);
}

void former_search(struct visit *visit, former_callback *on_done, void *context)
{
    struct search *search = ARENA_NEW(&visit->exchange->arena, struct search);
    *search = (struct search){visit, on_done, context};
    read_next(search);
}
