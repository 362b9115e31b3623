/* A proxy that loses, repeats and delays messages on purpose, and notes what each side saw. */
#pragma once

#include "http/client.h"
#include "http/server.h"

enum { WIRE_LARGEST_BODY = 64 * 1024 * 1024 };

enum wire_fault {
    WIRE_NONE,
    WIRE_LOSE_REQUEST,  /* the server never hears of it; the client's connection is cut */
    WIRE_LOSE_RESPONSE, /* the server acts; the client's connection is cut */
    WIRE_ERROR_AFTER,   /* the server acts; the client gets a 500 */
    WIRE_DUPLICATE,     /* the server gets it twice, in turn; the client gets the second answer */
    WIRE_DELAY_REQUEST, /* it arrives late, even if the client has given up */
    WIRE_DELAY_RESPONSE,
    WIRE_FAULT_COUNT,
};

/* "none", "lose-request", "lose-response", "error-after", "duplicate", "delay-request", ... */
const char *wire_fault_name(enum wire_fault fault);
bool wire_fault_find(struct slice name, enum wire_fault *fault);

/* One request's trip over the wire, with no listener needed: this is all that a fault does. The
 * caller zeroes it, fills in the first part, and keeps it in place until on_done. */
struct wire_trip {
    uv_loop_t *loop;
    struct http_client *client;
    const struct http_message *request;
    struct arena *arena;
    enum wire_fault fault;
    int64_t delay;   /* for the two delays */
    int64_t timeout; /* for each whole answer; 0 for none */
    /* Optional: the client that sent the request. With no fault, it is answered as the response
     * comes, so that event streams and WebSockets work, and `answers` has no body. */
    struct http_exchange *exchange;
    void *owner;
    void (*on_done)(struct wire_trip *trip); /* once, and never inside wire_trip_start */

    /* What the server did: one answer for each delivery. A status of 0 means that none came. */
    struct http_message answers[2];
    size_t deliveries;
    const char *failure; /* why the last answer is missing, or NULL */
    /* What the client gets. A status of 0 means a cut connection. */
    struct http_message seen;

    struct wire_flight *flight; /* private */
};

void wire_trip_start(struct wire_trip *trip);
/* Ends a running trip early. on_done still follows, as the loop turns. */
void wire_trip_cancel(struct wire_trip *trip);

/* Which requests get a fault. The first rule that fires wins. */
struct wire_rule {
    enum wire_fault fault;
    int64_t delay;
    const char *method; /* NULL for any */
    const char *path;   /* a pattern in which "*" is any text; NULL for any */
    /* Among the requests that match, counted from 1. With all zero, the rule always fires. */
    int64_t first; /* the first N */
    int64_t nth;   /* only the Nth */
    int64_t every; /* every Nth */
    double chance; /* from 0 to 1 */
};

/* "lose-response POST /charges first=1", "delay-request=2s chance=10%" */
bool wire_rule_parse(struct slice text, struct wire_rule *rule, struct arena *arena,
                     struct error *error);

/* Whether the rule fires for this request. `matches` is its count so far. */
bool wire_rule_fires(const struct wire_rule *rule, const struct http_message *request,
                     int64_t *matches, uint64_t *random);

enum wire_finding {
    WIRE_FINE,
    WIRE_RETRY_WITHOUT_KEY, /* a POST or PATCH was repeated, with no key, after a failure */
    WIRE_KEY_CHANGED,       /* the same, under another key */
};

/* One finished request. It is valid only during on_entry. */
struct wire_entry {
    int64_t number;   /* from 1, in order of arrival */
    int64_t retry_of; /* the number of the failed attempt that this repeats, or 0 */
    struct slice key;
    const struct wire_trip *trip;
    bool client_left; /* it hung up before its answer was ready */
    enum wire_finding finding;
    int64_t duration;
};

/* One JSON object, or one line of text; neither has a line end. */
void wire_entry_json(const struct wire_entry *entry, struct buffer *out);
void wire_entry_text(const struct wire_entry *entry, struct buffer *out);

struct wire_options {
    const char *listen;
    struct http_client_options upstream;
    const struct wire_rule *rules; /* must outlive the wire */
    size_t rule_count;
    uint64_t seed;
    const char *key_header; /* NULL means Idempotency-Key */
    int64_t timeout;        /* for the upstream's answer; 0 for none */
    void *context;
    void (*on_entry)(void *context, const struct wire_entry *entry); /* optional */
};

struct wire *wire_start(uv_loop_t *loop, const struct wire_options *options, struct error *error);
const char *wire_url(const struct wire *wire);
/* The next request gets this fault, if it is one, whatever the rules say. */
void wire_set_next(struct wire *wire, enum wire_fault fault);
/* Forgets counts and earlier attempts, and starts the seeded sequence again. */
void wire_reset(struct wire *wire);
/* Cuts what is in flight. The wire is freed as the loop turns. */
void wire_close(struct wire *wire);
