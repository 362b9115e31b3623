#include "base/escape.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

size_t utf8_length(struct slice text)
{
    if (!text.size)
        return 0;
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > text.size)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

/* Writes the escaped form of one character and returns true, or leaves it as it is. A byte that is
 * not UTF-8 comes as a character of that one byte. */
typedef bool escaper(struct buffer *out, struct slice character);

/* `span` counts the bytes at the front that `escape` need not see. */
static void escape_each(struct buffer *out, struct slice text, size_t (*span)(struct slice text),
                        escaper *escape)
{
    while (text.size) {
        struct slice plain = slice_first(text, span(text));
        struct slice piece = plain.size ? plain : slice_first(text, MAXIMUM(utf8_length(text), 1));
        if (plain.size || !escape(out, piece))
            buffer_append(out, piece);
        text = slice_from(text, piece.size);
    }
}

/* Printable ASCII from "(" to "~", without "<" and ">", means nothing to markup or a terminal. */
static size_t harmless_span(struct slice text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] >= '(' && text.data[size] <= '~' &&
           text.data[size] != '<' && text.data[size] != '>')
        size++;
    return size;
}

static unsigned first_byte(struct slice character)
{
    return (unsigned char)character.data[0];
}

static bool is_stray(struct slice character)
{
    return character.size == 1 && first_byte(character) >= 0x80;
}

static bool escape_json_character(struct buffer *out, struct slice character)
{
    unsigned byte = first_byte(character);
    if (byte == '"' || byte == '\\')
        buffer_format(out, "\\%c", byte);
    else if (byte == '\n')
        buffer_append_text(out, "\\n");
    else if (byte < ' ')
        buffer_format(out, "\\u%04x", byte);
    else if (is_stray(character))
        buffer_append_text(out, REPLACEMENT_CHARACTER);
    else
        return false;
    return true;
}

void escape_json(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, '"');
    escape_each(out, text, escape_json_span, escape_json_character);
    buffer_append_byte(out, '"');
}

static bool escape_markup_character(struct buffer *out, struct slice character)
{
    unsigned byte = first_byte(character);
    bool not_xml = (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') ||
                   slice_is(character, "\xef\xbf\xbe") || slice_is(character, "\xef\xbf\xbf");
    if (not_xml || is_stray(character))
        buffer_append_text(out, REPLACEMENT_CHARACTER);
    else if (strchr("<>&\"'", (int)byte))
        buffer_format(out, "&#%u;", byte);
    else
        return false;
    return true;
}

void escape_markup(struct buffer *out, struct slice text)
{
    escape_each(out, text, harmless_span, escape_markup_character);
}

static bool escape_terminal_character(struct buffer *out, struct slice character)
{
    unsigned byte = first_byte(character);
    bool high_control = byte == 0xc2 && character.size == 2 && (character.data[1] & 0xe0) == 0x80;
    if (byte >= ' ' && byte != 0x7f && !high_control && !is_stray(character))
        return false;
    for (size_t i = 0; i < character.size; i++)
        buffer_format(out, "\\x%02x", first_byte(slice_from(character, i)));
    return true;
}

void escape_terminal(struct buffer *out, struct slice text)
{
    escape_each(out, text, harmless_span, escape_terminal_character);
}

static bool is_plain(char c, const char *also)
{
    char lower = ascii_lower(c);
    return (lower >= 'a' && lower <= 'z') || ascii_is_digit(c) || (c && strchr(also, c));
}

void escape_shell(struct buffer *out, struct slice text)
{
    size_t plain = 0;
    while (plain < text.size && is_plain(text.data[plain], "_-./:=@%+,"))
        plain++;
    if (text.size && plain == text.size) {
        buffer_append(out, text);
        return;
    }
    buffer_append_byte(out, '\'');
    for (size_t i = 0; i < text.size; i++)
        buffer_append(out, text.data[i] == '\'' ? SLICE("'\\''") : slice_make(text.data + i, 1));
    buffer_append_byte(out, '\'');
}

void escape_url(struct buffer *out, struct slice text)
{
    const char *also = slice_is(text, ".") || slice_is(text, "..") ? "" : "-._~";
    for (size_t i = 0; i < text.size; i++) {
        if (is_plain(text.data[i], also))
            buffer_append_byte(out, text.data[i]);
        else
            buffer_format(out, "%%%02X", (unsigned char)text.data[i]);
    }
}

void unescape_url(struct buffer *out, struct slice text, bool plus_is_space)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        int high = c == '%' && i + 2 < text.size ? ascii_hex_value(text.data[i + 1]) : -1;
        int low = high >= 0 ? ascii_hex_value(text.data[i + 2]) : -1;
        if (low >= 0) {
            c = (char)(high * 16 + low);
            i += 2;
        } else if (c == '+' && plus_is_space) {
            c = ' ';
        }
        buffer_append_byte(out, c);
    }
}
