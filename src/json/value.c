#include "json/value.h"

#include <stdlib.h>

const char *json_type_name(enum json_type type)
{
    static const char *const names[] = {"null",     "a boolean", "a number",
                                        "a string", "an array",  "an object"};
    return names[type];
}

struct json *json_member(const struct json *object, struct slice name)
{
    if (!json_is(object, JSON_OBJECT))
        return NULL;
    struct json *found = NULL;
    for (struct json *member = object->first; member; member = member->next)
        if (slice_equal(member->name, name))
            found = member;
    return found;
}

struct json *json_get(const struct json *object, const char *name)
{
    return json_member(object, slice_of(name));
}

struct json *json_item(const struct json *array, size_t position)
{
    struct json *item = json_is(array, JSON_ARRAY) ? array->first : NULL;
    for (; item && position; position--)
        item = item->next;
    return item;
}

bool json_to_integer(const struct json *value, int64_t *integer)
{
    return json_is(value, JSON_NUMBER) && slice_to_integer(value->text, integer);
}

bool json_to_double(const struct json *value, double *number)
{
    if (!json_is(value, JSON_NUMBER))
        return false;
    char *text = must(strndup(value->text.data, value->text.size));
    *number = strtod(text, NULL);
    free(text);
    return true;
}

/* Most names differ in their first byte, which spares the call. */
static inline bool comes_before(const struct json *a, const struct json *b)
{
    if (a->name.size && b->name.size && a->name.data[0] != b->name.data[0])
        return (unsigned char)a->name.data[0] < (unsigned char)b->name.data[0];
    return slice_compare(a->name, b->name) < 0;
}

static int compare_members(const void *a, const void *b)
{
    return slice_compare((*(const struct json *const *)a)->name,
                         (*(const struct json *const *)b)->name);
}

/* qsort takes longer to start than a small object takes to sort by insertion. */
const struct json **json_sorted_members(const struct json *object, struct arena *arena)
{
    enum { FEW = 16 };
    const struct json **members = must(arena_try(arena, object->count * sizeof *members));
    bool few = object->count <= FEW;
    size_t count = 0;
    for (const struct json *member = object->first; member; member = member->next) {
        size_t at = count++;
        for (; few && at && comes_before(member, members[at - 1]); at--)
            members[at] = members[at - 1];
        members[at] = member;
    }
    if (!few)
        qsort(members, count, sizeof *members, compare_members);
    return members;
}

const struct json *json_find_duplicate(const struct json *value, struct arena *scratch)
{
    if (json_is(value, JSON_OBJECT) && value->count > 1) {
        const struct json **members = json_sorted_members(value, scratch);
        for (size_t i = 1; i < value->count; i++)
            if (slice_equal(members[i - 1]->name, members[i]->name))
                return members[i - 1]->line > members[i]->line ? members[i - 1] : members[i];
    }
    for (const struct json *child = json_first(value); child; child = child->next) {
        const struct json *duplicate = json_find_duplicate(child, scratch);
        if (duplicate)
            return duplicate;
    }
    return NULL;
}

static bool members_equal(const struct json *a, const struct json *b)
{
    struct arena scratch = {0};
    const struct json **left = json_sorted_members(a, &scratch);
    const struct json **right = json_sorted_members(b, &scratch);
    bool equal = true;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = slice_equal(left[i]->name, right[i]->name) && json_equal(left[i], right[i]);
    arena_free(&scratch);
    return equal;
}

bool json_equal(const struct json *a, const struct json *b)
{
    if (!a || !b)
        return a == b;
    if (a->type != b->type || a->count != b->count || !slice_equal(a->text, b->text))
        return false;
    if (a->type == JSON_OBJECT)
        return members_equal(a, b);
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
        if (!json_equal(a, b))
            return false;
    return true;
}

struct json *json_make(struct arena *arena, enum json_type type, struct slice text)
{
    struct json *value = ARENA_NEW(arena, struct json);
    value->type = type;
    value->text = text;
    return value;
}

struct json *json_make_integer(struct arena *arena, int64_t integer)
{
    struct buffer text = {0};
    buffer_append_integer(&text, integer);
    return json_make(arena, JSON_NUMBER, arena_take(arena, &text));
}

struct json *json_copy(struct arena *arena, const struct json *value)
{
    if (!value)
        return NULL;
    struct json *copy = ARENA_NEW(arena, struct json);
    *copy = *value;
    copy->next = NULL;
    struct json **link = &copy->first;
    for (const struct json *child = value->first; child; child = child->next) {
        *link = json_copy(arena, child);
        link = &(*link)->next;
    }
    return copy;
}

/* The link that leads to `child`, or with NULL the one at the end. */
static struct json **link_to(struct json *parent, const struct json *child)
{
    struct json **link = &parent->first;
    while (*link != child) {
        CHECK(*link);
        link = &(*link)->next;
    }
    return link;
}

void json_append(struct json *array, struct json *item)
{
    *link_to(array, NULL) = item;
    item->next = NULL;
    array->count++;
}

void json_set(struct json *object, struct slice name, struct json *value)
{
    struct json *old = json_member(object, name);
    value->name = name;
    if (old) {
        value->next = old->next;
        *link_to(object, old) = value;
    } else {
        json_append(object, value);
    }
}
