#include "spec/curl.h"

#include "base/escape.h"
#include "spec/recording.h"
#include "spec/shell.h"

#include <inttypes.h>
#include <openssl/evp.h>

enum action {
    IGNORE,
    GET,
    HEAD,
    /* The rest take a value. */
    IGNORE_VALUE,
    URL,
    METHOD,
    HEADER,
    COOKIE,
    AGENT,
    REFERER,
    USER,
    BEARER,
    DATA,
    DATA_RAW,
    DATA_ENCODED,
    DATA_JSON,
    FORM,
};

static const struct curl_option {
    const char *name;
    char letter;
    enum action action;
} known[] = {
    {"url", 0, URL},
    {"request", 'X', METHOD},
    {"header", 'H', HEADER},
    {"cookie", 'b', COOKIE},
    {"user-agent", 'A', AGENT},
    {"referer", 'e', REFERER},
    {"user", 'u', USER},
    {"oauth2-bearer", 0, BEARER},
    {"data", 'd', DATA},
    {"data-binary", 0, DATA},
    {"data-ascii", 0, DATA},
    {"data-raw", 0, DATA_RAW},
    {"data-urlencode", 0, DATA_ENCODED},
    {"json", 0, DATA_JSON},
    {"form", 'F', FORM},
    {"get", 'G', GET},
    {"head", 'I', HEAD},
    {"compressed", 0, IGNORE},
    {"insecure", 'k', IGNORE},
    {"silent", 's', IGNORE},
    {"show-error", 'S', IGNORE},
    {"verbose", 'v', IGNORE},
    {"include", 'i', IGNORE},
    {"location", 'L', IGNORE},
    {"fail", 'f', IGNORE},
    {"fail-with-body", 0, IGNORE},
    {"globoff", 'g', IGNORE},
    {"http1.1", 0, IGNORE},
    {"http2", 0, IGNORE},
    {"path-as-is", 0, IGNORE},
    {"output", 'o', IGNORE_VALUE},
    {"write-out", 'w', IGNORE_VALUE},
    {"max-time", 'm', IGNORE_VALUE},
    {"connect-timeout", 0, IGNORE_VALUE},
    {"retry", 0, IGNORE_VALUE},
};

struct draft {
    struct arena *arena;
    struct http_message request;
    struct buffer body;
    const char *content_type; /* that curl would imply */
    bool in_query;
    bool is_multipart;
};

/* Finds a long option by its name, or a short one by its letter. */
static const struct curl_option *find_option(struct slice name, bool is_long)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (is_long ? slice_is(name, known[i].name)
                    : known[i].letter && name.data[0] == known[i].letter)
            return &known[i];
    return NULL;
}

static void add_header(struct draft *draft, const char *name, const char *scheme,
                       struct slice value)
{
    http_header_add(&draft->request, draft->arena, slice_of(name),
                    slice_of(arena_format(draft->arena, "%s%.*s", scheme, SLICE_ARGS(value))));
}

static void add_user(struct draft *draft, struct slice user)
{
    unsigned char *encoded = arena_array(draft->arena, user.size / 3 + 2, 4);
    int size = EVP_EncodeBlock(encoded, (const unsigned char *)user.data, (int)user.size);
    add_header(draft, "Authorization", "Basic ", slice_make(encoded, (size_t)size));
}

static bool add_data(struct draft *draft, enum action action, struct slice value,
                     struct error *error)
{
    size_t equals = slice_find(value, '=');
    bool named = (action == FORM || action == DATA_ENCODED) && equals < value.size;
    struct slice name = slice_first(value, named ? equals : 0);
    struct slice content = slice_from(value, named ? equals + 1 : 0);
    if (action != DATA_RAW && slice_starts_with(action == FORM ? content : value, "@"))
        return error_set(error, "files named with @ are not read; put the body in the command");
    if (action == FORM) {
        draft->content_type = "multipart/form-data; boundary=" SPEC_BOUNDARY;
        draft->is_multipart = true;
        buffer_format(&draft->body,
                      "--" SPEC_BOUNDARY "\r\nContent-Disposition: form-data; name=\"%.*s\"\r\n\r\n"
                      "%.*s\r\n",
                      SLICE_ARGS(name), SLICE_ARGS(content));
        return true;
    }
    draft->content_type =
        action == DATA_JSON ? "application/json" : "application/x-www-form-urlencoded";
    if (draft->body.size && action != DATA_JSON)
        buffer_append_byte(&draft->body, '&');
    if (name.size)
        buffer_format(&draft->body, "%.*s=", SLICE_ARGS(name));
    (action == DATA_ENCODED ? escape_url : buffer_append)(&draft->body, content);
    return true;
}

