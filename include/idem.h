/* libidem: work that starts at most once per key, unless it is known not to have happened.
 *
 * A call that can fail returns an idem_status and takes an idem_error last, which may be NULL. The
 * library keeps no global state, survives running out of memory, and prints and aborts only on a
 * bug of its own. Unless a comment says otherwise, pointers are borrowed for the length of the
 * call, text is terminated, durations are in milliseconds, and a zeroed field of an options struct
 * asks for its default. */
#ifndef IDEM_H
#define IDEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IDEM_VERSION "0.1.0"
#define IDEM_API __attribute__((visibility("default")))

/* The version of the library that is loaded. */
IDEM_API const char *idem_version(void);

/* ---- Statuses ---- */

/* Zero and above mean that what was asked for holds. Below zero, it does not. */
#define IDEM_STATUSES(X)                                                                           \
    X(IDEM_OK, 0, "done by this call")                                                             \
    X(IDEM_DUPLICATE, 1, "already done, so this call changed nothing")                             \
    X(IDEM_IGNORED, 2, "received, and nothing follows from it")                                    \
    X(IDEM_BUSY, -1, "someone else holds it")                                                      \
    X(IDEM_UNKNOWN, -2, "the work may or may not have happened")                                   \
    X(IDEM_NOT_DONE, -3, "the work did not happen, and may be tried again")                        \
    X(IDEM_KEY_REUSED, -4, "the key belongs to another request")                                   \
    X(IDEM_REJECTED, -5, "refused by the caller's own rules")                                      \
    X(IDEM_CONFLICT, -6, "someone else changed it first")                                          \
    X(IDEM_STALE, -7, "something newer has been seen")                                             \
    X(IDEM_GAP, -8, "an earlier message has not arrived")                                          \
    X(IDEM_LOST, -9, "someone else has taken it over")                                             \
    X(IDEM_UNRECORDED, -10, "the work happened, but its result is not stored")                     \
    X(IDEM_STORE_FAILED, -11, "the store or database failed")                                      \
    X(IDEM_INVALID, -12, "an argument is wrong")                                                   \
    X(IDEM_NO_MEMORY, -13, "out of memory")

typedef enum idem_status {
#define IDEM_STATUS_ROW(name, value, meaning) name = (value),
    IDEM_STATUSES(IDEM_STATUS_ROW)
#undef IDEM_STATUS_ROW
} idem_status;

/* Both return constant text: "IDEM_BUSY", and "someone else holds it". */
IDEM_API const char *idem_status_name(idem_status status);
IDEM_API const char *idem_status_meaning(idem_status status);

/* Written when a call returns a status below zero: what failed, on which input, and what to do. */
typedef struct idem_error {
    char message[1024];
} idem_error;

/* ---- Stores ---- */

/* Safe to share between threads, but not across fork(). */
typedef struct idem_store idem_store;

/* `location` is the path of a file, or a postgres://, redis:// or rediss:// URL. Fails with
 * IDEM_INVALID, IDEM_STORE_FAILED or IDEM_NO_MEMORY, and then sets *store to NULL. */
IDEM_API idem_status idem_store_open(const char *location, idem_store **store, idem_error *error);
/* Every call on the store must have returned, and every claim ended. Writes that are still being
 * retried get one last try. NULL is allowed. */
IDEM_API void idem_store_close(idem_store *store);

/* ---- Bytes and results ---- */

typedef struct idem_bytes {
    const void *data;
    size_t size;
} idem_bytes;

/* The bytes of `text`, without its terminator. NULL gives none. */
IDEM_API idem_bytes idem_text(const char *text);

/* What work gave. A call that fills one overwrites it whatever the status, and takes NULL where it
 * is not wanted. Free it with idem_result_free. */
typedef struct idem_result {
    int64_t code; /* the caller's own */
    char *data;   /* with a terminator past `size`; NULL if nothing was set */
    size_t size;
    bool dropped; /* the bytes were past IDEM_MOST_BYTES, or there was no memory for them */
} idem_result;

enum { IDEM_MOST_NAME = 1024, IDEM_MOST_BYTES = 16 << 20 };

/* Copies `bytes` into a result that is zeroed or already filled. False if they were dropped. */
IDEM_API bool idem_result_set(idem_result *result, int64_t code, idem_bytes bytes);
IDEM_API void idem_result_free(idem_result *result);

/* ---- Once per key, for effects outside a database ---- */

