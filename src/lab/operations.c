#include "lab/operations.h"

#include "http/problem.h"
#include "lab/openapi.h"
#include "json/read.h"
#include "json/write.h"

#define LARGEST_AMOUNT INT64_C(1000000000000000)

static struct collection *collection_of(const struct sample_call *call)
{
    return &call->collections[call->operation->collection];
}

static void refuse(struct sample_call *call, int status, const char *code, const char *detail)
{
    call->response =
        http_problem_response(&(struct http_problem){status, code, detail}, call->arena);
}

/* Frees `text`. */
static void respond_text(struct sample_call *call, int status, struct buffer *text)
{
    buffer_append_byte(text, '\n');
    call->response.status = status;
    call->response.body = arena_take(call->arena, text);
    http_header_set(&call->response, call->arena, "Content-Type", SLICE("application/json"));
}

static void respond(struct sample_call *call, int status, const struct json *object)
{
    struct buffer text = {0};
    json_write(&text, object);
    respond_text(call, status, &text);
    if (status == 201)
        http_header_set(&call->response, call->arena, "Location",
                        slice_of(arena_format(call->arena, "/%s/%.*s", collection_of(call)->name,
                                              SLICE_ARGS(json_text(json_get(object, "id"))))));
}

static struct json *find(struct sample_call *call, enum sample_collection which, struct slice id)
{
    const struct collection *collection = &call->collections[which];
    struct json *object = collection_get(collection, id, call->arena);
    if (!object)
        refuse(call, 404, "not_found",
               arena_format(call->arena, "There is no \"%.*s\" among the %s.", SLICE_ARGS(id),
                            collection->name));
    return object;
}

static void copy_field(struct sample_call *call, struct json *object, const char *name)
{
    const struct json *value = json_get(call->input, name);
    if (value)
        json_set(object, slice_of(name), json_copy(call->arena, value));
}

static bool save(struct sample_call *call, struct json *object)
{
    bool saved = collection_put(collection_of(call), object);
    if (saved)
        respond(call, call->operation->status, object);
    else
        refuse(call, 507, "sample_full", "The sample API holds no more of these. Restart it.");
    return saved;
}

static bool save_input(struct sample_call *call, struct json *object)
{
    for (const struct sample_field *field = call->operation->fields; field->name; field++)
        copy_field(call, object, field->name);
    return save(call, object);
}

static void list(struct sample_call *call)
{
    struct buffer text = {0};
    collection_write(collection_of(call), &text);
    respond_text(call, 200, &text);
}

static void show(struct sample_call *call)
{
    const struct json *object = find(call, call->operation->collection, call->id);
    if (object)
        respond(call, 200, object);
}

static void create(struct sample_call *call)
{
    save_input(call, collection_new(collection_of(call), call->arena));
}

static void replace(struct sample_call *call)
{
    struct json *object = find(call, call->operation->collection, call->id);
    if (object)
        save_input(call, object);
}

static void delete_one(struct sample_call *call)
{
    if (find(call, call->operation->collection, call->id) &&
        collection_remove(collection_of(call), call->id))
        call->response.status = 204;
}

static int64_t amount_in(const struct json *object, const char *name)
{
    int64_t amount = 0;
    return json_to_integer(json_get(object, name), &amount) ? amount : 0;
}

static bool add_to_balance(struct sample_call *call, struct json *account, int64_t amount)
{
    int64_t balance = amount_in(account, "balance") + amount;
    if (balance > LARGEST_AMOUNT || balance < -LARGEST_AMOUNT) {
        refuse(call, 422, "invalid_field", "The balance would be out of range.");
        return false;
    }
    json_set(account, SLICE("balance"), json_make_integer(call->arena, balance));
    return true;
}

static void open_account(struct sample_call *call)
{
    struct json *account = collection_new(collection_of(call), call->arena);
    copy_field(call, account, "owner");
    json_set(account, SLICE("balance"), json_make_integer(call->arena, 0));
    save_input(call, account);
}

static void patch_account(struct sample_call *call)
{
    struct json *account = find(call, SAMPLE_ACCOUNTS, call->id);
    if (!account)
        return;
    copy_field(call, account, "owner");
    copy_field(call, account, "balance");
    if (add_to_balance(call, account, amount_in(call->input, "credit")))
        save(call, account);
}

static void charge(struct sample_call *call)
{
    struct json *account = find(call, SAMPLE_ACCOUNTS, json_text(json_get(call->input, "account")));
    if (!account || !add_to_balance(call, account, -amount_in(call->input, "amount")))
        return;
    struct json *made = collection_new(collection_of(call), call->arena);
    copy_field(call, made, "account");
    copy_field(call, made, "amount");
    json_set(made, SLICE("status"), json_make(call->arena, JSON_STRING, SLICE("succeeded")));
    if (save(call, made))
        collection_put(&call->collections[SAMPLE_ACCOUNTS], account);
}

/* Checks, and leaves the insert for later: two requests at once both find nothing. */
static void find_link(struct sample_call *call)
{
    const struct json *link =
        collection_search(collection_of(call), "url", json_get(call->input, "url"), call->arena);
    if (link)
        respond(call, 200, link);
}

#define OWNER(...)                                                                                 \
    {                                                                                              \
        "owner", JSON_STRING, __VA_ARGS__                                                          \
    }
#define BALANCE(...)                                                                               \
    {                                                                                              \
        "balance", JSON_NUMBER, __VA_ARGS__                                                        \
    }

