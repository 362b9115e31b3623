#include "json/read.h"

#include "base/escape.h"

#include <inttypes.h>

struct parser {
    const char *at;
    const char *end;
    int64_t line;
    size_t values_left;
    struct json_reader *reader;
    struct arena *arena;
};

static bool fail(struct parser *parser, const char *problem)
{
    bool truncated = parser->at == parser->end;
    parser->reader->truncated = truncated;
    parser->reader->problem = truncated ? "the JSON ends too soon" : problem;
    parser->reader->problem_line = parser->line;
    return false;
}

static inline char peek(const struct parser *parser)
{
    return (char)(parser->at < parser->end ? *parser->at : '\0');
}

static inline bool take(struct parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

static inline void skip_space(struct parser *parser)
{
    for (char c; (c = peek(parser)) == ' ' || c == '\n' || c == '\r' || c == '\t'; parser->at++)
        parser->line += c == '\n';
}

static bool take_digits(struct parser *parser)
{
    const char *start = parser->at, *at = start;
    while (at < parser->end && ascii_is_digit(*at))
        at++;
    parser->at = at;
    return at > start;
}

static bool take_number(struct parser *parser)
{
    take(parser, '-');
    if (take(parser, '0') ? ascii_is_digit(peek(parser)) : !take_digits(parser))
        return false;
    if (take(parser, '.') && !take_digits(parser))
        return false;
    if (!take(parser, 'e') && !take(parser, 'E'))
        return true;
    if (!take(parser, '+'))
        take(parser, '-');
    return take_digits(parser);
}

static bool take_word(struct parser *parser, const char *word)
{
    for (; *word; word++)
        if (!take(parser, *word))
            return fail(parser, "expected a JSON value; a string needs double quotes");
    return true;
}

static bool take_code_unit(struct parser *parser, uint32_t *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++, parser->at++) {
        int digit = ascii_hex_value(peek(parser));
        if (digit < 0)
            return fail(parser, "\\u needs four hexadecimal digits");
        *unit = *unit << 4 | (uint32_t)digit;
    }
    return true;
}

/* Reads what follows a backslash. */
static bool take_escape(struct parser *parser, uint32_t *point)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    static const char unpaired[] = "a \\u escape is half of a surrogate pair";
    if (!take(parser, 'u')) {
        const char *letter = memchr(letters, peek(parser), sizeof letters - 1);
        if (!letter)
            return fail(parser, "unknown escape in a string; write a backslash as \\\\");
        parser->at++;
        *point = (uint32_t)meanings[letter - letters];
        return true;
    }
    if (!take_code_unit(parser, point))
        return false;
    if (*point < 0xd800 || *point > 0xdfff)
        return true;
    uint32_t low = 0;
    if (*point > 0xdbff || !take(parser, '\\') || !take(parser, 'u'))
        return fail(parser, unpaired);
    if (!take_code_unit(parser, &low))
        return false;
    *point = 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff));
    return (low >= 0xdc00 && low <= 0xdfff) || fail(parser, unpaired);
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
    struct parser inner = *parser;
    inner.at = text.data;
    inner.end = text.data + text.size;
    char *start = must(arena_try(parser->arena, text.size)), *out = start;
    while (inner.at < inner.end) {
        uint32_t point = 0;
        if (take(&inner, '\\') && take_escape(&inner, &point))
            out = put_utf8(out, point);
        else
            *out++ = *inner.at++;
    }
    return slice_make(start, (size_t)(out - start));
}

static bool take_wide_character(struct parser *parser)
{
    size_t left = (size_t)(parser->end - parser->at);
    size_t length = utf8_length(slice_make(parser->at, left));
    parser->at += length;
    if (!length && left < 4 && parser->reader->more_follows)
        parser->at = parser->end;
    return length || fail(parser, "the text is not UTF-8");
}

static inline bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

/* Reads what follows the opening quote. */
static bool take_string(struct parser *parser, struct slice *text)
{
    const char *start = parser->at;
    bool escaped = false;
    for (;;) {
        const char *at = parser->at;
        while (at < parser->end && is_plain((unsigned char)*at))
            at++;
        parser->at = at;
        uint32_t point = 0;
        if (take(parser, '"'))
            break;
        if ((unsigned char)peek(parser) < ' ')
            return fail(parser, "a string holds a line break or another control character");
        escaped |= *at == '\\';
        if (take(parser, '\\') ? !take_escape(parser, &point) : !take_wide_character(parser))
            return false;
    }
    *text = slice_make(start, (size_t)(parser->at - 1 - start));
    if (escaped)
        *text = unescape(parser, *text);
    return true;
}

