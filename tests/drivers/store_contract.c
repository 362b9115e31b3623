/* What core/row.h and store/store.h promise, asked of any store.
 * Usage: store_contract LOCATION [resident] [resident]
 *
 * Two connections stand for two processes. Each "resident" makes one of them a gateway's.
 * Set STORE_CANNOT_PUT_OFF for a server that was set up for an earlier idem. */
#include "base/clock.h"
#include "base/random.h"
#include "store/store.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static struct store *one, *two;
static struct arena arena;
static struct error error;
static uint64_t stamps;
static int64_t run;

static struct digest slot_of(const char *space, int number)
{
    char key[48];
    snprintf(key, sizeof key, "%lld/%d", (long long)run, number);
    return row_slot(slice_of(space), slice_of(key));
}

static struct row new_row(const char *space, int number, const char *caller)
{
    return (struct row){
        .slot = slot_of(space, number),
        .caller = hash_of(slice_of(caller)),
        .stamp = row_stamp(&stamps),
        .keep = FOREVER,
        .head = arena_copy(&arena, slice_of(space)),
        .body = arena_copy(&arena, slice_of(caller)),
    };
}

/* Each test has a namespace of its own. */
#define ROW(number, caller) new_row(__func__, number, caller)

static struct row_op serve(struct store *store, struct row_op op)
{
    op.arena = &arena;
    if (!store_apply(store, &op, &error))
        fail_msg("%s", error.message);
    return op;
}

static struct row_op get(struct store *store, struct row row)
{
    struct row_op op = serve(store, (struct row_op){ROW_GET, row});
    assert_int_equal(op.result, ROW_FOUND);
    return op;
}

static struct row_op insert(struct store *store, struct row row)
{
    return serve(store, (struct row_op){ROW_INSERT, row});
}

static struct row_op replace(struct store *store, struct row row, uint64_t expected)
{
    return serve(store, (struct row_op){ROW_REPLACE, row, expected});
}

static struct row_op delete_row(struct store *store, struct row row, uint64_t expected)
{
    return serve(store, (struct row_op){ROW_DELETE, row, expected});
}

#define assert_applied(op) assert_int_equal((op).result, ROW_APPLIED)

static void assert_found(struct row_op op, size_t count)
{
    assert_int_equal(op.result, ROW_FOUND);
    assert_int_equal(op.found_count, count);
}

static void assert_holds(struct row_op op, struct row row)
{
    assert_int_equal(op.result, ROW_FOUND);
    const struct row *own = row_op_own(&op);
    assert_non_null(own);
    assert_true(digest_equal(&own->slot, &row.slot));
    assert_int_equal(own->stamp, row.stamp);
    assert_int_equal(own->unsettled, row.unsettled);
    assert_int_equal(own->keep, row.keep);
    assert_true(slice_equal(own->head, row.head));
    assert_true(slice_equal(own->body, row.body));
}

static void wait_for_expiry(struct row row)
{
    while (get(one, row).found_count)
        clock_sleep(2);
}

static void the_first_insert_wins(void **state)
{
    struct row first = ROW(1, "ann"), second = ROW(1, "ann");
    assert_found(get(one, first), 0);
    assert_found(get(two, first), 0);
    struct row_op written = insert(one, first);
    assert_applied(written);
    assert_holds(insert(two, second), first);
    assert_holds(insert(one, second), first);
    assert_int_equal(get(two, first).found[0].written_at, written.now);
    assert_true(llabs(written.now - clock_wall()) < HOUR);
    assert_found(get(two, ROW(2, "ann")), 0);
}

static void a_write_needs_the_current_stamp(void **state)
{
    struct row old = ROW(1, "ann"), next = ROW(1, "ann"), late = ROW(1, "ann");
    old.unsettled = true;
    next.keep = DAY;
    assert_found(replace(one, next, old.stamp), 0);
    assert_found(delete_row(one, next, old.stamp), 0);
    assert_applied(insert(one, old));
    assert_holds(replace(two, next, old.stamp + 1), old);
    assert_applied(replace(two, next, old.stamp));
    assert_holds(replace(one, late, old.stamp), next);
    assert_holds(delete_row(one, late, old.stamp), next);
    assert_applied(delete_row(one, late, next.stamp));
    assert_found(get(two, late), 0);
    assert_applied(insert(two, late));
    assert_holds(get(one, late), late);
}