static bool apply(struct draft *draft, enum action action, struct slice value, struct error *error)
{
    switch (action) {
    case IGNORE:
    case IGNORE_VALUE:
        break;
    case GET:
        draft->in_query = true;
        break;
    case HEAD:
    case METHOD:
        draft->request.method = action == HEAD ? SLICE("HEAD") : value;
        break;
    case URL:
        if (draft->request.target.size)
            return error_set(error, "the command has two URLs; is a quote or a line end missing?");
        draft->request.target = value;
        break;
    case HEADER: {
        /* "Name;" is curl's way to send an empty header, and "Name:" to send none. */
        struct slice name = slice_trim(slice_cut(&value, ':'));
        if (slice_trim(value).size)
            http_header_add(&draft->request, draft->arena, name, slice_trim(value));
        break;
    }
    case COOKIE:
        if (slice_find(value, '=') == value.size)
            return error_set(error, "cookie files are not read; write -b 'name=value'");
        add_header(draft, "Cookie", "", value);
        break;
    case AGENT:
    case REFERER:
        add_header(draft, action == AGENT ? "User-Agent" : "Referer", "", value);
        break;
    case USER:
        add_user(draft, value);
        break;
    case BEARER:
        add_header(draft, "Authorization", "Bearer ", value);
        break;
    default:
        return add_data(draft, action, value, error);
    }
    return true;
}

/* Reads the options in the word at `*at`, and moves past it and any value. */
static bool read_options(struct draft *draft, const struct shell_command *command, size_t *at,
                         struct error *error)
{
    struct slice word = command->words[(*at)++];
    bool is_long = slice_starts_with(word, "--");
    for (struct slice rest = slice_from(word, is_long ? 2 : 1); rest.size;) {
        struct slice name = is_long ? slice_cut(&rest, '=') : slice_first(rest, 1);
        rest = slice_from(rest, is_long ? 0 : 1);
        const struct curl_option *option = find_option(name, is_long);
        if (!option)
            return error_set(error, "curl's option %s%.*s is not supported; remove it",
                             is_long ? "--" : "-", SLICE_ARGS(slice_first(name, 40)));
        if (option->action < IGNORE_VALUE) {
            apply(draft, option->action, SLICE(""), error);
            continue;
        }
        if (!rest.size && *at == command->count)
            return error_set(error, "--%s needs a value", option->name);
        return apply(draft, option->action, rest.size ? rest : command->words[(*at)++], error);
    }
    return true;
}

static bool finish(struct draft *draft, struct error *error)
{
    struct http_message *request = &draft->request;
    if (!request->target.size)
        return error_set(error, "the command has no URL");
    struct slice origin = recording_origin(request->target);
    if (slice_find(origin, '@') < origin.size)
        return error_set(error, "the URL holds a password; give it with -u instead");
    if (draft->is_multipart)
        buffer_append_text(&draft->body, "--" SPEC_BOUNDARY "--\r\n");
    struct slice data = arena_copy(draft->arena, buffer_slice(&draft->body));
    bool has_body = draft->content_type && !draft->in_query;
    if (has_body) {
        request->body = data;
        if (draft->is_multipart || !http_header_find(request, "Content-Type"))
            http_header_set(request, draft->arena, "Content-Type", slice_of(draft->content_type));
    } else if (data.size) {
        request->target =
            slice_of(arena_format(draft->arena, "%.*s%c%s", SLICE_ARGS(request->target),
                                  http_query(request).size ? '&' : '?', data.data));
    }
    if (!request->method.size)
        request->method = slice_of(has_body ? "POST" : "GET");
    return true;
}

static bool read_command(struct spec *spec, const struct shell_command *command,
                         struct error *error)
{
    size_t at = command->count > 1 && slice_is(command->words[0], "$");
    if (!slice_is(command->words[at], "curl") && !slice_is(command->words[at], "curl.exe"))
        return error_set(error, "expected a command that starts with \"curl\"; a line that goes "
                                "on must end with a backslash");
    struct draft draft = {.arena = spec->arena};
    bool read = true;
    for (at++; read && at < command->count;)
        read = slice_starts_with(command->words[at], "-")
                   ? read_options(&draft, command, &at, error)
                   : apply(&draft, URL, command->words[at++], error);
    read = read && finish(&draft, error) && recording_add(spec, &draft.request, error);
    buffer_free(&draft.body);
    return read;
}

bool curl_read(struct spec *spec, struct slice text, const char *source, struct error *error)
{
    if (slice_find(text, '\0') < text.size)
        return error_set(error, "%s: it has zero bytes, as UTF-16 does; save it as UTF-8", source);
    struct shell shell = {slice_without_bom(text), 1};
    for (size_t count = 0;; count++) {
        struct shell_command command;
        bool read = shell_next(&shell, &command, spec->arena, error);
        if (read && !command.count)
            return count > 0 || error_set(error, "%s: it has no curl command", source);
        if (!read || !read_command(spec, &command, error))
            return error_prefix(error, "%s:%" PRId64, source, command.line);
    }
}