/* Did the work happen? A refusal that should be repeated to duplicates is a yes. A timeout is
 * never a no. Any other value counts as IDEM_CANNOT_TELL. */
typedef enum idem_answer { IDEM_CANNOT_TELL = 0, IDEM_YES = 1, IDEM_NO = 2 } idem_answer;

typedef struct idem_attempt {
    const char *key;
    int64_t number; /* from 1 */
    bool suspect;   /* an earlier attempt may have happened too */
} idem_attempt;

/* Does the work, or as a probe looks for it, and on IDEM_YES may set `result`. It runs on the
 * calling thread, may use the store for other keys, and must not throw or jump out. */
typedef idem_answer idem_work(void *context, const idem_attempt *attempt, idem_result *result);

#define IDEM_NO_WAIT (-1)

typedef struct idem_options {
    const char *space; /* the namespace: "once" */
    int64_t ttl;       /* how long a result is kept: forever */
    int64_t lease;     /* renewed while the work runs; a crash shows after this long: 10 s */
    int64_t wait;      /* for another owner's result: 30 s; or IDEM_NO_WAIT */

    idem_work *probe; /* asked when an earlier attempt's outcome is unknown */
    void *probe_context;
    int64_t deadline;   /* how long after work gave up or died it can still take effect, and so
                         * before a probe's no counts: the lease */
    bool retry_unknown; /* if still unknown, run again and mark the record suspect */
} idem_options;

/* Runs `work` unless it has run for `key`. `request` is whatever must be the same in a true
 * duplicate; only its hash is kept. `options` may be NULL.
 *
 *   IDEM_OK            it ran now, and `result` is stored
 *   IDEM_DUPLICATE     it ran before, and `result` is from then
 *   IDEM_NOT_DONE      it answered IDEM_NO, and the key is free
 *   IDEM_UNKNOWN       it answered IDEM_CANNOT_TELL, or an earlier attempt did or died
 *   IDEM_UNRECORDED    it ran now and `result` is valid; storing it goes on in the background
 *   IDEM_LOST          it ran now and `result` is valid, but the key was settled or taken meanwhile
 *
 * After IDEM_BUSY, IDEM_KEY_REUSED, IDEM_STORE_FAILED, IDEM_INVALID and IDEM_NO_MEMORY, this call
 * ran nothing. */
IDEM_API idem_status idem_once(idem_store *store, const char *key, idem_bytes request,
                               idem_work *work, void *context, const idem_options *options,
                               idem_result *result, idem_error *error);

/* The same in steps. A claim may pass between threads, and its lease is renewed until it ends. */
typedef struct idem_claim idem_claim;

/* On IDEM_OK, do the work and end *claim by one of the next three calls. Any other status is as
 * for idem_once, and sets *claim to NULL. */
IDEM_API idem_status idem_claim_key(idem_store *store, const char *key, idem_bytes request,
                                    const idem_options *options, idem_claim **claim,
                                    idem_result *result, idem_error *error);
/* All three free the claim, and can fail with IDEM_LOST. If the store is away, the write goes on in
 * the background; idem_finish then gives IDEM_UNRECORDED, and the others IDEM_STORE_FAILED. */
IDEM_API idem_status idem_finish(idem_claim *claim, int64_t code, idem_bytes bytes,
                                 idem_error *error);
/* The work is known not to have happened. */
IDEM_API idem_status idem_release(idem_claim *claim, idem_error *error);
/* The work may or may not have happened. */
IDEM_API idem_status idem_abandon(idem_claim *claim, idem_error *error);

/* Valid until the claim ends. */
IDEM_API const idem_attempt *idem_claim_attempt(const idem_claim *claim);
/* Whether a renewal has found the key settled or taken, so that long work should stop. */
IDEM_API bool idem_claim_is_lost(const idem_claim *claim);

/* Undoes whatever a suspect key did more than once. `result` is that of its last attempt. */
typedef idem_answer idem_compensation(void *context, const idem_attempt *attempt,
                                      const idem_result *result);

/* Calls `compensate` for each finished suspect key in the namespace `space`, NULL for "once". Each
 * call is itself made once per key, across crashes and hosts. IDEM_YES clears the mark, IDEM_NO
 * leaves the key for the next walk, and anything else leaves it for an operator. It visits every
 * key and returns the first failure: IDEM_NOT_DONE, IDEM_UNKNOWN, IDEM_BUSY or the store's.
 * `cleared`, which may be NULL, counts the marks that this call removed. */