// clang-format off
const struct sample_operation sample_operations[] = {
    {"GET", "/accounts", SAMPLE_ACCOUNTS, 200, "List the accounts", list},
    {"POST", "/accounts", SAMPLE_ACCOUNTS, 201, "Open an account", open_account,
     {OWNER("\"Alice\""), BALANCE("100", true)}},
    {"GET", "/accounts/{id}", SAMPLE_ACCOUNTS, 200, "Show an account", show},
    {"PUT", "/accounts/{id}", SAMPLE_ACCOUNTS, 200, "Replace an account", replace,
     {OWNER("\"Alice Smith\""), BALANCE("250")}},
    {"PATCH", "/accounts/{id}", SAMPLE_ACCOUNTS, 200, "Set fields, or add a credit", patch_account,
     {OWNER(NULL, true), BALANCE(NULL, true), {"credit", JSON_NUMBER, "50", true}}},
    {"DELETE", "/accounts/{id}", SAMPLE_ACCOUNTS, 204, "Close an account", delete_one},

    {"GET", "/charges", SAMPLE_CHARGES, 200, "List the charges", list},
    {"POST", "/charges", SAMPLE_CHARGES, 201, "Take an amount from an account", charge,
     {{"account", JSON_STRING, "\"acc_42\""}, {"amount", JSON_NUMBER, "30"}}},
    {"GET", "/charges/{id}", SAMPLE_CHARGES, 200, "Show a charge", show},

    {"GET", "/notes", SAMPLE_NOTES, 200, "List the notes", list},
    {"POST", "/notes", SAMPLE_NOTES, 201, "Write a note", create,
     {{"text", JSON_STRING, "\"Buy milk\""}}},
    {"GET", "/notes/{id}", SAMPLE_NOTES, 200, "Show a note", show},
    {"PUT", "/notes/{id}", SAMPLE_NOTES, 200, "Replace a note", replace,
     {{"text", JSON_STRING, "\"Buy bread\""}}},
    {"DELETE", "/notes/{id}", SAMPLE_NOTES, 204, "Delete a note", delete_one},

    {"POST", "/shorten", SAMPLE_LINKS, 201, "Find or make the short link for a URL", find_link,
     {{"url", JSON_STRING, "\"https://example.com/a/long/page\""}}, create},
    {"GET", "/links", SAMPLE_LINKS, 200, "List the short links", list},
    {"GET", "/links/{id}", SAMPLE_LINKS, 200, "Show a short link", show},
    {0},
};
// clang-format on

void operations_reset(struct collection collections[SAMPLE_COLLECTIONS])
{
    static const struct collection empty[SAMPLE_COLLECTIONS] = {
        {"accounts", "acc_", 42}, {"charges", "ch_"}, {"notes", "note_"}, {"links", "link_"}};
    for (size_t i = 0; i < SAMPLE_COLLECTIONS; i++) {
        collection_clear(&collections[i]);
        collections[i] = empty[i];
    }
    struct arena arena = {0};
    struct slice alice = SLICE("{\"id\":\"acc_42\",\"owner\":\"Alice\",\"balance\":100}");
    collection_put(&collections[SAMPLE_ACCOUNTS], json_read(alice, NULL, &arena, NULL));
    arena_free(&arena);
}

static bool fits(const struct json *value, const struct sample_field *field)
{
    int64_t amount = 0;
    if (!value || field->type != JSON_NUMBER)
        return value ? value->type == field->type : field->optional;
    return json_to_integer(value, &amount) && amount <= LARGEST_AMOUNT && amount >= -LARGEST_AMOUNT;
}

static bool read_input(struct sample_call *call, struct slice body)
{
    struct error error = {"body: expected a JSON object"};
    call->input = json_read(body, "body", call->arena, &error);
    if (!json_is(call->input, JSON_OBJECT)) {
        refuse(call, 400, "invalid_json", error.message);
        return false;
    }
    for (const struct sample_field *field = call->operation->fields; field->name; field++) {
        if (!fits(json_get(call->input, field->name), field)) {
            refuse(call, 422, "invalid_field",
                   arena_format(call->arena, "\"%s\" must be %s.", field->name,
                                field->type == JSON_NUMBER ? "a whole number, at most 10^15"
                                                           : "a string"));
            return false;
        }
    }
    return true;
}

static bool path_matches(const char *pattern, struct slice path, struct slice *id)
{
    size_t fixed = strcspn(pattern, "{");
    *id = slice_from(path, fixed);
    return slice_equal(slice_first(path, fixed), slice_make(pattern, fixed)) &&
           (pattern[fixed] ? id->size && slice_find(*id, '/') == id->size : !id->size);
}

void operations_run(struct sample_call *call, const struct http_message *request)
{
    struct slice method = slice_is(request->method, "HEAD") ? SLICE("GET") : request->method;
    if (slice_is(method, "GET") && slice_is(http_path(request), "/openapi.json")) {
        struct buffer text = {0};
        sample_write_openapi(&text);
        respond_text(call, 200, &text);
        return;
    }
    const char *allowed = NULL;
    for (const struct sample_operation *each = sample_operations; each->method; each++) {
        if (!path_matches(each->path, http_path(request), &call->id))
            continue;
        if (slice_is(method, each->method)) {
            call->operation = each;
            if (!each->fields[0].name || read_input(call, request->body))
                each->run(call);
            return;
        }
        allowed =
            allowed ? arena_format(call->arena, "%s, %s", allowed, each->method) : each->method;
    }
    if (allowed) {
        refuse(call, 405, "method_not_allowed", "This path does not take that method.");
        http_header_set(&call->response, call->arena, "Allow", slice_of(allowed));
    } else {
        refuse(call, 404, "not_found", "There is no such path. /openapi.json lists them.");
    }
}
