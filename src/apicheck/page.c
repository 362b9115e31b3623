#include "apicheck/page.h"

#include "apicheck/name.h"
#include "apicheck/text.h"
#include "json/pointer.h"
#include "json/read.h"

#include <inttypes.h>
#include <xxhash.h>

enum { MOST_COLUMNS = 64, MOST_BYTES = 64 << 20 };

struct pager {
    struct checker *checker;
    const struct json *declared; /* the names of the query's parameters */
    const struct http_message *extra;
    struct arena *arena;
    const char *path;
    int64_t page_count;
    size_t item_count;
    uint64_t digest;
    bool is_guess; /* `path` comes from counting, and not from the server */
};

static struct json *row_from_line(struct slice line, struct arena *arena)
{
    char separator = '\n';
    for (const char *candidate = ",|\t"; *candidate; candidate++)
        if (slice_find(line, *candidate) < line.size)
            separator = *candidate;
    struct json *row = json_make(arena, JSON_OBJECT, SLICE(""));
    do {
        if (row->count == MOST_COLUMNS)
            separator = '\n';
        struct slice cell = slice_trim(slice_cut(&line, separator));
        spec_add_member(row, slice_of(arena_format(arena, "column %zu", row->count + 1)),
                        json_make(arena, json_is_number(cell) ? JSON_NUMBER : JSON_STRING, cell));
    } while (line.size);
    return row;
}

struct json *page_from_text(struct slice text, struct arena *arena)
{
    struct json *rows = json_make(arena, JSON_ARRAY, SLICE(""));
    for (struct json **end = &rows->first; text.size;) {
        struct slice line = slice_trim(slice_cut(&text, '\n'));
        if (!line.size)
            continue;
        struct json *row = line.data[0] == '{' ? json_read(line, NULL, arena, NULL) : NULL;
        *end = row ? row : row_from_line(line, arena);
        end = &(*end)->next;
        rows->count++;
    }
    return rows;
}

static struct json *list_in(struct json *page)
{
    if (json_is(page, JSON_ARRAY) || !page)
        return page;
    struct json *found = NULL;
    JSON_EACH(member, page)
    {
        if (member->type == JSON_ARRAY && name_is_one_of(member->name, "data items results value"))
            return member;
        if (!found && member->type == JSON_ARRAY && !name_is_one_of(member->name, "links errors"))
            found = member;
    }
    return found;
}

struct json *page_items(struct json *page)
{
    struct json *items = list_in(page);
    items = items ? items : list_in(json_get(page, "_embedded"));
    return items ? items : list_in(json_get(page, "data"));
}

static struct slice next_in_header(const struct http_message *response)
{
    for (size_t i = 0; i < response->header_count; i++) {
        struct slice rest = response->headers[i].value;
        slice_cut(&rest, '<');
        while (rest.size && slice_is_fold(response->headers[i].name, "Link")) {
            struct slice link = slice_cut(&rest, '>');
            if (name_has_word(slice_cut(&rest, '<'), "next"))
                return link;
        }
    }
    return SLICE("");
}

/* The member that leads to the next page: a link, a cursor or a page's number. */
static const struct json *next_in_body(const struct json *object, int depth)
{
    JSON_EACH(member, object)
    {
        const struct json *found = NULL;
        if (name_is_one_of(member->name, "next nexturl nextlink nextpage nextpageurl nextcursor "
                                         "nextpagetoken nexttoken nextoffset odatanextlink") ||
            slice_is(json_text(json_get(member, "rel")), "next"))
            found = member->type == JSON_OBJECT ? json_get(member, "href") : member;
        else if (depth < 2 && name_is_one_of(member->name, "links meta paging pagination cursors "
                                                           "responsemetadata"))
            found = next_in_body(member, depth + 1);
        if (found && found->text.size && found->type != JSON_BOOLEAN)
            return found;
    }
    return NULL;
}

static struct slice declared_among(const struct pager *pager, const char *names)
{
    JSON_EACH(parameter, pager->declared)
    {
        if (name_is_one_of(parameter->name, names))
            return parameter->name;
    }
    return SLICE("");
}

static const char *path_with(const struct pager *pager, const char *names, const char *otherwise,
                             struct slice value)
{
    struct slice name = declared_among(pager, names);
    name = name.size ? name : slice_of(otherwise);
    return name.size ? text_with_parameter(slice_of(pager->path), name, value, pager->arena) : NULL;
}