IDEM_API idem_status idem_compensate(idem_store *store, const char *space,
                                     idem_compensation *compensate, void *context, size_t *cleared,
                                     idem_error *error);

/* ---- Inside the caller's own transaction ----
 *
 * These calls write through the caller's connection, and never begin, commit or roll back. Writes
 * need an open transaction: commit it after a status of zero or above, and roll it back after any
 * other. Each can fail with IDEM_INVALID, IDEM_NO_MEMORY, IDEM_STORE_FAILED, or IDEM_BUSY when the
 * database asks for the transaction to be tried again. */

struct sqlite3;
struct pg_conn; /* PGconn */

/* One for each connection, and like it, for one thread at a time. */
typedef struct idem_tx idem_tx;

typedef struct idem_tx_options {
    const char *space;      /* the namespace, such as a consumer's name: "tx" */
    bool reject_duplicates; /* idem_tx_claim gives IDEM_REJECTED in place of IDEM_DUPLICATE */
} idem_tx_options;

/* Both create the idem_tx_* tables if they are missing, so call them outside a transaction.
 * `options` may be NULL. On failure *tx is NULL. */
IDEM_API idem_status idem_tx_open_sqlite(struct sqlite3 *connection, const idem_tx_options *options,
                                         idem_tx **tx, idem_error *error);
IDEM_API idem_status idem_tx_open_postgres(struct pg_conn *connection,
                                           const idem_tx_options *options, idem_tx **tx,
                                           idem_error *error);
/* Call it before closing the connection. NULL is allowed. */
IDEM_API void idem_tx_close(idem_tx *tx);

/* Identify and deduplicate. IDEM_OK: the key is new, so make the business write. IDEM_DUPLICATE:
 * `result` is the first one's. Or IDEM_KEY_REUSED. A concurrent duplicate waits for the first. */
IDEM_API idem_status idem_tx_claim(idem_tx *tx, const char *key, idem_bytes request,
                                   idem_result *result, idem_error *error);
/* Gives the key that was just claimed a result for its duplicates. It can be left out. */
IDEM_API idem_status idem_tx_finish(idem_tx *tx, const char *key, int64_t code, idem_bytes bytes,
                                    idem_error *error);
/* Forgets the keys that were claimed at least `age` ago. `forgotten` may be NULL. */
IDEM_API idem_status idem_tx_purge(idem_tx *tx, int64_t age, int64_t *forgotten, idem_error *error);

/* Natural idempotency. IDEM_OK if the value changed, which raises its version; IDEM_DUPLICATE if
 * it was that already. */
IDEM_API idem_status idem_tx_set(idem_tx *tx, const char *name, idem_bytes value,
                                 idem_error *error);
/* The version goes in value->code, and is 0 for a name never set. It needs no transaction. */
IDEM_API idem_status idem_tx_get(idem_tx *tx, const char *name, idem_result *value,
                                 idem_error *error);

/* Versioning. Sets the value and raises the version, or gives IDEM_CONFLICT if that is not
 * `version`. With an empty value it guards rows of the caller's own. */
IDEM_API idem_status idem_tx_set_if(idem_tx *tx, const char *name, int64_t version,
                                    idem_bytes value, idem_error *error);
/* Sets `next` from `current`, or returns false to refuse. It may be called again, so it must have
 * no effects. */
typedef bool idem_change(void *context, const idem_result *current, idem_result *next);
/* Reads, changes and writes, reloading after a conflict. IDEM_REJECTED if `change` refused, and
 * IDEM_CONFLICT after `tries` conflicts. */
IDEM_API idem_status idem_tx_update(idem_tx *tx, const char *name, idem_change *change,
                                    void *context, int tries, idem_error *error);
/* IDEM_STALE if `resource` has seen a higher fencing token. Otherwise no other holder passes this
 * check until the transaction ends. */
IDEM_API idem_status idem_tx_fence(idem_tx *tx, const char *resource, int64_t token,
                                   idem_error *error);

/* Prior decisions. Appends an event to the subject's stream. IDEM_DUPLICATE if the decision is
 * already its latest, or it has seen `event_id`; IDEM_KEY_REUSED if that was another decision. */
IDEM_API idem_status idem_tx_decide(idem_tx *tx, const char *subject, const char *event_id,
                                    idem_bytes decision, idem_error *error);
