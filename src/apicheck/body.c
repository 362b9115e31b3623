#include "apicheck/body.h"

#include "apicheck/name.h"
#include "apicheck/text.h"
#include "base/escape.h"
#include "base/instant.h"
#include "base/random.h"
#include "json/read.h"
#include "json/write.h"

#include <inttypes.h>
#include <stdlib.h>

struct mark mark_new(void)
{
    struct mark mark = {.number = random_seed()};
    uint64_t rest = mark.number;
    for (size_t i = 0; i < sizeof mark.letters - 1; i++, rest /= 26)
        mark.letters[i] = (char)('a' + rest % 26);
    return mark;
}

struct slice mark_id(const struct mark *mark, struct slice like, bool is_number,
                     struct arena *arena)
{
    uint64_t number = mark->number;
    int64_t unused;
    if (is_number || slice_to_integer(like, &unused))
        return slice_of(arena_format(arena, "%" PRIu64, 100000000 + number % 900000000));
    if (text_is_uuid(like))
        return slice_of(arena_format(arena, "%08" PRIx64 "%.*s%08" PRIx64, number >> 32, 20,
                                     like.data + 8, number & UINT32_MAX));
    if (slice_search(like, SLICE(SPEC_MARK)) < like.size)
        return slice_of(text_replace(like, SLICE(SPEC_MARK), slice_of(mark->letters), arena));
    /* An address takes the mark before its "@", and a link in its path. */
    bool is_link = slice_starts_with(like, "http://") || slice_starts_with(like, "https://");
    size_t at = slice_find(like, is_link ? '?' : '@');
    const char *joint = is_link && like.data[at - 1] != '/' ? "/"
                        : slice_find(like, ' ') < at        ? " "
                                                            : "";
    return slice_of(arena_format(arena, "%.*s%s%s%.*s", SLICE_ARGS(slice_first(like, at)), joint,
                                 mark->letters, SLICE_ARGS(slice_from(like, at))));
}

static bool tells_apart(const struct json *value, struct slice name, enum freshness freshness)
{
    struct instant instant;
    if (value->type == JSON_NUMBER)
        return freshness == FRESH_IDS && (name_is_id(name) || name_ends_with_word(name, "number"));
    if (value->type != JSON_STRING)
        return false;
    if (slice_search(value->text, SLICE(SPEC_MARK)) < value->text.size ||
        slice_starts_with(value->text, "1de41de4-"))
        return true;
    if (freshness != FRESH_NOTHING && name_has_word(name, "idempotency"))
        return true;
    if (freshness == FRESH_NOTHING || name_is_secret(name) || instant_parse(value->text, &instant))
        return false;
    if (name_ends_with_word(name, "name username nickname login handle email title slug label "
                                  "subject description text body content message comment note "
                                  "memo reference ref sku url link owner"))
        return true;
    return freshness == FRESH_IDS &&
           (name_is_id(name) || name_ends_with_word(name, "code number") ||
            (text_looks_like_id(value->text) && !json_is_number(value->text)));
}

static const struct binding *binding_of(const struct variation *variation, const struct json *field)
{
    for (size_t i = 0; i < variation->binding_count; i++)
        if (variation->bindings[i].field == field)
            return &variation->bindings[i];
    return NULL;
}

struct varying {
    const struct variation *variation;
    struct arena *arena;
    struct json *amount, *flag, *text; /* the first of each, to nudge */
};

static void vary(struct varying *varying, const struct json *from, struct json *to,
                 struct slice name, size_t depth)
{
    const struct variation *variation = varying->variation;
    const struct binding *binding = binding_of(variation, from);
    bool is_own_id = variation->needs_new_id && depth == 1 && name_is_one_of(name, "id");
    if (binding) {
        to->text = binding->id;
        if (!json_is_number(to->text))
            to->type = JSON_STRING;
        return;
    }
    if (from->text.size && from->type != JSON_BOOLEAN &&
        (is_own_id || tells_apart(from, name, variation->freshness)))
        to->text = mark_id(&variation->mark, from->text, from->type == JSON_NUMBER, varying->arena);

