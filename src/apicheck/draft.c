#include "apicheck/draft.h"

#include "apicheck/name.h"
#include "apicheck/page.h"
#include "apicheck/resource.h"
#include "apicheck/text.h"
#include "base/escape.h"
#include "json/read.h"

/* The ways to ask for a resource, for each example: how fresh, and whether with a key. */
static const enum freshness freshnesses[] = {FRESH_NAMES, FRESH_IDS, FRESH_NOTHING};
enum { WAYS = 2 * COUNT_OF(freshnesses) };

struct builder {
    struct checker *checker;
    struct arena *arena;
    const struct endpoint *open[DRAFT_MOST_NESTING + 1];
    size_t nesting;
    int budget; /* of requests, since references can fan out */
    struct error *error;
};

static bool prepare(struct builder *builder, struct draft *draft, const struct draft *parent,
                    size_t shared);

bool draft_names(const struct draft *draft, struct slice text)
{
    for (size_t i = 0; i < draft->endpoint->depth; i++)
        if (draft->endpoint->segments[i].name.size && slice_equal(draft->values[i], text))
            return true;
    for (size_t i = 0; i < draft->binding_count; i++)
        if (slice_equal(draft->bindings[i].id, text))
            return true;
    return slice_contains_fold(text, draft->mark.letters);
}

bool draft_is_in(const struct draft *draft, const struct json *value)
{
    JSON_EACH(child, value)
    {
        if (draft_is_in(draft, child))
            return true;
    }
    /* An item's own id, or an amount, may equal one of the draft's ids by chance. */
    bool may_refer = name_is_id(value->name) ? name_without_last(value->name).size > 0
                                             : !json_is_number(value->text);
    return may_refer ? value->text.size && draft_names(draft, value->text)
                     : slice_contains_fold(value->text, draft->mark.letters);
}

struct json *draft_fields(const struct draft *draft, struct variation variation,
                          struct arena *arena)
{
    variation.bindings = draft->bindings;
    variation.binding_count = draft->binding_count;
    variation.needs_new_id =
        endpoint_is(draft->endpoint, "POST") && !draft->endpoint->operation->recorded;
    return body_vary(draft->example, &variation, arena);
}

struct http_message draft_request(const struct draft *draft, const struct checker *checker,
                                  const struct json *fields, struct arena *arena)
{
    const struct endpoint *endpoint = draft->endpoint;
    const char *query = text_replace(slice_of(endpoint->query), SLICE(SPEC_MARK),
                                     slice_of(draft->mark.letters), arena);
    struct http_message request = target_request(&checker->target, endpoint->operation->method,
                                                 arena_format(arena, "%s%s", draft->path, query),
                                                 &endpoint->operation->extra, arena);
    /* With one made-up id for all, a server that heeds it would run only the first request. */
    for (size_t i = 0; i < request.header_count && !endpoint->operation->recorded; i++) {
        struct http_header *header = &request.headers[i];
        if (name_has_word(header->name, "request reference nonce transaction message") &&
            name_ends_with_word(header->name, "id uuid reference nonce") &&
            !http_header_find(&checker->target.user, arena_text(arena, header->name)))
            header->value = mark_id(&draft->mark, header->value, false, arena);
    }
    body_attach(&request, draft->example, fields, arena);
    return request;
}

void draft_add_new_key(const struct draft *draft, struct http_message *request, struct arena *arena)
{
    struct mark mark = mark_new();
    http_header_set(request, arena, draft->endpoint->key_header,
                    mark_id(&mark, SLICE("00000000-1de4-4000-8000-000000000000"), false, arena));
}

/* What one request for a resource came to. */
struct creation {
    struct answer answer;
    struct slice id;
    struct address address;
};

