/* Each take_ function gets the position to read from, and returns the position after what it took,
 * or NULL once it has noted a problem. A position in the parser would cost a store and a load for
 * every token. */
#include "json/read.h"

#include "base/escape.h"

#include <inttypes.h>

struct parser {
    const char *end;
    int64_t line;
    size_t values_left;
    struct json_reader *reader;
    struct arena *arena;
};

static const char *fail(const struct parser *parser, const char *at, const char *problem)
{
    bool truncated = at == parser->end;
    parser->reader->truncated = truncated;
    parser->reader->problem = truncated ? "the JSON ends too soon" : problem;
    parser->reader->problem_line = parser->line;
    return NULL;
}

static inline char peek(const struct parser *parser, const char *at)
{
    return (char)(at < parser->end ? *at : '\0');
}

static inline const char *skip_space(struct parser *parser, const char *at)
{
    for (; at < parser->end && (unsigned char)*at <= ' '; at++) {
        if (*at == '\n')
            parser->line++;
        else if (*at != ' ' && *at != '\r' && *at != '\t')
            break;
    }
    return at;
}

/* Numbers and words */

static inline const char *take_digits(const struct parser *parser, const char *at)
{
    if (!ascii_is_digit(peek(parser, at)))
        return fail(parser, at, "malformed number");
    while (ascii_is_digit(peek(parser, ++at)))
        continue;
    return at;
}

static inline const char *take_number(const struct parser *parser, const char *at)
{
    if (peek(parser, at) == '-')
        at++;
    if (peek(parser, at) == '0' && ascii_is_digit(peek(parser, at + 1)))
        return fail(parser, at, "malformed number");
    at = take_digits(parser, at);
    if (at && peek(parser, at) == '.')
        at = take_digits(parser, at + 1);
    if (at && (peek(parser, at) == 'e' || peek(parser, at) == 'E')) {
        bool has_sign = peek(parser, at + 1) == '+' || peek(parser, at + 1) == '-';
        at = take_digits(parser, at + 1 + has_sign);
    }
    bool may_be_cut = at == parser->end && parser->reader->more_follows;
    return may_be_cut ? fail(parser, at, "malformed number") : at;
}

static const char *take_word(const struct parser *parser, const char *at, const char *word)
{
    for (; *word; word++, at++)
        if (peek(parser, at) != *word)
            return fail(parser, at, "expected a JSON value; a string needs double quotes");
    return at;
}

/* Strings */

static const char *take_code_unit(const struct parser *parser, const char *at, uint32_t *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++, at++) {
        int digit = ascii_hex_value(peek(parser, at));
        if (digit < 0)
            return fail(parser, at, "\\u needs four hexadecimal digits");
        *unit = *unit << 4 | (uint32_t)digit;
    }
    return at;
}

static const char *take_code_point(const struct parser *parser, const char *at, uint32_t *point)
{
    static const char unpaired[] = "a \\u escape is half of a surrogate pair";
    at = take_code_unit(parser, at, point);
    if (!at || *point < 0xd800 || *point > 0xdfff)
        return at;
    if (*point > 0xdbff || peek(parser, at) != '\\' || peek(parser, ++at) != 'u')
        return fail(parser, at, unpaired);
    uint32_t low = 0;
    at = take_code_unit(parser, at + 1, &low);
    *point = 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff));
    return at && (low < 0xdc00 || low > 0xdfff) ? fail(parser, at, unpaired) : at;
}

/* Starts after the backslash. */
static const char *take_escape(const struct parser *parser, const char *at, uint32_t *point)
{
    static const unsigned char meanings[256] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (peek(parser, at) == 'u')
        return take_code_point(parser, at + 1, point);
    *point = meanings[(unsigned char)peek(parser, at)];
    return *point ? at + 1
                  : fail(parser, at, "unknown escape in a string; write a backslash as \\\\");
}

static char *put_utf8(char *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[tail] | point >> (6 * tail));
    while (tail--)
        *out++ = (char)(0x80 | (point >> (6 * tail) & 0x3f));
    return out;
}

/* `text` has been checked. No escape is shorter than what it stands for. */
static struct slice unescape(const struct parser *parser, struct slice text)
{
    char *start = must(arena_try(parser->arena, text.size)), *out = start;
    const char *at = text.data, *end = at + text.size;
    for (const char *backslash; (backslash = memchr(at, '\\', (size_t)(end - at)));) {
        uint32_t point = 0;
        out = mempcpy(out, at, (size_t)(backslash - at));
        at = take_escape(parser, backslash + 1, &point);
        CHECK(at);
        out = put_utf8(out, point);
    }
    out = mempcpy(out, at, (size_t)(end - at));
    return slice_make(start, (size_t)(out - start));
}

static const char *take_wide_character(const struct parser *parser, const char *at)
{
    size_t left = (size_t)(parser->end - at);
    size_t length = utf8_length(slice_make(at, left));
    bool may_be_cut = left < 4 && parser->reader->more_follows;
    return length ? at + length
                  : fail(parser, may_be_cut ? parser->end : at, "the text is not UTF-8");
}

/* Takes what is left of a string that is not all plain. */
static const char *take_string_rest(const struct parser *parser, const char *start, const char *at,
                                    struct slice *text)
{
    bool escaped = false;
    while (peek(parser, at) != '"') {
        uint32_t point = 0;
        if ((unsigned char)peek(parser, at) < ' ')
            return fail(parser, at, "a string holds a line break or another control character");
        escaped |= *at == '\\';
        at = *at == '\\' ? take_escape(parser, at + 1, &point) : take_wide_character(parser, at);
        if (!at)
            return NULL;
        at += escape_json_span(slice_make(at, (size_t)(parser->end - at)));
    }
    *text = slice_make(start, (size_t)(at - start));
    if (escaped)
        *text = unescape(parser, *text);
    return at + 1;
}

