/* A record as `idem keys` prints it, for people and as JSON. */
#pragma once

#include "core/record.h"
#include "json/value.h"

/* "done", or "done,suspect". */
struct words keys_state(const struct record *record);
/* All but the result. */
struct json *keys_describe(const struct record *record, struct arena *arena);

/* Whether the gateway made the record. */
bool keys_is_request(const struct record *record);

/* These take a record that was read with its result, and print to stdout. */
void keys_print_record(const struct record *record, bool json, struct arena *arena);
void keys_print_body(const struct record *record, struct arena *arena);

/* For other results in JSON. */
void keys_set_integer(struct json *object, const char *name, int64_t value, struct arena *arena);
/* FOREVER is null. */
void keys_set_time(struct json *object, const char *name, int64_t time, struct arena *arena);
void keys_print_json(const struct json *value);