static bool ask(struct builder *builder, const struct endpoint *creator, size_t way,
                const struct draft *parent, size_t shared, struct creation *creation)
{
    struct arena *arena = builder->arena;
    struct draft draft = {.endpoint = creator,
                          .example = &creator->operation->examples[way / WAYS]};
    if (!prepare(builder, &draft, parent, shared))
        return false;
    if (--builder->budget < 0)
        return error_set(builder->error, "creating what it needs takes too many requests");
    struct variation variation = {draft.mark, .freshness = freshnesses[way % (WAYS / 2)]};
    struct http_message request =
        draft_request(&draft, builder->checker, draft_fields(&draft, variation, arena), arena);
    if (creator->key_is_promised != (way % WAYS >= WAYS / 2))
        draft_add_new_key(&draft, &request, arena);
    struct answer answer = target_send(&builder->checker->target, &request, arena);
    *creation = (struct creation){.answer = answer};
    if (!answer_is_accepted(&answer))
        return true;
    if (endpoint_is(creator, "PUT")) {
        *creation = (struct creation){answer, draft.values[creator->depth - 1],
                                      draft.prefixes[creator->depth - 1]};
        return true;
    }
    const struct segment *wanted = parent ? &parent->endpoint->segments[shared] : NULL;
    creation->id = resource_id(creator, &answer, wanted ? wanted->name : SLICE(""), arena);
    creation->address = resource_address(&draft, builder->checker, &answer, arena);
    return true;
}

static bool is_worth_rephrasing(int status)
{
    return status == 400 || status == 404 || status == 409 || status == 415 || status == 422 ||
           status == 428 || status == 500;
}

static bool works_below_ours(const struct endpoint *creator)
{
    for (size_t i = 0; i < creator->depth; i++)
        if (creator->segments[i].source == SOURCE_CREATED)
            return true;
    return false;
}

/* A POST may find something old, and some frameworks answer 201 to every POST. So it must give
 * another id when it is asked again; or, after a 201, refuse. */
static bool prove_new(struct builder *builder, struct endpoint *creator, const struct draft *parent,
                      size_t shared, const struct creation *made)
{
    bool says_new = made->answer.message.status == 201;
    if (says_new && (creator->makes_new || works_below_ours(creator)))
        return true;
    struct creation again;
    if (!ask(builder, creator, creator->known_way, parent, shared, &again))
        return false;
    bool is_refused =
        again.answer.message.status / 100 == 4 && !answer_is_turned_away(&again.answer);
    if (!(says_new && is_refused) && (!again.id.size || slice_equal(again.id, made->id)))
        return error_set(builder->error,
                         "%s does not answer with a new id each time, "
                         "so the resource may be somebody else's",
                         creator->title);
    creator->makes_new = true;
    resource_own(builder->checker, creator, again.address);
    return true;
}

/* `parent` is the draft whose piece number `shared` needs the resource, or NULL. */
static bool create(struct builder *builder, struct endpoint *creator, const struct draft *parent,
                   size_t shared, struct creation *made)
{
    size_t ways = creator->operation->example_count * WAYS;
    struct answer refusal = {0};
    for (size_t tries = 0;; tries++, creator->known_way = (creator->known_way + 1) % ways) {
        if (!ask(builder, creator, creator->known_way, parent, shared, made))
            return false;
        if (answer_is_accepted(&made->answer))
            break;
        refusal = tries ? refusal : made->answer;
        if (tries + 1 == ways || !is_worth_rephrasing(made->answer.message.status))
            return error_set(builder->error, "%s, which creates what it needs, answered %s",
                             creator->title,
                             answer_words(&refusal, builder->checker->report, builder->arena));
    }
    if (!made->id.size)
        return error_set(builder->error, "the answer to %s has no id or Location", creator->title);
    /* A PUT's path was claimed before it was sent. */
    if (endpoint_is(creator, "PUT"))
        return true;
    if (!prove_new(builder, creator, parent, shared, made))
        return false;
    resource_own(builder->checker, creator, made->address);
    return true;
}

static bool is_open(const struct builder *builder, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < builder->nesting; i++)
        if (builder->open[i] == endpoint)
            return true;
    return false;
}