    struct json **first = json_is_number(to->text)   ? &varying->amount
                          : to->type == JSON_BOOLEAN ? &varying->flag
                          : to->type == JSON_STRING  ? &varying->text
                                                     : NULL;
    if (first && !*first && !name_is_id(name) && !name_is_secret(name) &&
        !name_is_one_of(name, "op path"))
        *first = to;
    for (struct json *source = from->first, *copy = to->first; source;
         source = source->next, copy = copy->next)
        vary(varying, source, copy, from->type == JSON_ARRAY ? name : source->name, depth + 1);
}

static void nudge(const struct varying *varying)
{
    struct arena *arena = varying->arena;
    if (varying->amount) {
        struct slice text = varying->amount->text;
        int decimals = (int)MINIMUM(slice_from(text, slice_find(text, '.') + 1).size, 12);
        double amount = strtod(arena_text(arena, text), NULL);
        varying->amount->text = slice_of(arena_format(
            arena, "%.*f", decimals, amount > -1e15 && amount < 1e15 ? amount + 1 : 1));
    } else if (varying->flag) {
        varying->flag->text = slice_of(json_is_true(varying->flag) ? "false" : "true");
    } else if (varying->text) {
        varying->text->text = mark_id(&varying->variation->mark, varying->text->text, false, arena);
    }
}

struct json *body_vary(const struct example *example, const struct variation *variation,
                       struct arena *arena)
{
    if (!example->fields)
        return NULL;
    struct varying varying = {.variation = variation, .arena = arena};
    struct json *fields = json_copy(arena, example->fields);
    vary(&varying, example->fields, fields, SLICE(""), 0);
    if (variation->nudged)
        nudge(&varying);
    return fields;
}

/* Nested values are named as most frameworks read them: card[number]. */
static void write_field(struct buffer *out, const struct json *value, const char *name,
                        bool multipart, struct arena *arena)
{
    size_t position = 0;
    JSON_EACH(child, value)
    {
        const char *inner = name;
        if (value->type == JSON_OBJECT)
            inner =
                arena_format(arena, *name ? "%s[%.*s]" : "%s%.*s", name, SLICE_ARGS(child->name));
        else if (child->first)
            inner = arena_format(arena, "%s[%zu]", name, position++);
        write_field(out, child, inner, multipart, arena);
    }
    if (value->type == JSON_ARRAY || value->type == JSON_OBJECT)
        return;
    if (multipart) {
        buffer_append_text(out, "--" SPEC_BOUNDARY "\r\nContent-Disposition: form-data; name=");
        escape_json(out, slice_of(name));
        if (name_ends_with_word(slice_of(name), "file upload attachment image photo"))
            buffer_append_text(out, "; filename=\"idem.txt\"");
        buffer_format(out, "\r\n\r\n%.*s\r\n", SLICE_ARGS(value->text));
        return;
    }
    if (out->size)
        buffer_append_byte(out, '&');
    escape_url(out, slice_of(name));
    buffer_append_byte(out, '=');
    escape_url(out, value->text);
}

void body_attach(struct http_message *request, const struct example *example,
                 const struct json *fields, struct arena *arena)
{
    bool multipart = example->kind == BODY_MULTIPART;
    struct slice type =
        multipart ? SLICE("multipart/form-data; boundary=" SPEC_BOUNDARY) : example->content_type;
    if (type.size && !http_header_find(request, "Content-Type"))
        http_header_set(request, arena, "Content-Type", type);
    /* A signature may cover the exact bytes. */
    request->body = example->raw;
    if (!fields || (example->raw.size && json_equal(fields, example->fields)))
        return;
    struct buffer out = {0};
    if (example->kind == BODY_JSON)
        json_write(&out, fields);
    else
        write_field(&out, fields, "", multipart, arena);
    if (multipart)
        buffer_append_text(&out, "--" SPEC_BOUNDARY "--\r\n");
    request->body = arena_take(arena, &out);
}
