#include "policy/document.h"

#include "base/file.h"
#include "base/units.h"

#include "json/pointer.h"

#include <stdlib.h>

bool document_blame(const struct document *document, const struct json *at)
{
    if (at->name.size)
        error_write_prefix(document->error, "%.*s", SLICE_ARGS(at->name));
    return error_prefix(document->error, "%s:%u", document->path, at->line);
}

bool document_fail(const struct document *document, const struct json *at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vwrite(document->error, format, arguments);
    va_end(arguments);
    return document_blame(document, at);
}

static bool spells(struct slice written, const char *name)
{
    const struct option table[] = {{name}, {0}};
    return option_find(table, written);
}

const struct json *document_get(const struct json *mapping, const char *name)
{
    for (const struct json *member = json_first(mapping); member; member = member->next)
        if (spells(member->name, name))
            return member;
    return NULL;
}

static bool refuse_key(const struct document *document, const struct json *member,
                       const struct option *known)
{
    const char *meant = option_suggest(known, member->name);
    char *spelt = arena_text(document->arena, slice_of(meant));
    for (char *dash; (dash = strchr(spelt, '-'));)
        *dash = '_';
    return error_set(document->error, "%s:%u: unknown key \"%.*s\"%s%s%s", document->path,
                     member->line, SLICE_ARGS(member->name), meant ? "; did you mean " : "", spelt,
                     meant ? "?" : "");
}

bool document_check_keys(const struct document *document, const struct json *mapping,
                         const struct option *table, const char *others)
{
    if (mapping->type != JSON_OBJECT)
        return document_fail(document, mapping, "expected \"key: value\" lines, but found %s",
                             json_type_name(mapping->type));
    struct option known[64] = {0};
    size_t count = 0;
    for (; table && table[count].name; count++)
        known[count] = table[count];
    for (struct slice rest = slice_of(others); rest.size;)
        known[count++].name = arena_text(document->arena, slice_cut(&rest, ' '));
    CHECK(count < COUNT_OF(known));

    for (const struct json *member = mapping->first; member; member = member->next) {
        const struct option *option = option_find(known, member->name);
        if (!option)
            return refuse_key(document, member, known);
        const struct json *first = document_get(mapping, option->name);
        if (first != member)
            return document_fail(document, member, "already set on line %u", first->line);
    }
    return true;
}

bool document_text(const struct document *document, const struct json *member, struct slice *text)
{
    *text = arena_copy(document->arena, member->text);
    if (member->type == JSON_OBJECT && member->count == 1 && member->first->text.size)
        return document_fail(document, member, "expected text; is it %.*s:%.*s, with no space?",
                             SLICE_ARGS(member->first->name), SLICE_ARGS(member->first->text));
    if (member->type == JSON_ARRAY || member->type == JSON_OBJECT)
        return document_fail(document, member, "expected one value, but found %s",
                             member->type == JSON_ARRAY ? "a list" : "a mapping");
    if (strlen(text->data) != text->size)
        return document_fail(document, member, "the value holds a zero byte");
    return text->size || document_fail(document, member, "the value is missing");
}

bool document_list(const struct document *document, const struct json *member,
                   struct option_list *list)
{
    bool several = json_is(member, JSON_ARRAY);
    for (const struct json *item = several ? member->first : member; item;
         item = several ? item->next : NULL) {
        struct json named = *item;
        named.name = member->name;
        struct slice text;
        if (!document_text(document, &named, &text))
            return false;
        *ARENA_PUSH(document->arena, list->items, list->count) = text.data;
    }
    return true;
}

bool document_check_pointer(const struct document *document, const struct json *at,
                            struct slice pointer)
{
    return json_pointer_is_valid(pointer) ||
           document_fail(document, at, "\"%.*s\" is not a JSON Pointer such as /order/id",
                         SLICE_ARGS(pointer));
}

bool document_set(const struct document *document, const struct json *member,
                  const struct option *option, void *settings)
{
    if (option->kind == OPTION_LIST)
        return document_list(document, member, (void *)((char *)settings + option->offset));
    struct slice text;
    return document_text(document, member, &text) &&
           (option_set(option, settings, text, document->arena, document->error) ||
            document_blame(document, member));
}

bool document_set_all(const struct document *document, const struct json *mapping,
                      const struct option *table, void *settings)
{
    for (const struct json *member = mapping->first; member; member = member->next) {
        const struct option *option = option_find(table, member->name);
        if (option && !document_set(document, member, option, settings))
            return false;
    }
    return true;
}

const char *document_path(const struct document *document, const char *path)
{
    const char *slash = strrchr(document->path, '/'), *home = getenv("HOME");
    if (home && slice_starts_with(slice_of(path), "~/"))
        return arena_format(document->arena, "%s%s", home, path + 1);
    if (path[0] == '/' || !slash)
        return path;
    return arena_format(document->arena, "%.*s/%s", (int)(slash - document->path), document->path,
                        path);
}

bool document_read(const struct document *document, const struct json *member, const char *path,
                   struct slice *text)
{
    struct buffer content = {0};
    bool read = file_read(document_path(document, path), MIB, &content, document->error);
    *text = slice_without_bom(arena_take(document->arena, &content));
    return read || document_blame(document, member);
}

/* No message repeats the value, which is the secret itself if the operator misread the key. */
static bool secret_of_variable(const struct document *document, const struct json *member,
                               const char *name, struct slice *secret)
{
    *secret = slice_of(getenv(name));
    if (slice_trim(*secret).size)
        return true;
    if (name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")])
        return document_fail(document, member,
                             "no such variable is set; give a variable's name, not the secret");
    return document_fail(document, member, "the variable %s is not set, or is empty", name);
}

static bool secret_of_file(const struct document *document, const struct json *member,
                           const char *path, struct slice *secret)
{
    if (!document_read(document, member, path, secret))
        return false;
    if (slice_find(*secret, '\0') < secret->size)
        return document_fail(document, member, "%s is binary or UTF-16; save it as UTF-8", path);
    return slice_trim(*secret).size || document_fail(document, member, "%s is empty", path);
}

bool document_secrets(const struct document *document, const struct json *mapping,
                      struct option_list *secrets)
{
    static const struct {
        const char *key;
        bool (*fetch)(const struct document *, const struct json *, const char *, struct slice *);
    } sources[] = {{"secret-env", secret_of_variable}, {"secret-file", secret_of_file}};

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const struct json *member = document_get(mapping, sources[i].key);
        struct option_list names = {0};
        if (!document_list(document, member, &names))
            return false;
        for (size_t j = 0; j < names.count; j++) {
            struct slice secret;
            if (!sources[i].fetch(document, member, names.items[j], &secret))
                return false;
            *ARENA_PUSH(document->arena, secrets->items, secrets->count) =
                arena_text(document->arena, slice_trim(secret));
        }
    }
    return true;
}