/* Reading is harmless, so with nothing to create one, a GET takes an item that is there. */
static struct slice id_from_list(struct builder *builder, const struct draft *draft, size_t at)
{
    struct checker *checker = builder->checker;
    const struct endpoint *list =
        at ? plan_find(&checker->plan, "GET", draft->prefixes[at - 1].shape) : NULL;
    if (!list || !checker->target.client)
        return SLICE("");
    struct reading reading =
        page_read_all(checker, arena_format(builder->arena, "%s%s", draft->path, list->query), list,
                      &list->operation->extra, builder->arena);
    struct slice id = resource_id_in(json_first(page_items(reading.value)), list,
                                     draft->endpoint->segments[at].name, builder->arena);
    return slice_of(text_for_url(id, builder->arena));
}

static bool choose_value(struct builder *builder, struct draft *draft, size_t at)
{
    const struct endpoint *endpoint = draft->endpoint;
    const struct segment *segment = &endpoint->segments[at];
    struct slice *value = &draft->values[at];
    *value = segment->text;
    if (segment->source == SOURCE_EXAMPLE && endpoint->is_read && !endpoint->operation->recorded) {
        struct slice listed = id_from_list(builder, draft, at);
        *value = listed.size ? listed : *value;
    }
    if (segment->source == SOURCE_LITERAL || segment->source == SOURCE_GIVEN ||
        segment->source == SOURCE_EXAMPLE)
        return true;
    struct creation made;
    if (!builder->checker->target.client)
        *value = slice_of(arena_format(builder->arena, "{%.*s}", SLICE_ARGS(segment->name)));
    else if (segment->source == SOURCE_FRESH)
        *value = mark_id(&draft->mark, segment->text, segment->is_number, builder->arena);
    else if (create(builder, segment->creator, draft, at, &made))
        *value = endpoint_is(segment->creator, "PUT")
                     ? made.id
                     : slice_of(text_for_url(made.id, builder->arena));
    else
        return endpoint->is_read || (endpoint->operation->recorded && builder->nesting == 1);
    return true;
}

/* A PUT creates only where nothing is yet. */
static bool claim_if_vacant(struct builder *builder, const struct draft *draft)
{
    const struct endpoint *endpoint = draft->endpoint;
    struct checker *checker = builder->checker;
    if (!endpoint->depth || endpoint->segments[endpoint->depth - 1].source != SOURCE_FRESH ||
        !checker->target.client)
        return true;
    struct http_message request = target_request(&checker->target, "GET", draft->path,
                                                 &endpoint->operation->extra, builder->arena);
    struct answer answer = {0};
    if (!plan_forbids_reading(&checker->plan, endpoint->shape))
        answer = target_send(&checker->target, &request, builder->arena);
    if (answer.message.status == 200 && json_first(answer.json) &&
        resource_id(endpoint, &answer, SLICE(""), builder->arena).size)
        return error_set(builder->error, "%s exists already", draft->path);
    resource_own(checker, endpoint, draft->prefixes[endpoint->depth - 1]);
    return true;
}

/* The value in the path that a body's field repeats, if any. */
static struct slice value_in_path(const struct draft *draft, const struct json *field,
                                  const struct endpoint *creator, bool is_outermost)
{
    const struct endpoint *endpoint = draft->endpoint;
    for (size_t i = endpoint->depth; i-- > 0;) {
        const struct segment *segment = &endpoint->segments[i];
        bool is_own = is_outermost && i + 1 == endpoint->depth && !endpoint_is(endpoint, "POST");
        /* "to_account_id" is another account than the path's. */
        bool is_plain = !name_without_first(name_without_last(field->name)).size ||
                        name_is_one_of(name_without_first(field->name), "id");
        if (segment->name.size &&
            ((is_own &&
              (name_is_one_of(field->name, "id") || slice_equal(field->name, segment->name))) ||
             (creator && creator == segment->creator && name_is_id(field->name) && is_plain)))
            return draft->values[i];
    }
    return SLICE("");
}