/* Starts after the opening quote. */
static inline const char *take_string(const struct parser *parser, const char *at,
                                      struct slice *text)
{
    size_t plain = escape_json_span(slice_make(at, (size_t)(parser->end - at)));
    if (peek(parser, at + plain) != '"')
        return take_string_rest(parser, at, at + plain, text);
    *text = slice_make(at, plain);
    return at + plain + 1;
}

/* Values */

static inline const char *take_name(struct parser *parser, const char *at, struct slice *name)
{
    if (peek(parser, at) != '"')
        return fail(parser, at, "expected a member's name in double quotes");
    at = take_string(parser, at + 1, name);
    if (!at)
        return NULL;
    at = skip_space(parser, at);
    return peek(parser, at) == ':' ? skip_space(parser, at + 1)
                                   : fail(parser, at, "expected \":\" after a member's name");
}

static const char *take_children(struct parser *parser, const char *at, struct json *parent,
                                 int depth);

static inline const char *take_value(struct parser *parser, const char *at, struct json *value,
                                     int depth)
{
    const char *start = at;
    char first = peek(parser, at);
    if (first == '"') {
        value->type = JSON_STRING;
        return take_string(parser, at + 1, &value->text);
    }
    if (first == '{' || first == '[') {
        value->type = first == '{' ? JSON_OBJECT : JSON_ARRAY;
        return take_children(parser, at, value, depth);
    }
    if (first == '-' || ascii_is_digit(first)) {
        value->type = JSON_NUMBER;
        at = take_number(parser, at);
    } else if (first == 't' || first == 'f') {
        value->type = JSON_BOOLEAN;
        at = take_word(parser, at, first == 't' ? "true" : "false");
    } else {
        return first == 'n' ? take_word(parser, at, "null")
                            : fail(parser, at, "expected a JSON value");
    }
    value->text = slice_make(start, at ? (size_t)(at - start) : 0);
    return at;
}

static inline struct json *new_value(struct parser *parser, const char *at)
{
    if (parser->values_left-- == 0) {
        parser->reader->too_large = at < parser->end;
        fail(parser, at, "the JSON holds too many values");
        return NULL;
    }
    struct json *value = must(arena_try(parser->arena, sizeof *value));
    *value = (struct json){.line = (uint32_t)parser->line};
    return value;
}

/* Starts at the opening bracket. Flattened, so that only a nested array or object costs a call. */
__attribute__((flatten)) static const char *take_children(struct parser *parser, const char *at,
                                                          struct json *parent, int depth)
{
    bool object = *at == '{';
    char closer = object ? '}' : ']';
    if (depth == JSON_MOST_DEPTH)
        return fail(parser, at, "the JSON is nested more than 256 deep");
    at = skip_space(parser, at + 1);
    if (peek(parser, at) == closer)
        return at + 1;
    for (struct json **link = &parent->first;; at = skip_space(parser, at + 1)) {
        struct json *child = *link = new_value(parser, at);
        if (!child || (object && !(at = take_name(parser, at, &child->name))) ||
            !(at = take_value(parser, at, child, depth + 1)))
            return NULL;
        link = &child->next;
        parent->count++;
        at = skip_space(parser, at);
        if (peek(parser, at) != ',')
            break;
    }
    return peek(parser, at) == closer
               ? at + 1
               : fail(parser, at, object ? "expected \",\" or \"}\"" : "expected \",\" or \"]\"");
}

static struct json *read_value(struct json_reader *reader, struct arena *arena, bool whole)
{
    reader->problem = NULL;
    reader->truncated = reader->too_large = false;
    const char *at = reader->rest.size ? reader->rest.data : "";
    struct parser parser = {
        .end = at + reader->rest.size,
        .line = reader->line,
        .values_left = reader->most_values ? reader->most_values : SIZE_MAX,
        .reader = reader,
        .arena = arena,
    };
    at = skip_space(&parser, at);
    struct json *value = new_value(&parser, at);
    at = value ? take_value(&parser, at, value, 0) : NULL;
    if (at && whole && (at = skip_space(&parser, at)) < parser.end)
        at = fail(&parser, at, "unexpected text after the JSON value");
    if (!at)
        return NULL;
    reader->rest = slice_make(at, (size_t)(parser.end - at));
    reader->line = parser.line;
    return value;
}

struct json *json_read_front(struct json_reader *reader, struct arena *arena)
{
    return read_value(reader, arena, false);
}

struct json *json_read_rest(struct json_reader *reader, struct arena *arena)
{
    return read_value(reader, arena, true);
}

struct json *json_read(struct slice text, const char *source, struct arena *arena,
                       struct error *error)
{
    struct json_reader reader = {.rest = slice_without_bom(text), .line = 1};
    struct json *value = json_read_rest(&reader, arena);
    if (value || !error)
        return value;
    if (slice_starts_with(text, "\xff\xfe") || slice_starts_with(text, "\xfe\xff"))
        reader.problem = "the text is UTF-16; save it as UTF-8";
    error_write(error, "%s:%" PRId64 ": %s", source, reader.problem_line, reader.problem);
    return NULL;
}

bool json_is_number(struct slice text)
{
    if (!text.size)
        return false;
    struct json_reader reader = {.rest = text};
    struct parser parser = {.end = text.data + text.size, .reader = &reader};
    return take_number(&parser, text.data) == parser.end;
}
