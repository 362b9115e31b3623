#include "spec/shell.h"

#include "base/buffer.h"

enum { END = -1 };

static int peek(const struct shell *shell)
{
    return shell->rest.size ? (unsigned char)shell->rest.data[0] : END;
}

/* CR, CRLF and LF are each one line end. */
static int next(struct shell *shell)
{
    if (slice_starts_with(shell->rest, "\r\n"))
        shell->rest = slice_from(shell->rest, 1);
    int c = peek(shell) == '\r' ? '\n' : peek(shell);
    shell->line += c == '\n';
    shell->rest = slice_from(shell->rest, 1);
    return c;
}

static bool take(struct shell *shell, const char *prefix)
{
    if (!slice_starts_with(shell->rest, prefix))
        return false;
    shell->rest = slice_from(shell->rest, strlen(prefix));
    return true;
}

static bool is_one_of(int c, const char *set)
{
    return c > 0 && strchr(set, c);
}

/* Editors leave spaces after the backslash or caret. */
static bool take_continuation(struct shell *shell)
{
    struct shell ahead = *shell;
    if (!is_one_of(next(&ahead), "\\^"))
        return false;
    while (is_one_of(peek(&ahead), " \t"))
        next(&ahead);
    if (next(&ahead) != '\n')
        return false;
    *shell = ahead;
    return true;
}

static bool unclosed(struct error *error)
{
    return error_set(error, "a quote is not closed");
}

static bool refuse_expansion(const struct shell *shell, int c, struct error *error)
{
    char after = ascii_lower((char)peek(shell));
    if (c == '`' || (c == '$' && (is_one_of(after, "({_") || (after >= 'a' && after <= 'z'))))
        return error_set(error, "variables and substitutions are not expanded; write the value, or "
                                "give the header with -H");
    return true;
}

static bool read_single(struct shell *shell, struct buffer *word, struct error *error)
{
    for (int c; (c = next(shell)) != '\''; buffer_append_byte(word, (char)c))
        if (c == END)
            return unclosed(error);
    return true;
}

static bool read_double(struct shell *shell, struct buffer *word, struct error *error)
{
    for (int c; (c = next(shell)) != '"';) {
        if (c == END)
            return unclosed(error);
        if (!refuse_expansion(shell, c, error))
            return false;
        if (c == '\\' && is_one_of(peek(shell), "\"\\$`\r\n") && (c = next(shell)) == '\n')
            continue;
        buffer_append_byte(word, (char)c);
    }
    return true;
}

static unsigned read_digits(struct shell *shell, int base, int most)
{
    unsigned value = 0;
    for (int digit; most-- && (digit = ascii_hex_value((char)peek(shell))) >= 0 && digit < base;
         next(shell))
        value = value * (unsigned)base + (unsigned)digit;
    return value;
}

static void append_character(struct buffer *word, unsigned code)
{
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : 2;
    buffer_append_byte(word, (char)((more ? 0xff80U >> more : 0) | code >> (6 * more)));
    while (more--)
        buffer_append_byte(word, (char)(0x80 | (code >> (6 * more) & 0x3f)));
}

static bool read_dollar(struct shell *shell, struct buffer *word, struct error *error)
{
    for (int c; (c = next(shell)) != '\'';) {
        if (c == END)
            return unclosed(error);
        if (c != '\\') {
            buffer_append_byte(word, (char)c);
        } else if (take(shell, "u")) {
            append_character(word, read_digits(shell, 16, 4));
        } else if (take(shell, "x")) {
            buffer_append_byte(word, (char)read_digits(shell, 16, 2));
        } else if (is_one_of(peek(shell), "01234567")) {
            buffer_append_byte(word, (char)read_digits(shell, 8, 3));
        } else {
            c = next(shell);
            buffer_append_byte(word, (char)(c == 'n'   ? '\n'
                                            : c == 'r' ? '\r'
                                            : c == 't' ? '\t'
                                                       : c));
        }
    }
    return true;
}

/* cmd drops each caret, and then curl reads \" and \\ as escapes. */
static int next_of_cmd(struct shell *shell)
{
    int c = next(shell);
    if (c == '^' && (c = next(shell)) == '\n')
        c = next(shell);
    return c;
}

static bool read_careted(struct shell *shell, struct buffer *word, struct error *error)
{
    for (int c; (c = next_of_cmd(shell)) != '"'; buffer_append_byte(word, (char)c)) {
        struct shell ahead = *shell;
        if (c == END)
            return unclosed(error);
        if (c == '\\' && is_one_of(next_of_cmd(&ahead), "\"\\"))
            c = next_of_cmd(shell);
    }
    return true;
}

static bool read_piece(struct shell *shell, struct buffer *word, struct error *error)
{
    if (take(shell, "'"))
        return read_single(shell, word, error);
    if (take(shell, "\""))
        return read_double(shell, word, error);
    if (take(shell, "$'"))
        return read_dollar(shell, word, error);
    if (take(shell, "^\""))
        return read_careted(shell, word, error);
    if (take_continuation(shell))
        return true;
    int c = next(shell);
    buffer_append_byte(word, (char)(c == '\\' && peek(shell) != END ? next(shell) : c));
    return refuse_expansion(shell, c, error);
}

static bool read_word(struct shell *shell, struct slice *kept, struct arena *arena,
                      struct error *error)
{
    struct buffer word = {0};
    bool read = true;
    while (read && peek(shell) != END && !is_one_of(peek(shell), " \t\r\n;|>") &&
           !slice_starts_with(shell->rest, "&&"))
        read = read_piece(shell, &word, error);
    *kept = arena_take(arena, &word);
    return read;
}

bool shell_next(struct shell *shell, struct shell_command *command, struct arena *arena,
                struct error *error)
{
    *command = (struct shell_command){0};
    bool piped = false;
    for (int c; (c = peek(shell)) != END;) {
        if (take_continuation(shell))
            continue;
        if (c == '#') {
            while (peek(shell) != END && !is_one_of(peek(shell), "\r\n"))
                next(shell);
        } else if (is_one_of(c, " \t\r\n;&|>")) {
            c = next(shell);
            piped |= is_one_of(c, "|>");
            if (is_one_of(c, "\n;&") && command->count)
                break;
        } else {
            struct slice word;
            command->line = command->count ? command->line : shell->line;
            if (!read_word(shell, &word, arena, error))
                return false;
            if (!piped || !command->count)
                *ARENA_PUSH(arena, command->words, command->count) = word;
        }
    }
    return true;
}