static bool bind_fields(struct builder *builder, struct draft *draft, const struct json *parent)
{
    JSON_EACH(child, parent)
    {
        if (!bind_fields(builder, draft, child))
            return false;
        const struct json named = plan_field(&builder->checker->plan, draft->endpoint, parent,
                                             child, builder->arena),
                          *field = &named;
        if (!field->text.size || field->type == JSON_BOOLEAN)
            continue;
        struct endpoint *creator = draft->endpoint->operation->recorded
                                       ? NULL
                                       : plan_creator_of_field(&builder->checker->plan, field);
        if (draft->binding_count == DRAFT_MOST_REFERENCES) {
            if (creator)
                return error_set(builder->error, "its body refers to over %d resources",
                                 DRAFT_MOST_REFERENCES);
            continue;
        }
        struct buffer decoded = {0};
        unescape_url(&decoded,
                     value_in_path(draft, field, creator, parent == draft->example->fields), false);
        struct slice id = arena_take(builder->arena, &decoded);
        if (!id.size && !draft->endpoint->operation->recorded && name_is_id(field->name) &&
            name_without_last(field->name).size)
            id = plan_given_value(builder->checker->settings, field->name);
        if (!id.size && creator && !is_open(builder, creator) && builder->checker->target.client) {
            struct creation made;
            if (!create(builder, creator, NULL, 0, &made))
                return false;
            id = made.id;
            if (made.address.path)
                draft->references[draft->reference_count++] = made.address;
        }
        if (id.size)
            draft->bindings[draft->binding_count++] = (struct binding){child, id};
    }
    return true;
}

/* The first `shared` pieces of `parent` are settled, and a creator below them works there too. */
static bool fill_path(struct builder *builder, struct draft *draft, const struct draft *parent,
                      size_t shared)
{
    const struct endpoint *endpoint = draft->endpoint;
    draft->prefixes = arena_array(builder->arena, endpoint->depth + 1, sizeof *draft->prefixes);
    draft->values = arena_array(builder->arena, endpoint->depth + 1, sizeof *draft->values);
    draft->path = "";
    for (size_t i = 0; i < endpoint->depth; i++) {
        const struct segment *segment = &endpoint->segments[i];
        if (parent && i < shared && strcmp(parent->prefixes[i].shape, segment->shape) == 0)
            draft->values[i] = parent->values[i];
        else if (parent && segment->source == SOURCE_GIVEN && i + 1 == endpoint->depth)
            return error_set(builder->error, "what --param names is not deleted; leave it out");
        else if (!choose_value(builder, draft, i))
            return false;
        draft->path = arena_format(builder->arena, "%s/%.*s%.*s%.*s", draft->path,
                                   SLICE_ARGS(segment->before), SLICE_ARGS(draft->values[i]),
                                   SLICE_ARGS(segment->after));
        draft->prefixes[i] = (struct address){draft->path, segment->shape};
    }
    return claim_if_vacant(builder, draft);
}

static bool prepare(struct builder *builder, struct draft *draft, const struct draft *parent,
                    size_t shared)
{
    const struct endpoint *endpoint = draft->endpoint;
    if (endpoint->obstacle && builder->nesting)
        return error_set(builder->error, "it needs %s, but %s", endpoint->title,
                         endpoint->obstacle);
    if (builder->nesting > DRAFT_MOST_NESTING)
        return error_set(builder->error, "the resources that it needs depend on each other");
    builder->open[builder->nesting++] = endpoint;
    draft->mark = mark_new();
    bool prepared = fill_path(builder, draft, parent, shared) &&
                    bind_fields(builder, draft, draft->example->fields);
    builder->nesting--;
    return prepared;
}

bool draft_prepare(struct draft *draft, struct checker *checker, const struct endpoint *endpoint,
                   const struct example *example, struct arena *arena, struct error *error)
{
    struct builder builder = {.checker = checker, .arena = arena, .budget = 100, .error = error};
    *draft = (struct draft){.endpoint = endpoint, .example = example};
    return prepare(&builder, draft, NULL, 0);
}
