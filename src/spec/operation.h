/* What an API can be asked to do, with example requests, whichever kind of file it came from. */
#pragma once

#include "base/units.h"
#include "http/message.h"
#include "json/value.h"

enum { SPEC_MOST_OPERATIONS = 5000, SPEC_MOST_EXAMPLES = 8, SPEC_MOST_PATH = 2048 };
#define SPEC_MOST_FILE (64 * MIB)

/* Stands in made-up text, for the sender to replace with as many letters of its own. */
#define SPEC_MARK "idemidem"
/* Between the parts of a multipart body. */
#define SPEC_BOUNDARY "idem-form-boundary-7MA4YWxk"

enum body_kind { BODY_NONE, BODY_JSON, BODY_FORM, BODY_MULTIPART, BODY_RAW };

struct example {
    const char *name;
    bool is_minimal; /* the example before it, with only the required fields */
    enum body_kind kind;
    struct slice content_type;
    struct json *fields; /* for JSON, forms and multipart */
    struct slice raw;    /* the exact bytes, if the file gave them */
};

struct operation {
    const char *method;
    const char *path; /* "/users/{id}"; a recorded one is literal */
    const char *base; /* what the description puts before every path: "/v1", or "" */
    bool recorded;    /* the user's own request, from a HAR or curl file */

    struct json *path_values;  /* an example for each path parameter, by name */
    struct json *query_names;  /* an object with a member for each declared query parameter */
    struct slice query;        /* the required or recorded ones, percent-encoded */
    struct http_message extra; /* headers alone, without the key */
    const char *key_header;    /* the header that is declared to carry an idempotency key */

    struct example *examples; /* at least one */
    size_t example_count;
    bool has_more_examples; /* than SPEC_MOST_EXAMPLES */
    const char *problem;    /* why no request can be made, or NULL */
};

/* Start with {.arena = arena}. Each reader adds to it. */
struct spec {
    struct arena *arena;
    struct operation *operations;
    size_t count;
};

/* Whether a header's name is one that APIs use for an idempotency key. */
bool spec_is_key_header(struct slice name);
/* The kind of body that a Content-Type stands for. */
enum body_kind spec_body_kind(struct slice content_type);
/* Percent-encodes what cannot stand in a request line, and the characters in `also`. */
const char *spec_encode_target(struct slice target, const char *also, struct arena *arena);
/* Adds a member, even if there is one of that name. */
void spec_add_member(struct json *object, struct slice name, struct json *value);