static const char *follow_member(const struct pager *pager, const struct json *next)
{
    if (slice_starts_with(next->text, "http") || slice_starts_with(next->text, "/") ||
        slice_starts_with(next->text, "?"))
        return target_link(next->text, slice_of(pager->path), pager->arena);
    if (name_has_word(next->name, "offset"))
        return path_with(pager, "offset skip start", "offset", next->text);
    if (name_has_word(next->name, "token"))
        return path_with(pager, "pagetoken nexttoken token cursor", "pageToken", next->text);
    return path_with(pager, "cursor after startcursor page pagenumber offset",
                     next->type == JSON_NUMBER ? "page" : "cursor", next->text);
}

static const char *next_path(struct pager *pager, const struct answer *answer,
                             const struct json *items)
{
    struct arena *arena = pager->arena;
    struct slice link = next_in_header(&answer->message);
    const struct json *next = next_in_body(answer->json, 0);
    const struct json *more = json_get(answer->json, "has_more");
    pager->is_guess = false;
    if (link.size)
        return target_link(link, slice_of(pager->path), arena);
    if (more && !json_is_true(more))
        return NULL;
    if (next)
        return follow_member(pager, next);
    if (!items->count)
        return NULL;
    pager->is_guess = !more;
    const char *path = path_with(pager, "offset skip", NULL,
                                 slice_of(arena_format(arena, "%zu", pager->item_count)));
    if (!path)
        path = path_with(pager, "page pagenumber", NULL,
                         slice_of(arena_format(arena, "%" PRId64, pager->page_count + 1)));
    if (!path && more)
        path = path_with(pager, "startingafter after", "starting_after",
                         json_text(json_get(json_item(items, items->count - 1), "id")));
    return path;
}

static struct answer get(struct pager *pager)
{
    struct target *target = &pager->checker->target;
    for (int redirects = 0;; redirects++) {
        struct http_message request =
            target_request(target, "GET", pager->path, pager->extra, pager->arena);
        struct answer answer = target_send(target, &request, pager->arena);
        struct slice location = http_header(&answer.message, "Location");
        bool stays =
            slice_starts_with(location, "/")
                ? !slice_starts_with(location, "//")
                : slice_starts_with(location, arena_format(pager->arena, "%s/", target->origin));
        const char *path = stays ? target_link(location, request.target, pager->arena) : NULL;
        pager->digest = XXH3_64bits_withSeed(answer.message.body.data, answer.message.body.size,
                                             pager->digest + (uint64_t)answer.message.status);
        if (answer.message.status / 100 != 3 || !path || redirects == PAGE_MOST_REDIRECTS)
            return answer;
        pager->path = path;
    }
}

static struct reading unreadable(const struct answer *answer, struct arena *arena)
{
    return (struct reading){
        .is_denied = answer->message.status / 100 == 4 && !answer_is_turned_away(answer),
        .problem = answer->failure ? answer->failure
                                   : arena_format(arena, "it answered %d", answer->message.status)};
}

static struct reading read_pages(struct pager *pager)
{
    struct arena *arena = pager->arena;
    struct answer answer = get(pager);
    if (answer.message.status == 404 || answer.message.status == 410)
        return (struct reading){0};
    if (answer.message.status / 100 != 2)
        return unreadable(&answer, arena);
    if (!answer.json)
        return (struct reading){.value = page_from_text(answer.message.body, arena)};

    struct reading reading = {.value = answer.json};
    struct json *all = page_items(answer.json);
    struct json **end = all ? &all->first : NULL;
    size_t bytes = 0;
    for (struct json *items = all; items; pager->page_count++) {
        pager->item_count = all->count;
        const char *next = next_path(pager, &answer, items);
        if (!next || strcmp(next, pager->path) == 0)
            break;
        bytes += answer.message.body.size;
        if (pager->page_count == PAGE_MOST_PAGES || bytes > MOST_BYTES)
            return (struct reading){.problem = "it has over 200 pages or 64 MiB"};
        pager->path = next;
        answer = get(pager);
        if (pager->is_guess && (answer.message.status == 404 || answer.message.status == 400))
            break;
        if (answer.message.status / 100 != 2 || !answer.json)
            return unreadable(&answer, arena);
        const struct json *previous = items->first;
        items = page_items(answer.json);
        if (items && items->first && json_equal(items->first, previous))
            return pager->is_guess ? reading : (struct reading){.problem = "its pages repeat"};
        while (*end)
            end = &(*end)->next;
        *end = json_first(items);
        all->count += items ? items->count : 0;
    }
    return reading;
}

struct reading page_read_all(struct checker *checker, const char *path,
                             const struct endpoint *described, const struct http_message *extra,
                             struct arena *arena)
{
    struct pager pager = {checker,      described ? described->operation->query_names : NULL,
                          extra,        arena,
                          .path = path, .page_count = 1};
    struct reading reading = read_pages(&pager);
    reading.digest = pager.digest;
    return reading;
}
