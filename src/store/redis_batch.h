/* Operations as calls of the script in redis_script.h, and its replies as rows. */
#pragma once

#include "db/redis.h"
#include "store/remote.h"

#define REDIS_ROW_PREFIX "idem:row:"
#define REDIS_UNSETTLED_KEY "idem:unsettled"
#define REDIS_FORMAT_KEY "idem:format"

struct redis_batch {
    struct redis *redis;
    const struct redis_script *script;
    struct arena *scratch;
    bool full;
    enum remote_round round;
    bool wary;    /* large values are likely */
    bool listing; /* every operation is a get that wants no body */
};

/* As remote.h's apply_part. */
bool redis_batch_apply(const struct redis_batch *batch, struct row_op **ops, size_t count,
                       struct error *error);

/* Answers what it can of a second round by plain reads, since Lua is slow with large values. */
bool redis_batch_fetch(const struct redis_batch *batch, struct row_op **ops, size_t count,
                       struct error *error);

/* Whether unsettled keys are kept in a set. */
bool redis_batch_has_index(const struct redis *redis);
