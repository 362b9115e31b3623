#include "apicheck/baseline.h"

#include "apicheck/name.h"
#include "base/file.h"
#include "json/read.h"
#include "json/write.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define FORMAT_NAME "idem_check_api_baseline"

enum { FORMAT = 1, MOST_DEPTH = 4, MOST_FIELDS = 200 };

static struct json *new_object(struct arena *arena)
{
    return json_make(arena, JSON_OBJECT, SLICE(""));
}

static struct json *new_text(const char *text, struct arena *arena)
{
    return json_make(arena, JSON_STRING, slice_of(text));
}

static bool is_whole(const struct json *operations)
{
    JSON_EACH(entry, operations)
    {
        if (!json_is(json_get(entry, "verdict"), JSON_STRING))
            return false;
    }
    return json_is(operations, JSON_OBJECT) && operations->count <= 2 * SPEC_MOST_OPERATIONS;
}

struct json *baseline_read(const char *path, bool may_be_missing, struct arena *arena,
                           struct error *error)
{
    bool is_missing = access(path, F_OK) != 0 && errno == ENOENT;
    if (is_missing && may_be_missing)
        return new_object(arena);
    if (is_missing) {
        error_write(error, "there is no baseline at %s; make one with --save-baseline", path);
        return NULL;
    }
    struct buffer text = {0};
    bool read = file_read(path, SPEC_MOST_FILE, &text, error);
    struct slice kept = arena_take(arena, &text);
    if (read && may_be_missing && !kept.size)
        return new_object(arena);
    struct json *root = read ? json_read(kept, path, arena, error) : NULL;
    int64_t format;
    if (!root)
        return NULL;
    if (!json_to_integer(json_get(root, FORMAT_NAME), &format))
        error_write(error, "%s is not a baseline; --save-baseline makes one, in a new file", path);
    else if (format != FORMAT)
        error_write(error, "%s has format %lld, and this idem knows %d; use a newer idem", path,
                    (long long)format, FORMAT);
    else if (!is_whole(json_get(root, "operations")))
        error_write(error, "%s is damaged: each of its \"operations\" needs a verdict", path);
    else
        return json_get(root, "operations");
    return NULL;
}

bool baseline_write(const char *path, struct json *operations, struct arena *arena,
                    struct error *error)
{
    struct json *root = new_object(arena);
    json_set(root, SLICE(FORMAT_NAME), json_make_integer(arena, FORMAT));
    json_set(root, SLICE("operations"), operations);
    struct buffer text = {0};
    json_write_pretty(&text, root);
    buffer_append_byte(&text, '\n');
    const char *draft = arena_format(arena, "%s.%d.new", path, (int)getpid());
    bool written = file_write(draft, buffer_slice(&text), error) &&
                   (rename(draft, path) == 0 || error_errno(error, "cannot write %s", path));
    if (!written)
        unlink(draft);
    buffer_free(&text);
    return written;
}

struct outliner {
    struct json *shape;
    bool enters_lists;
    bool is_failure;
    const struct report *report;
    struct arena *arena;
};

/* Clients branch on these, so "succeeded" turning into "duplicate" is a new answer. */
static bool is_outcome_word(const struct outliner *outliner, const struct json *value)
{
    if (!outliner->enters_lists || !value->text.size || value->text.size > 40 ||
        !(name_is_one_of(value->name, "status state result outcome resultcode success ok") ||
          (outliner->is_failure && name_is_one_of(value->name, "code errorcode"))))
        return false;
    for (size_t i = 0; i < value->text.size && value->type == JSON_STRING; i++)
        if (ascii_is_digit(value->text.data[i]) || value->text.data[i] == ' ')
            return false;
    return value->type != JSON_NUMBER || outliner->is_failure;
}

static void outline(struct outliner *outliner, const struct json *value, const char *pointer,
                    int depth)
{
    static const char *const types[] = {"null", "boolean", "number", "string", "array", "object"};
    struct arena *arena = outliner->arena;
    if (outliner->shape->count == MOST_FIELDS)
        return;
    const char *type = types[value->type];
    if (is_outcome_word(outliner, value))
        type =
            arena_format(arena, "%s %s", type, report_hide(outliner->report, value->text, arena));
    json_set(outliner->shape, slice_of(pointer), new_text(type, arena));
    if (value->type == JSON_ARRAY && value->first && outliner->enters_lists && depth < MOST_DEPTH)
        outline(outliner, value->first, arena_format(arena, "%s/*", pointer), depth + 1);
    if (value->type != JSON_OBJECT || depth == (outliner->enters_lists ? MOST_DEPTH : 1))
        return;
    JSON_EACH(member, value)
    {
        const char *name = text_looks_like_id(member->name)
                               ? "*"
                               : report_hide(outliner->report, member->name, arena);
        outline(outliner, member, arena_format(arena, "%s/%.80s", pointer, name), depth + 1);
    }
}