static bool take_name(struct parser *parser, struct slice *name)
{
    if (!take(parser, '"'))
        return fail(parser, "expected a member's name in double quotes");
    if (!take_string(parser, name))
        return false;
    skip_space(parser);
    return take(parser, ':') || fail(parser, "expected \":\" after a member's name");
}

static struct json *take_child(struct parser *parser, bool named, int depth);

static bool take_children(struct parser *parser, struct json *parent, int depth)
{
    bool object = parent->type == JSON_OBJECT;
    char closer = object ? '}' : ']';
    if (depth == JSON_MOST_DEPTH)
        return fail(parser, "the JSON is nested more than 256 deep");
    parser->at++;
    skip_space(parser);
    if (take(parser, closer))
        return true;
    struct json **link = &parent->first;
    do {
        *link = take_child(parser, object, depth + 1);
        if (!*link)
            return false;
        link = &(*link)->next;
        parent->count++;
        skip_space(parser);
    } while (take(parser, ','));
    return take(parser, closer) ||
           fail(parser, object ? "expected \",\" or \"}\"" : "expected \",\" or \"]\"");
}

static bool take_value(struct parser *parser, struct json *value, int depth)
{
    const char *start = parser->at;
    char first = peek(parser);
    if (take(parser, '"')) {
        value->type = JSON_STRING;
        return take_string(parser, &value->text);
    }
    if (first == '{' || first == '[') {
        value->type = first == '{' ? JSON_OBJECT : JSON_ARRAY;
        return take_children(parser, value, depth);
    }
    if (first == 'n')
        return take_word(parser, "null");
    if (first == '-' || ascii_is_digit(first)) {
        value->type = JSON_NUMBER;
        if (!take_number(parser) || (parser->at == parser->end && parser->reader->more_follows))
            return fail(parser, "malformed number");
    } else if (first == 't' || first == 'f') {
        value->type = JSON_BOOLEAN;
        if (!take_word(parser, first == 't' ? "true" : "false"))
            return false;
    } else {
        return fail(parser, "expected a JSON value");
    }
    value->text = slice_make(start, (size_t)(parser->at - start));
    return true;
}

static struct json *take_child(struct parser *parser, bool named, int depth)
{
    skip_space(parser);
    if (parser->values_left-- == 0) {
        parser->reader->too_large = parser->at < parser->end;
        fail(parser, "the JSON holds too many values");
        return NULL;
    }
    struct json *value = must(arena_try(parser->arena, sizeof *value));
    *value = (struct json){.line = (uint32_t)parser->line};
    if (named && !take_name(parser, &value->name))
        return NULL;
    skip_space(parser);
    return take_value(parser, value, depth) ? value : NULL;
}

static struct parser parser_begin(struct json_reader *reader, struct arena *arena)
{
    const char *start = reader->rest.size ? reader->rest.data : "";
    return (struct parser){
        .at = start,
        .end = start + reader->rest.size,
        .line = reader->line,
        .values_left = reader->most_values ? reader->most_values : SIZE_MAX,
        .reader = reader,
        .arena = arena,
    };
}

static void parser_commit(const struct parser *parser)
{
    parser->reader->rest = slice_make(parser->at, (size_t)(parser->end - parser->at));
    parser->reader->line = parser->line;
}

static struct json *read_value(struct json_reader *reader, struct arena *arena, bool whole)
{
    reader->problem = NULL;
    reader->truncated = reader->too_large = false;
    struct parser parser = parser_begin(reader, arena);
    struct json *value = take_child(&parser, false, 0);
    if (value && whole) {
        skip_space(&parser);
        if (parser.at < parser.end) {
            fail(&parser, "unexpected text after the JSON value");
            return NULL;
        }
    }
    if (value)
        parser_commit(&parser);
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
    struct json_reader reader = {.rest = text};
    struct parser parser = parser_begin(&reader, NULL);
    return take_number(&parser) && parser.at == parser.end;
}
