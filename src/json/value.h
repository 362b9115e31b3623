/* One tree of values, read from JSON or YAML or built by hand, in an arena.
 *
 * Every function that only reads accepts NULL as "absent", so look-ups can be chained. */
#pragma once

#include "base/arena.h"

enum { JSON_MOST_DEPTH = 256 };

enum json_type { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json {
    enum json_type type;
    uint32_t line;     /* from 1; of the name, for a member; 0 if built by hand */
    struct slice name; /* of an object's member */
    /* A string's characters, a number exactly as written, "true" or "false"; otherwise empty.
     * Neither this nor `name` is terminated, and both may hold zero bytes. */
    struct slice text;
    struct json *first; /* an array's items or an object's members, as written, duplicates too */
    struct json *next;
    size_t count;
};

#define JSON_EACH(child, parent)                                                                   \
    for (struct json * (child) = json_first(parent); (child); (child) = (child)->next)

static inline struct json *json_first(const struct json *parent)
{
    return parent ? parent->first : NULL;
}

static inline bool json_is(const struct json *value, enum json_type type)
{
    return value && value->type == type;
}

/* Empty for NULL. */
static inline struct slice json_text(const struct json *value)
{
    return value ? value->text : slice_make(NULL, 0);
}

static inline bool json_is_true(const struct json *value)
{
    return json_is(value, JSON_BOOLEAN) && slice_is(value->text, "true");
}

/* "a string", "an object", ..., for messages. */
const char *json_type_name(enum json_type type);

/* The last member of that name, as most readers have it, or NULL. These walk the children. */
struct json *json_member(const struct json *object, struct slice name);
struct json *json_get(const struct json *object, const char *name);
struct json *json_item(const struct json *array, size_t position);

/* False unless it is a number written without a fraction or an exponent, that fits. */
bool json_to_integer(const struct json *value, int64_t *integer);
/* The nearest double. False unless it is a number. */
bool json_to_double(const struct json *value, double *number);

/* An object's `count` members, ordered by name. */
const struct json **json_sorted_members(const struct json *object, struct arena *arena);
/* A member, at any depth, that has the name of an earlier one in its object, or NULL. */
const struct json *json_find_duplicate(const struct json *value, struct arena *scratch);
/* The order of members does not count. Numbers are compared as text. Two NULLs are equal. */
bool json_equal(const struct json *a, const struct json *b);

/* Building. Text and names are borrowed. A value has one parent, and parts of a tree from YAML may
 * be shared through aliases: json_copy such a value before adopting or changing it. */

struct json *json_make(struct arena *arena, enum json_type type, struct slice text);
struct json *json_make_integer(struct arena *arena, int64_t integer);
/* Copies every value, and borrows the text. */
struct json *json_copy(struct arena *arena, const struct json *value);
void json_append(struct json *array, struct json *item);
/* Replaces the member of that name in its place, or adds one at the end. */
void json_set(struct json *object, struct slice name, struct json *value);
