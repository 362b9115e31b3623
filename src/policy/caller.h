/* Who sent a request: the identity that the operator named, or else all of its credentials. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "http/message.h"

enum caller_kind { CALLER_CREDENTIALS, CALLER_NONE, CALLER_HEADER, CALLER_COOKIE, CALLER_JWT };

struct caller_rule {
    enum caller_kind kind;
    struct slice name; /* terminated */
    uint64_t id;
    const struct jwt_verifier *jwt;
};

struct caller_question {
    const struct http_message *request;
    struct slice salt;       /* so that a stored digest says nothing about any other record */
    struct slice key_header; /* not a credential, whatever its name */
    bool in_query;           /* credentials in the query count too */
    int64_t now;
};

struct caller {
    struct digest digest;
    uint64_t rule; /* as in struct terms */
};

/* "credentials", "none", "header:NAME", "cookie:NAME" or "jwt:CLAIM". The last also needs .jwt. */
bool caller_rule_parse(struct slice text, struct caller_rule *rule, struct arena *arena,
                       struct error *error);

/* A request that lacks the named identity, or whose token fails, is known by its credentials. */
struct caller caller_identify(const struct caller_rule *rule,
                              const struct caller_question *question, struct arena *scratch);