static void callers_share_a_slot_but_not_their_bodies(void **state)
{
    struct row ann = ROW(1, "ann"), bob = ROW(1, "bob"), eve = ROW(1, "eve");
    ann.unsettled = true;
    assert_applied(insert(one, ann));
    struct row_op refused = insert(two, bob);
    assert_found(refused, 1);
    assert_true(slice_equal(refused.found[0].head, ann.head));
    assert_int_equal(refused.found[0].body.size, 0);

    struct row_op join = {ROW_INSERT, bob, .known = &ann.stamp, .known_count = 1};
    assert_applied(serve(two, join));
    join.row = eve;
    assert_found(serve(one, join), 2);
    assert_found(replace(one, eve, ann.stamp), 2);
    assert_found(delete_row(one, bob, ann.stamp), 2);
    assert_holds(get(one, bob), bob);

    /* A known row that has gone is no obstacle. */
    assert_applied(delete_row(two, ann, ann.stamp));
    join.known = (uint64_t[]){ann.stamp, bob.stamp};
    join.known_count = 2;
    assert_applied(serve(one, join));
}

static void a_slot_can_be_filled(void **state)
{
    uint64_t known[ROW_MOST_PER_SLOT];
    struct row row;
    struct row_op ops[ROW_MOST_PER_SLOT];
    for (size_t i = 0; i < ROW_MOST_PER_SLOT; i++) {
        row = ROW(1, arena_format(&arena, "caller %zu", i));
        known[i] = row.stamp;
        ops[i] = (struct row_op){ROW_INSERT, row, 0, known, i, &arena};
        ops[i].next = i + 1 < ROW_MOST_PER_SLOT ? &ops[i + 1] : NULL;
    }
    assert_true(store_apply(one, ops, &error));
    assert_found(get(two, row), ROW_MOST_PER_SLOT);
    assert_holds(get(two, row), row);
}

static void any_bytes_come_back(void **state)
{
    static const size_t sizes[] = {0, 1, 5000, 3 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct row row = ROW((int)i, "ann");
        char *bytes = arena_array(&arena, sizes[i], 1);
        for (size_t at = 0; at < sizes[i]; at++)
            bytes[at] = (char)(at * 7);
        row.head = SLICE("\0\xff\r\n'\"\\");
        row.body = slice_make(sizes[i] ? bytes : NULL, sizes[i]);
        row.stamp = UINT64_MAX - i;
        assert_applied(insert(one, row));
        assert_holds(get(two, row), row);
        assert_holds(delete_row(two, row, row.stamp - 1), row);
    }
}

static void an_expired_row_is_absent(void **state)
{
    for (int unsettled = 0; unsettled < 2; unsettled++) {
        struct row old = ROW(unsettled, "ann"), next = ROW(unsettled, "ann");
        old.keep = 1;
        old.unsettled = unsettled;
        assert_applied(insert(two, old));
        wait_for_expiry(old);
        assert_found(replace(one, next, old.stamp), 0);
        assert_found(delete_row(two, next, old.stamp), 0);
        assert_applied(insert(one, next));
        assert_found(get(two, next), 1);
        assert_holds(get(two, next), next);
    }
}

static void purging_takes_only_expired_rows(void **state)
{
    struct row kept = ROW(1, "ann"), brief = ROW(1, "bob"), marker = ROW(2, "ann");
    struct row reused = ROW(3, "ann");
    brief.keep = marker.keep = reused.keep = 1;
    kept.keep = DAY;
    assert_applied(insert(one, kept));
    assert_applied(serve(one, (struct row_op){ROW_INSERT, brief, 0, &kept.stamp, 1}));
    assert_applied(insert(one, reused));
    assert_applied(insert(one, marker));
    wait_for_expiry(marker);
    reused = ROW(3, "ann");
    assert_applied(insert(one, reused));
    for (bool more = true; more;)
        assert_true(store_purge(two, &more, &error));
    assert_found(get(one, kept), 1);
    assert_holds(get(one, kept), kept);
    assert_holds(get(one, reused), reused);

    struct store_usage usage;
    assert_true(store_measure(one, &usage, &error));
    assert_true(usage.rows >= 0 && usage.bytes > 0);
}

