/* One of Redlock's servers, shared between threads. Each call in progress has a connection to
 * itself, so that the server can sync them together. */
#pragma once

#include "db/location.h"
#include "db/redis.h"

#include <pthread.h>
#include <stdatomic.h>

enum { VOTER_LINES = 32 };

struct voter {
    struct location_name name;
    char *url;
    struct line {
        pthread_mutex_t busy;
        struct redis *redis; /* NULL until it is needed */
    } lines[VOTER_LINES];
    atomic_uint queued;
};

/* Reads the URL, and does not connect yet. Close it even after a failure. */
bool voter_open(struct voter *voter, const char *url, struct error *error);
void voter_close(struct voter *voter);

enum choice { VOTE_NONE, VOTE_YES, VOTE_NO, VOTE_SILENT, VOTE_REFUSED, CHOICES };

struct vote {
    struct voter *voter;
    struct redis_call call; /* a script that gives a number, which below zero means no */
    int64_t patience;

    /* Set by voter_cast. */
    enum choice choice;
    uint64_t number;
    struct words identity; /* of the server, if it answered */
    struct error error;    /* if it did not */
};

/* Takes a `struct vote`, so that it can be a task. */
void voter_cast(void *argument);
