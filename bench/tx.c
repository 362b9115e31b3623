/* Transactions a second: bench_tx idem|hand STRATEGY DATABASE THREADS SECONDS
 *
 * "hand" gives the same guarantee with prepared statements on tables of its own. Nothing waits for
 * fsync, which would hide any difference. */
#include "base/hash.h"
#include "harness.h"
#include "idem.h"

struct turn {
    struct connection *db;
    idem_tx *tx;
    const char *own;    /* the same in all of a thread's transactions */
    const char *fresh;  /* new in each */
    int64_t number;     /* rises from 1 */
    const char *digits; /* of the number */
};

static const char request[100];
static const char reply[100];
#define BYTES(array) ((idem_bytes){array, sizeof(array)})
#define REPLY BLOB(slice_make(reply, sizeof reply))

static void business(const struct turn *turn)
{
    SQL(turn->db, "INSERT INTO ledger VALUES ($1)", TEXT(turn->fresh));
}

static void claim_with_idem(const struct turn *turn, const char *key)
{
    idem_result first;
    idem_status status = idem_tx_claim(turn->tx, key, BYTES(request), &first, NULL);
    CHECK(status == IDEM_OK || first.size == sizeof reply);
    idem_result_free(&first);
    if (status == IDEM_OK) {
        business(turn);
        CHECK(!idem_tx_finish(turn->tx, key, 0, BYTES(reply), NULL));
    }
}

static void claim_by_hand(const struct turn *turn, const char *key)
{
    struct digest digest = hash_of(slice_make(request, sizeof request));
    if (SQL(turn->db,
            "INSERT INTO seen (key, request, at) VALUES ($1, $2, CURRENT_TIMESTAMP) "
            "ON CONFLICT DO NOTHING",
            TEXT(key), BLOB(digest_slice(&digest)))
            .rows) {
        business(turn);
        SQL(turn->db, "UPDATE seen SET result = $1 WHERE key = $2", REPLY, TEXT(key));
    } else {
        CHECK(SQL(turn->db, "SELECT request, result FROM seen WHERE key = $1", TEXT(key)).size ==
              sizeof reply);
    }
}

static void claim(const struct turn *turn)
{
    (turn->tx ? claim_with_idem : claim_by_hand)(turn, turn->fresh);
}

static void duplicate(const struct turn *turn)
{
    (turn->tx ? claim_with_idem : claim_by_hand)(turn, turn->own);
}

#define SET_BY_HAND                                                                                \
    "INSERT INTO settings AS old VALUES ($1, 1, $2) ON CONFLICT (name) DO UPDATE SET "             \
    "version = old.version + 1, value = excluded.value WHERE old.value <> excluded.value"

static void set(const struct turn *turn)
{
    if (turn->tx)
        CHECK(!idem_tx_set(turn->tx, turn->own, idem_text(turn->fresh), NULL));
    else
        CHECK(SQL(turn->db, SET_BY_HAND, TEXT(turn->own), BLOB(slice_of(turn->fresh))).rows);
}

static bool change(void *context, const idem_result *current, idem_result *next)
{
    return idem_result_set(next, 0, BYTES(reply));
}

static void update(const struct turn *turn)
{
    if (turn->number == 1) {
        set(turn);
    } else if (turn->tx) {
        CHECK(!idem_tx_update(turn->tx, turn->own, change, NULL, 1, NULL));
    } else {
        SQL(turn->db, "SELECT version, value FROM settings WHERE name = $1", TEXT(turn->own));
        CHECK(SQL(turn->db,
                  "UPDATE settings SET version = $1, value = $2 WHERE name = $3 "
                  "AND version = CAST($1 AS BIGINT) - 1",
                  TEXT(turn->digits), REPLY, TEXT(turn->own))
                  .rows);
    }
}

static void fence(const struct turn *turn)
{
    if (turn->tx)
        CHECK(!idem_tx_fence(turn->tx, turn->own, turn->number, NULL));
    else
        CHECK(SQL(turn->db,
                  "INSERT INTO fences AS old VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET "
                  "token = excluded.token WHERE old.token <= excluded.token",
                  TEXT(turn->own), TEXT(turn->digits))
                  .rows);
    business(turn);
}

static void decide(const struct turn *turn)
{
    if (turn->tx) {
        CHECK(!idem_tx_decide(turn->tx, turn->own, turn->fresh, idem_text(turn->fresh), NULL));
        CHECK(!idem_tx_event(turn->tx, turn->own, turn->number, NULL, NULL));
        return;
    }
    SQL(turn->db, "INSERT INTO events VALUES ($1, $2, NULL, $3) ON CONFLICT DO NOTHING",
        TEXT(turn->own), TEXT(turn->fresh), BLOB(slice_of(turn->fresh)));
    SQL(turn->db, SET_BY_HAND " RETURNING version", TEXT(turn->own), BLOB(slice_of(turn->fresh)));
    SQL(turn->db, "UPDATE events SET position = $1 WHERE subject = $2 AND id = $3",
        TEXT(turn->digits), TEXT(turn->own), TEXT(turn->fresh));
    CHECK(SQL(turn->db, "SELECT decision FROM events WHERE subject = $1 AND position = $2",
              TEXT(turn->own), TEXT(turn->digits))
              .rows);
}