struct json *baseline_outline(const struct answer *answer, bool is_read,
                              const struct report *report, struct arena *arena)
{
    struct outliner outliner = {new_object(arena), !is_read, !answer_is_accepted(answer), report,
                                arena};
    if (answer->json)
        outline(&outliner, answer->json, "", 0);
    else
        json_set(outliner.shape, SLICE(""),
                 new_text(answer->message.body.size ? "text" : "empty", arena));
    struct json *whole = new_object(arena);
    json_set(whole, SLICE("status"), json_make_integer(arena, answer->message.status));
    json_set(whole, SLICE("shape"), outliner.shape);
    return whole;
}

struct json *baseline_entry(const struct finding *finding, struct arena *arena)
{
    struct buffer text = {0};
    buffer_format(&text, "{\"verdict\":\"%s\",\"answers\":", verdict_name(finding->verdict));
    json_write(&text, finding->answers);
    buffer_append_byte(&text, '}');
    return must(json_read(arena_take(arena, &text), NULL, arena, NULL));
}

/* An empty list, at any depth, says nothing about its items. */
static bool could_show(const struct json *shape, struct slice pointer)
{
    for (size_t size = 2; size <= pointer.size; size++) {
        struct slice items = slice_first(pointer, size);
        if (slice_ends_with(items, "/*") && !json_member(shape, items))
            return false;
    }
    return true;
}

static void compare_shapes(struct buffer *out, struct slice name, const struct json *old,
                           const struct json *new)
{
    JSON_EACH(field, old)
    {
        const struct json *now = json_member(new, field->name);
        struct slice where = field->name.size ? field->name : SLICE("the body");
        if (now && !slice_equal(now->text, field->text))
            buffer_format(out, "~ %.*s: %.*s was %.*s, and is %.*s\n", SLICE_ARGS(name),
                          SLICE_ARGS(where), SLICE_ARGS(field->text), SLICE_ARGS(now->text));
        else if (!now && could_show(new, field->name))
            buffer_format(out, "- %.*s: %.*s is gone\n", SLICE_ARGS(name), SLICE_ARGS(where));
    }
    JSON_EACH(field, new)
    {
        if (!json_member(old, field->name) && could_show(old, field->name))
            buffer_format(out, "+ %.*s: %.*s is new (%.*s)\n", SLICE_ARGS(name),
                          SLICE_ARGS(field->name), SLICE_ARGS(field->text));
    }
}

bool baseline_accepts_unsafe(const struct json *old)
{
    return slice_is(json_text(json_get(old, "verdict")), verdict_name(VERDICT_UNSAFE));
}

const char *baseline_drift(const struct json *old, const struct finding *finding)
{
    /* As it would be saved, where a name that is not UTF-8 is spelled otherwise. */
    const struct json *answers = json_get(baseline_entry(finding, finding->arena), "answers");
    struct buffer out = {0};
    struct slice verdict = json_text(json_get(old, "verdict"));
    /* A race is not hit in every run, so one that was accepted may come and go. */
    bool improved = finding->verdict != VERDICT_INCONCLUSIVE && baseline_accepts_unsafe(old);
    if (!slice_is(verdict, verdict_name(finding->verdict)) && !improved)
        buffer_format(&out, "~ the verdict was %.*s, and is %s\n", SLICE_ARGS(verdict),
                      verdict_name(finding->verdict));
    JSON_EACH(new, answers)
    {
        const struct json *then = json_member(json_get(old, "answers"), new->name);
        if (then && !json_equal(json_get(then, "status"), json_get(new, "status")))
            buffer_format(&out, "~ %.*s: the status was %.*s, and is %.*s\n", SLICE_ARGS(new->name),
                          SLICE_ARGS(json_text(json_get(then, "status"))),
                          SLICE_ARGS(json_text(json_get(new, "status"))));
        if (then)
            compare_shapes(&out, new->name, json_get(then, "shape"), json_get(new, "shape"));
    }
    const char *drift = arena_take(finding->arena, &out).data;
    return *drift ? drift : NULL;
}