static void apply_all(struct store *store, struct row_op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ops[i].arena = &arena;
        ops[i].next = i + 1 < count ? &ops[i + 1] : NULL;
    }
    if (!store_apply(store, ops, &error))
        fail_msg("%s", error.message);
}

static void a_batch_keeps_the_order_of_each_slot(void **state)
{
    struct row a = ROW(1, "ann"), b = ROW(1, "ann"), c = ROW(1, "ann"), other = ROW(2, "ann");
    a.unsettled = true;
    struct row_op ops[] = {
        {ROW_GET, a},
        {ROW_INSERT, a},
        {ROW_INSERT, other},
        {ROW_INSERT, b},
        {ROW_REPLACE, b, a.stamp},
        {ROW_GET, a},
        {ROW_DELETE, b, b.stamp},
        {ROW_GET, a},
        {ROW_INSERT, c},
    };
    apply_all(one, ops, COUNT_OF(ops));
    assert_found(ops[0], 0);
    assert_holds(ops[3], a);
    assert_holds(ops[5], b);
    assert_found(ops[7], 0);
    assert_holds(get(one, c), c);
    assert_holds(get(two, c), c);
    assert_holds(get(two, other), other);
}

static struct row enlarged(struct row row, size_t size)
{
    row.body = slice_make(memset(arena_array(&arena, size, 1), (char)row.stamp, size), size);
    return row;
}

static void large_bodies_keep_their_place_in_a_batch(void **state)
{
    struct row a = enlarged(ROW(1, "ann"), 100 * KIB), b = enlarged(ROW(1, "ann"), 100 * KIB);
    struct row bob = enlarged(ROW(1, "bob"), 100 * KIB), other = enlarged(ROW(2, "ann"), 100 * KIB);
    struct row_op ops[] = {
        {ROW_INSERT, a},
        {ROW_INSERT, b},
        {ROW_GET, a},
        {ROW_REPLACE, b, UINT64_MAX},
        {ROW_REPLACE, b, a.stamp},
        {ROW_GET, a},
        {ROW_INSERT, bob, .known = &b.stamp, .known_count = 1},
        {ROW_INSERT, ROW(1, "bob")},
        {ROW_INSERT, other},
        {ROW_INSERT, ROW(2, "ann")},
        {ROW_INSERT, ROW(2, "bob")},
    };
    apply_all(one, ops, COUNT_OF(ops));
    for (size_t i = 1; i <= 3; i++)
        assert_holds(ops[i], a);
    assert_found(ops[5], 1);
    assert_holds(ops[5], b);
    assert_found(ops[7], 2);
    assert_holds(ops[7], bob);
    assert_holds(ops[9], other);
    assert_found(ops[10], 1);
    assert_int_equal(ops[10].found[0].body.size, 0);
}

/* Half of the batch asks for a slot of one row, and half for one that is shared. */
static void only_the_patient_wait_for_large_bodies(void **state)
{
    enum { COUNT = 32 };
    struct row bob = ROW(1, "bob");
    struct row rows[] = {enlarged(ROW(0, "ann"), MIB), enlarged(ROW(1, "ann"), MIB)};
    assert_applied(insert(one, rows[0]));
    assert_applied(insert(one, bob));
    assert_applied(serve(one, (struct row_op){ROW_INSERT, rows[1], 0, &bob.stamp, 1}));

    struct row_op ops[COUNT];
    for (int i = 0; i < COUNT; i++)
        ops[i] = (struct row_op){ROW_INSERT, ROW(i % 2, "ann"), .patient = i < COUNT - 2};
    apply_all(two, ops, COUNT);
    for (int i = 0; i < COUNT; i++) {
        if (i >= 2 && ops[i].patient && ops[i].result == ROW_PUT_OFF)
            continue;
        assert_found(ops[i], 1 + (size_t)i % 2);
        assert_holds(ops[i], rows[i % 2]);
    }
    if (!getenv("STORE_CANNOT_PUT_OFF")) {
        assert_int_equal(ops[COUNT - 4].result, ROW_PUT_OFF);
        assert_int_equal(ops[COUNT - 3].result, ROW_PUT_OFF);
    }
}