static void receive(const struct turn *turn)
{
    static const idem_transition ping = {NULL, "ping", "open", "pong"};
    if (turn->tx) {
        idem_message message = {turn->own, "bank", 0, turn->number, "ping", BYTES(request)};
        idem_step step;
        CHECK(!idem_tx_receive(turn->tx, &(idem_machine){"open", &ping, 1}, &message, &step, NULL));
        idem_result_free(&step.reply);
        return;
    }
    struct digest digest = hash_of(slice_make(request, sizeof request));
    SQL(turn->db,
        "INSERT INTO partners AS old VALUES ($1, 0, 'open') ON CONFLICT (name) DO UPDATE SET "
        "sequence = old.sequence RETURNING sequence, state",
        TEXT(turn->own));
    SQL(turn->db, "INSERT INTO messages VALUES ($1, $2, $3, $4)", TEXT(turn->own),
        TEXT(turn->digits), BLOB(digest_slice(&digest)), TEXT(ping.reply));
    CHECK(SQL(turn->db, "UPDATE partners SET sequence = $1, state = $2 WHERE name = $3",
              TEXT(turn->digits), TEXT(ping.to), TEXT(turn->own))
              .rows);
}

static const struct {
    const char *name;
    void (*run)(const struct turn *turn);
} strategies[] = {{"claim", claim},    {"duplicate", duplicate}, {"set", set},
                  {"update", update},  {"fence", fence},         {"decide", decide},
                  {"receive", receive}};

static size_t chosen;
static struct connection connections[MOST_THREADS];
static struct words names[MOST_THREADS];
static struct turn turns[MOST_THREADS];

static void transact(struct worker *worker)
{
    struct turn *own = &turns[worker->number];
    struct words fresh = random_key(&worker->random);
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, ++own->number);
    take_turn(own->db, true);
    SQL(own->db, "BEGIN", {{0}});
    strategies[chosen].run(
        &(struct turn){own->db, own->tx, own->own, fresh.text, own->number, digits});
    SQL(own->db, "COMMIT", {{0}});
    take_turn(own->db, false);
}

static void open_database(struct turn *turn, const char *location, bool hand)
{
    char tables[1024];
    snprintf(tables, sizeof tables,
             "CREATE TABLE IF NOT EXISTS ledger (entry TEXT);"
             "CREATE TABLE IF NOT EXISTS seen (key TEXT PRIMARY KEY, request BYTEA, at TIMESTAMP,"
             " result BYTEA)%1$s;"
             "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, version BIGINT,"
             " value BYTEA)%1$s;"
             "CREATE TABLE IF NOT EXISTS fences (name TEXT PRIMARY KEY, token BIGINT)%1$s;"
             "CREATE TABLE IF NOT EXISTS events (subject TEXT, id TEXT, position BIGINT,"
             " decision BYTEA, PRIMARY KEY (subject, id), UNIQUE (subject, position))%1$s;"
             "CREATE TABLE IF NOT EXISTS partners (name TEXT PRIMARY KEY, sequence BIGINT,"
             " state TEXT)%1$s;"
             "CREATE TABLE IF NOT EXISTS messages (name TEXT, sequence BIGINT, request BYTEA,"
             " reply TEXT, PRIMARY KEY (name, sequence))%1$s",
             clustered(location));
    connection_open(turn->db, location, false, tables);
    if (!hand && turn->db->sqlite)
        CHECK(!idem_tx_open_sqlite(turn->db->sqlite, NULL, &turn->tx, NULL));
    else if (!hand)
        CHECK(!idem_tx_open_postgres(turn->db->postgres, NULL, &turn->tx, NULL));
}

int main(int count, char **words)
{
    CHECK(count == 6 && atoi(words[4]) <= MOST_THREADS);
    while (strcmp(strategies[chosen].name, words[2]) != 0)
        CHECK(++chosen < COUNT_OF(strategies));
    int threads = atoi(words[4]);
    uint64_t random = random_seed();
    for (int i = 0; i < threads; i++) {
        names[i] = random_key(&random);
        turns[i] = (struct turn){&connections[i], .own = names[i].text};
        open_database(&turns[i], words[3], strcmp(words[1], "hand") == 0);
    }
    /* Neither side is timed while it prepares, or while a new server process fills its caches. */
    steps_a_second(transact, threads, 0);
    printf("%.1f\n", steps_a_second(transact, threads, atof(words[5])));
    return 0;
}
