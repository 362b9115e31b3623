#include "apicheck/resource.h"

#include "apicheck/name.h"
#include "apicheck/text.h"
#include "base/escape.h"
#include "json/pointer.h"

void resource_own(struct checker *checker, const struct endpoint *creator, struct address address)
{
    if (!address.shape || !slice_starts_with(slice_of(address.shape), creator->shape))
        return;
    for (size_t i = 0; i < checker->possession_count; i++) {
        struct possession *known = &checker->possessions[i];
        if (known->shape && strcmp(known->path, address.path) == 0) {
            known->is_doubted = true;
            return;
        }
    }
    *ARENA_PUSH(&checker->arena, checker->possessions, checker->possession_count) =
        (struct possession){arena_text(&checker->arena, slice_of(address.path)),
                            arena_text(&checker->arena, slice_of(address.shape)), false};
}

void resource_disown(struct checker *checker, const char *path)
{
    for (size_t i = 0; i < checker->possession_count; i++)
        if (strcmp(checker->possessions[i].path, path) == 0)
            checker->possessions[i].shape = NULL;
}

void resource_clear(struct checker *checker)
{
    for (size_t i = checker->possession_count; i-- > 0;) {
        const struct possession *possession = &checker->possessions[i];
        const struct endpoint *remover =
            possession->shape ? plan_find(&checker->plan, "DELETE", possession->shape) : NULL;
        if (!remover || possession->is_doubted)
            continue;
        const char *path = arena_format(&checker->arena, "%s%s", possession->path, remover->query);
        struct http_message request = target_request(&checker->target, "DELETE", path,
                                                     &remover->operation->extra, &checker->arena);
        target_send(&checker->target, &request, &checker->arena);
    }
}

struct slice resource_id_in(const struct json *object, const struct endpoint *creator,
                            struct slice parameter, struct arena *arena)
{
    const char *noun = name_noun(endpoint_noun(creator), arena);
    const struct json *best = NULL;
    int best_rank = 0;
    JSON_EACH(member, object)
    {
        if (!member->text.size || member->type == JSON_BOOLEAN)
            continue;
        bool is_own = name_is_id(member->name) &&
                      strcmp(name_noun(name_without_last(member->name), arena), noun) == 0;
        int rank = parameter.size && slice_equal(member->name, parameter) ? 4
                   : name_is_one_of(member->name, "id")                   ? 3
                   : is_own || name_is_one_of(member->name, "uuid guid")  ? 2
                                                                          : 0;
        if (rank > best_rank) {
            best = member;
            best_rank = rank;
        }
    }
    return json_text(best);
}

struct slice resource_id(const struct endpoint *creator, const struct answer *answer,
                         struct slice parameter, struct arena *arena)
{
    const struct json *body = answer->json;
    struct slice id = resource_id_in(body, creator, parameter, arena);
    const char *noun = name_noun(endpoint_noun(creator), arena);
    JSON_EACH(member, body)
    {
        if (!id.size && (name_is_one_of(member->name, "data result item") ||
                         strcmp(name_noun(member->name, arena), noun) == 0))
            id = resource_id_in(member, creator, parameter, arena);
    }
    struct slice location = http_header(&answer->message, "Location");
    if (!id.size && answer->message.status != 202 && answer->message.status != 302) {
        struct buffer decoded = {0};
        for (location = slice_cut(&location, '?'); location.size;)
            id = slice_cut(&location, '/');
        unescape_url(&decoded, id, false);
        id = arena_take(arena, &decoded);
    }
    /* These would lead to the collection, or above it. */
    return slice_is(id, ".") || slice_is(id, "..") ? SLICE("") : id;
}

static struct slice self_link(const struct json *body)
{
    JSON_EACH(link, json_get(body, "links"))
    {
        if (slice_is(json_text(json_get(link, "rel")), "self"))
            return json_text(json_get(link, "href"));
    }
    return json_text(json_find(body, SLICE("/_links/self/href")));
}

static struct address address_by_id(const struct draft *draft, const struct endpoint *item,
                                    struct slice id, struct arena *arena)
{
    const char *shape = arena_format(arena, "%s/{}", draft->endpoint->shape);
    struct segment last = item ? item->segments[item->depth - 1] : (struct segment){0};
    struct slice parent = slice_of(draft->path);
    if (item && strcmp(item->shape, shape) != 0) {
        shape = item->shape;
        parent = slice_make(shape, strlen(shape) - strlen("/{}"));
    }
    return (struct address){arena_format(arena, "%.*s/%.*s%s%.*s", SLICE_ARGS(parent),
                                         SLICE_ARGS(last.before), text_for_url(id, arena),
                                         SLICE_ARGS(last.after)),
                            shape};
}

struct address resource_address(const struct draft *draft, const struct checker *checker,
                                const struct answer *answer, struct arena *arena)
{
    if (!answer_is_accepted(answer) || !endpoint_is(draft->endpoint, "POST"))
        return (struct address){0};
    const struct endpoint *item = plan_item_of(&checker->plan, draft->endpoint);
    struct slice parameter = item ? item->segments[item->depth - 1].name : SLICE("");
    struct slice id = resource_id(draft->endpoint, answer, parameter, arena);
    int status = answer->message.status;
    struct slice link = status == 201 || status == 202 || status == 303
                            ? http_header(&answer->message, "Location")
                            : SLICE("");
    link = link.size ? link : self_link(answer->json);
    const char *linked = target_link(link, slice_of(draft->path), arena);
    struct address address = id.size ? address_by_id(draft, item, id, arena) : (struct address){0};
    if (linked && !(item && id.size) && !(address.path && strcmp(address.path, linked) == 0))
        return (struct address){linked, NULL};
    return address;
}