struct tally {
    const char *space;
    int seen;
    int stop_at;
};

static bool count_row(void *context, const struct row *row, int64_t now)
{
    struct tally *tally = context;
    if (!slice_is(row->head, tally->space))
        return true;
    assert_int_equal(row->body.size, 0);
    assert_true(row->written_at <= now && now <= row->written_at + row->keep);
    return ++tally->seen != tally->stop_at;
}

static int scan(const char *space, bool only_unsettled, int stop_at)
{
    struct tally tally = {space, 0, stop_at};
    assert_true(store_scan(two, only_unsettled, count_row, &tally, &error));
    return tally.seen;
}

static void scans_give_live_rows(void **state)
{
    enum { COUNT = 1200 };
    char *space = arena_format(&arena, "scan %lld", (long long)run);
    struct row_op *ops = arena_array(&arena, COUNT, sizeof *ops);
    for (int i = 0; i < COUNT; i++) {
        ops[i] = (struct row_op){ROW_INSERT, new_row(space, i, "ann"), .arena = &arena};
        ops[i].row = enlarged(ops[i].row, i % 100 ? 3 : 50 * KIB);
        ops[i].row.unsettled = i % 2;
        ops[i].row.keep = i < COUNT - 2 ? FOREVER : 1;
        ops[i].next = i + 1 < COUNT ? &ops[i + 1] : NULL;
    }
    assert_true(store_apply(one, ops, &error));
    wait_for_expiry(ops[COUNT - 1].row);
    wait_for_expiry(ops[COUNT - 2].row);
    assert_int_equal(scan(space, false, 0), COUNT - 2);
    assert_int_equal(scan(space, true, 0), COUNT / 2 - 1);
    assert_int_equal(scan(space, false, 5), 5);

    assert_applied(replace(one, new_row(space, 1, "ann"), ops[1].row.stamp));
    assert_applied(delete_row(one, ops[3].row, ops[3].row.stamp));
    assert_int_equal(scan(space, true, 0), COUNT / 2 - 3);
    assert_int_equal(scan(space, false, 0), COUNT - 3);
}

/* Both connections act at random on a few slots, and a model says what each must see. */
static void both_connections_follow_a_model(void **state)
{
    enum { SLOTS = 12, STEPS = 400 };
    struct row model[SLOTS] = {0};
    uint64_t random = 1;
    for (int step = 0; step < STEPS; step++) {
        int number = (int)random_below(&random, SLOTS);
        struct row *held = &model[number];
        struct row_op op = {(enum row_verb)random_below(&random, 4), ROW(number, "ann")};
        op.row.unsettled = random_below(&random, 2);
        op.expected = random_below(&random, 4) && held->stamp ? held->stamp : 1;
        op = serve(random_below(&random, 2) ? one : two, op);
        bool allowed = op.verb == ROW_INSERT ? !held->stamp : op.expected == held->stamp;
        if (op.verb != ROW_GET && allowed) {
            assert_applied(op);
            *held = op.verb == ROW_DELETE ? (struct row){0} : op.row;
        } else if (held->stamp) {
            assert_found(op, 1);
            assert_holds(op, *held);
        } else {
            assert_found(op, 0);
        }
    }
}

/* Seeks the key, and stores `result` if it is granted. Free the claim afterwards. */
static void do_once(struct store *store, struct digest slot, struct slice result,
                    struct claim *claim)
{
    struct error failure;
    claim_init(claim, &(struct terms){.slot = slot, .lease = HOUR, .ttl = HOUR}, random_seed());
    claim_acquire(claim);
    if (store_serve(store, claim, &failure) == CLAIM_GRANTED) {
        claim_finish(claim, (struct result){.bytes = result});
        store_serve(store, claim, &failure);
    }
}