/* Reads the event at `position`, from 1, which also goes in decision->code; that is 0 past the end.
 * It needs no transaction. */
IDEM_API idem_status idem_tx_event(idem_tx *tx, const char *subject, int64_t position,
                                   idem_result *decision, idem_error *error);

/* Partner state machines. The first row that fits a message applies. */
typedef struct idem_transition {
    const char *from; /* NULL for any state */
    const char *type; /* of the message */
    const char *to;
    const char *reply; /* may be NULL */
    bool overtakes;    /* need not wait for earlier messages, which it makes stale: a cancel */
} idem_transition;

typedef struct idem_machine {
    const char *initial;
    const idem_transition *transitions;
    size_t count;
} idem_machine;

typedef struct idem_message {
    const char *entity;
    const char *partner;
    int64_t epoch;    /* rises when the partner starts its numbering again; the state carries on */
    int64_t sequence; /* from 1, for each entity, partner and epoch */
    const char *type;
    idem_bytes payload; /* only its hash is kept */
} idem_message;

enum { IDEM_MOST_STATE = 63 };

typedef struct idem_step {
    char from[IDEM_MOST_STATE + 1];
    char to[IDEM_MOST_STATE + 1];
    idem_result reply; /* to be freed */
} idem_step;

/*   IDEM_OK          the transition is made: apply its effect, commit, and send the reply
 *   IDEM_DUPLICATE   `step` is as it was the first time
 *   IDEM_IGNORED     no row fits; the message is counted, so that later ones can follow
 *   IDEM_GAP         have it delivered again later
 *   IDEM_STALE       it is from an old epoch, or was overtaken: drop it
 *   IDEM_KEY_REUSED  its number belongs to another message
 *
 * After the last three, both of the step's states are the present one. */
IDEM_API idem_status idem_tx_receive(idem_tx *tx, const idem_machine *machine,
                                     const idem_message *message, idem_step *step,
                                     idem_error *error);

/* ---- Locks ---- */

/* Where locks live. Safe to share between threads, but not across fork(). */
typedef struct idem_locker idem_locker;

/* A held lock. A thread of the library renews its lease until it is released or lost. */
typedef struct idem_lock idem_lock;

typedef struct idem_lock_options {
    int64_t lease; /* how long it outlives a dead holder: 100 ms to a day; 10 seconds by default */
    int64_t wait;  /* how long to keep trying; by default it tries once */
} idem_lock_options;

/* Takes one location of any kind, or the URLs of up to 15 independent Redis servers for Redlock.
 * Fails with IDEM_INVALID, IDEM_STORE_FAILED or IDEM_NO_MEMORY, and then sets *locker to NULL. */
IDEM_API idem_status idem_locker_open(const char *const *locations, size_t count,
                                      idem_locker **locker, idem_error *error);
/* Every lock from it must have been released. NULL is allowed. */
IDEM_API void idem_locker_close(idem_locker *locker);

/* `options` may be NULL. Locks are not reentrant. Fails with IDEM_BUSY, IDEM_STORE_FAILED,
 * IDEM_INVALID or IDEM_NO_MEMORY, and then sets *lock to NULL. */
IDEM_API idem_status idem_lock_acquire(idem_locker *locker, const char *name,
                                       const idem_lock_options *options, idem_lock **lock,
                                       idem_error *error);

/* Above the fencing token of every earlier holder of this name. Send it with each write, so that
 * the resource can refuse a holder that was paused past its lease. */
IDEM_API uint64_t idem_lock_fence(const idem_lock *lock);

/* How long the lock is sure to be held even if no renewal succeeds. Once 0, it stays 0. */
IDEM_API int64_t idem_lock_remaining(idem_lock *lock);
/* IDEM_OK if it is held for `needed` more, which should be under half the lease. Otherwise
 * IDEM_LOST, with the reason. Like idem_lock_remaining, it does not ask the store. */
IDEM_API idem_status idem_lock_check(idem_lock *lock, int64_t needed, idem_error *error);

/* Frees `lock`, whatever it returns. IDEM_LOST means that it was not held to the end, and
 * IDEM_STORE_FAILED that it stays taken until the lease runs out. NULL is allowed. */
IDEM_API idem_status idem_lock_release(idem_lock *lock, idem_error *error);

/* ---- End of locks ---- */

#ifdef __cplusplus
}
#endif

#endif
