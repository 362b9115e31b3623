/* The one origin that the checker talks to. Every request passes through here, and each call waits
 * for its answers. */
#pragma once

#include "apicheck/settings.h"
#include "wire/wire.h"

struct target {
    uv_loop_t loop;
    struct tls *tls;
    struct http_client *client; /* NULL in a dry run */
    struct url url;
    const char *origin;
    struct slice prefix;            /* the URL's path, with no final slash */
    struct http_message user;       /* the headers of -H */
    struct http_message other_user; /* and of --other-user */
    int64_t timeout;
    int64_t request_count;
    struct error outage; /* set once the target cannot be reached; nothing is sent after that */
};

struct answer {
    struct http_message message; /* a status of 0 means that none came */
    const char *failure;         /* and this says why */
    struct json *json;           /* the body, if it is JSON */
};

static inline bool answer_is_accepted(const struct answer *answer)
{
    return answer->message.status >= 200 && answer->message.status < 400;
}

/* Nothing came, or the answer is from something in front of the operation, like a rate limit. */
bool answer_is_turned_away(const struct answer *answer);
bool answer_equal(const struct answer *a, const struct answer *b);
bool answer_says_replayed(const struct answer *answer);
/* "422 {"error": ...}", or why there was no answer. */
const char *answer_words(const struct answer *answer, const struct report *report,
                         struct arena *arena);
/* What the user can do about an answer that is not accepted. */
const char *answer_hint(const struct answer *answer);

/* Refuses a host that is not loopback, unless the settings allow it or this is a dry run. */
bool target_open(struct target *target, const struct check_settings *settings, struct arena *arena,
                 struct error *error);
void target_close(struct target *target);

static inline bool target_is_down(const struct target *target)
{
    return target->outage.message[0] != '\0';
}

/* A request with the user's headers, which take the place of their namesakes in `extra`. */
struct http_message target_request(const struct target *target, const char *method,
                                   const char *path, const struct http_message *extra,
                                   struct arena *arena);
/* A copy of the request, with the second user's credentials in place of the first's. */
struct http_message target_as_other_user(const struct target *target,
                                         const struct http_message *request, struct arena *arena);

struct answer target_send(struct target *target, const struct http_message *request,
                          struct arena *arena);
/* Sends it over a faulty wire. The answer is the server's, though a client would not get it. */
struct answer target_send_faulty(struct target *target, const struct http_message *request,
                                 enum wire_fault fault, struct arena *arena);
/* Connects `count` times, and then releases the copies at one instant; or, with a `head_start`
 * that is not negative, the first alone and the others that long after it. */
struct answer *target_send_copies(struct target *target, const struct http_message *request,
                                  size_t count, int64_t head_start, struct arena *arena);

/* The "/path?query" of a link in the answer to a request for `from`. A link's host is dropped,
 * since servers behind a proxy name their own, so a link never leads off the target. */
char *target_link(struct slice link, struct slice from, struct arena *arena);