enum { RACERS = 8, RACED_KEYS = 40 };

struct racer {
    pthread_t thread;
    struct store *store;
    enum claim_verdict verdicts[RACED_KEYS];
};

static void *race(void *argument)
{
    struct racer *racer = argument;
    for (int i = 0; i < RACED_KEYS; i++) {
        struct claim claim;
        do_once(racer->store, slot_of("race", i), SLICE("paid"), &claim);
        racer->verdicts[i] = claim.verdict;
        claim_free(&claim);
    }
    return NULL;
}

static void each_raced_key_has_one_winner(void **state)
{
    struct racer racers[RACERS];
    for (int i = 0; i < RACERS; i++) {
        racers[i].store = i % 2 ? one : two;
        assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
    }
    for (int i = 0; i < RACERS; i++)
        pthread_join(racers[i].thread, NULL);
    for (int key = 0; key < RACED_KEYS; key++) {
        int count[CLAIM_LOST + 1] = {0};
        for (int i = 0; i < RACERS; i++)
            count[racers[i].verdicts[key]]++;
        assert_int_equal(count[CLAIM_WRITTEN], 1);
        assert_int_equal(count[CLAIM_DONE] + count[CLAIM_IN_PROGRESS], RACERS - 1);
    }
}

enum { READERS = 16, READS = 20, LARGE_RESULT = 300 * 1000 };

struct reader {
    pthread_t thread;
    int number;
    int good_reads;
};

static void *store_and_reread(void *argument)
{
    struct reader *reader = argument;
    char *bytes = memset(must(malloc(LARGE_RESULT)), 'a' + reader->number, LARGE_RESULT);
    struct slice result = slice_make(bytes, LARGE_RESULT);
    for (int i = 0; i <= READS; i++) {
        struct claim claim;
        do_once(one, slot_of("reread", reader->number), result, &claim);
        reader->good_reads +=
            claim.verdict == CLAIM_DONE && slice_equal(claim.record.result.bytes, result);
        claim_free(&claim);
    }
    free(bytes);
    return NULL;
}

static void threads_that_replay_large_results_each_get_their_own(void **state)
{
    struct reader readers[READERS] = {0};
    for (int i = 0; i < READERS; i++) {
        readers[i].number = i;
        assert_int_equal(pthread_create(&readers[i].thread, NULL, store_and_reread, &readers[i]),
                         0);
    }
    for (int i = 0; i < READERS; i++)
        pthread_join(readers[i].thread, NULL);
    for (int i = 0; i < READERS; i++)
        assert_int_equal(readers[i].good_reads, READS);
}

int main(int count, char **words)
{
    CHECK(count >= 2);
    one = store_open(&(struct store_settings){words[1], .resident = count > 2}, &error);
    two =
        one ? store_open(&(struct store_settings){words[1], .resident = count > 3}, &error) : NULL;
    if (!two) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    run = clock_wall();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_insert_wins),
        cmocka_unit_test(a_write_needs_the_current_stamp),
        cmocka_unit_test(callers_share_a_slot_but_not_their_bodies),
        cmocka_unit_test(a_slot_can_be_filled),
        cmocka_unit_test(any_bytes_come_back),
        cmocka_unit_test(an_expired_row_is_absent),
        cmocka_unit_test(purging_takes_only_expired_rows),
        cmocka_unit_test(a_batch_keeps_the_order_of_each_slot),
        cmocka_unit_test(large_bodies_keep_their_place_in_a_batch),
        cmocka_unit_test(only_the_patient_wait_for_large_bodies),
        cmocka_unit_test(scans_give_live_rows),
        cmocka_unit_test(both_connections_follow_a_model),
        cmocka_unit_test(each_raced_key_has_one_winner),
        cmocka_unit_test(threads_that_replay_large_results_each_get_their_own),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    store_close(one);
    store_close(two);
    arena_free(&arena);
    return failures != 0;
}
