/* The stage for one trial: new resources, a request for them, its views, and the state before. */
#pragma once

#include "apicheck/effect.h"
#include "apicheck/finding.h"

/* One example of one operation, put through its trials. */
struct hearing {
    struct checker *checker;
    const struct endpoint *endpoint;
    const struct example *example;
    struct finding *finding;
    struct noise noise;
    int64_t began;

    bool keyed;                /* requests carry a key */
    size_t approach;           /* the latest way to vary the example that had an effect */
    int64_t latency;           /* of one request */
    struct changes singles[2]; /* the effects of single requests, to measure a race against */
    size_t single_count;
    struct reason reason; /* from the latest trial that was broken, or that showed nothing */
};

struct scene {
    struct hearing *hearing;
    struct arena *arena;
    struct draft draft;
    struct variation variation;
    struct json *fields;
    struct http_message request;
    struct views views;
    struct reading *start;
    struct reading *latest;
    const char *created; /* the path that the latest 201 named */
};

/* How many ways there are to vary an example. */
enum { SCENE_APPROACHES = 4 };

/* On failure the hearing's reason says why. */
bool scene_open(struct scene *scene, struct hearing *hearing, size_t approach, struct arena *arena);

/* Adds what the answer names to the views, and to the check's possessions. */
void scene_witness(struct scene *scene, const struct answer *answer);
/* Sends, waits for the effect to settle, and witnesses. */
struct answer scene_send(struct scene *scene, const struct http_message *request);
void scene_settle(const struct scene *scene, const struct answer *answer);
/* Reads the views that are awake; or those that `which` names, as for views_read. */
struct reading *scene_look(struct scene *scene);
struct reading *scene_look_at(struct scene *scene, int which);

/* The changes between two readings, less the noise learnt so far. */
struct changes scene_changes(const struct scene *scene, const struct reading *before,
                             const struct reading *after);
/* The same between two answers. There are none unless both were accepted. */
struct changes scene_between_answers(const struct scene *scene, const struct answer *before,
                                     const struct answer *after);
/* Learns noise by waiting and reading again. Something that ticked twice since the hearing began
 * ticks again within twice that time; `patiently` waits long enough for a clock in seconds. */
void scene_watch(struct scene *scene, bool patiently);
/* Reads the state, and gives what has changed since `before` that is not noise. */
struct changes scene_moved_since(struct scene *scene, const struct reading *before);

/* Why the latest reading cannot vouch for the state, or NULL. It must include every view that the
 * user asked for, every one in which `effect` showed, and every one that worked at the start. */
const char *scene_blind_spot(const struct scene *scene, const struct changes *effect);

/* The request with another body, and the same key; false if the body cannot be changed. */
bool scene_other_request(struct scene *scene, struct http_message *other, struct json **fields);
const char *scene_curl(const struct scene *scene, const struct http_message *request,
                       const struct json *fields);

/* Adds a row to the finding, and returns `result`. The detail of one that is broken or shows
 * nothing becomes the hearing's reason. */
PRINTF_LIKE(4, 5)
enum result hearing_row(struct hearing *hearing, const char *trial, enum result result,
                        const char *format, ...);
/* Adds the evidence to the reason. `commands` are followed by one that shows the state. */
void scene_convict(const struct scene *scene, const struct changes *changes, const char *commands);
/* Keeps an answer's outline for the baseline. `which` is "first" or "repeat". */
void hearing_keep_answer(struct hearing *hearing, const char *which, const struct answer *answer);
