#include "pipeline/passwords.h"

#include "base/escape.h"
#include "db/location.h"

#include <unistd.h>

#define SPACES " \t\r\n"

static bool is_secret_name(struct slice name)
{
    static const char *const endings[] = {
        "password",   "passwd",     "passphrase", "_pass",       "-pass",       "_pwd",
        "secret",     "token",      "apikey",     "api_key",     "api-key",     "access_key",
        "access-key", "secret_key", "secret-key", "private_key", "private-key", "authorization"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size >= size && slice_is_fold(slice_from(name, name.size - size), endings[i]))
            return true;
    }
    /* As in an ODBC string; PWD is also the shell's folder. */
    return slice_is(name, "Pwd") || slice_is(name, "pwd");
}

/* Alone, a short or everyday password would blot out the data, and so give itself away. So it is
 * hidden only in its `setting`. */
static void learn(struct report *report, struct slice password, struct slice setting)
{
    struct buffer decoded = {0};
    unescape_url(&decoded, password, false);
    if (decoded.size >= 6 && !slice_is(password, "postgres") && !slice_is(password, "password")) {
        report_redact(report, password);
        report_redact(report, buffer_slice(&decoded));
    } else if (password.size) {
        report_redact(report, setting);
    }
    buffer_free(&decoded);
}

static void learn_url(struct report *report, const char *word)
{
    struct location_url url;
    if (!location_split(word, &url) || !url.password.size)
        return;
    struct slice setting = slice_make(url.password.data - 1, url.password.size + 2);
    if (slice_equal(url.password, url.user))
        report_redact(report, setting);
    else
        learn(report, url.password, setting);
}

/* The value that starts at `at`, in quotes or not. */
static struct slice value_at(const char *at)
{
    bool is_quoted = *at == '\'' || *at == '"';
    const char *ends = !is_quoted ? SPACES "&;'\"" : *at == '"' ? "\"" : "'";
    return slice_make(at + is_quoted, strcspn(at + is_quoted, ends));
}

/* The password that `name` brings in, if any. What follows `name` is part of the same text. */
static struct slice password_after(struct slice name, bool is_for_mysql)
{
    const char *end = name.data + name.size;
    struct slice next = value_at(end + strspn(end, " "));
    if (*end == '=')
        return is_secret_name(name) ? value_at(end + 1) : SLICE("");
    if (is_for_mysql && slice_starts_with(name, "-p"))
        return value_at(name.data + 2);
    if (*end != ' ')
        return SLICE("");
    if (slice_is(name, "-u") || slice_is(name, "--user")) {
        slice_cut(&next, ':');
        return slice_starts_with(next, "//") ? SLICE("") : next;
    }
    if (slice_ends_with(name, ":") && is_secret_name(slice_first(name, name.size - 1))) {
        bool is_scheme = slice_is_fold(name, "Authorization:") && next.data[next.size] == ' ';
        return is_scheme ? value_at(next.data + next.size + 1) : next;
    }
    return *name.data == '-' && is_secret_name(name) ? next : SLICE("");
}

void passwords_learn_text(struct report *report, const char *text)
{
    struct arena arena = {0};
    for (const char *at = text; *(at += strspn(at, SPACES)); at += strcspn(at, SPACES))
        learn_url(report, arena_text(&arena, slice_make(at, strcspn(at, SPACES))));
    arena_free(&arena);
    bool is_for_mysql = strstr(text, "mysql") || strstr(text, "mariadb");
    for (const char *at = text; *at; at += *at != '\0') {
        struct slice name = slice_make(at, strcspn(at, SPACES "=&?;'\""));
        struct slice password = name.size ? password_after(name, is_for_mysql) : SLICE("");
        if (password.size && *password.data != '$')
            learn(report, password, slice_make(at, (size_t)(password.data - at) + password.size));
        at += name.size;
    }
}

/* A word of its own, such as a variable, ends only where it ends. */
static void learn_word(struct report *report, const char *word)
{
    struct slice value = slice_of(word);
    struct slice name = slice_cut(&value, '=');
    if (is_secret_name(name) && slice_find(name, ' ') == name.size)
        learn(report, value, slice_of(word));
    passwords_learn_text(report, word);
}

void passwords_learn(struct report *report, const struct pipeline_settings *settings)
{
    if (settings->db)
        learn_word(report, settings->db);
    if (!settings->command)
        return;
    struct buffer line = {0};
    for (char *const *word = settings->command; *word; word++) {
        buffer_format(&line, "%s ", *word);
        learn_word(report, *word);
        if (**word == '-' && word[1] && is_secret_name(slice_of(*word)))
            learn(report, slice_of(word[1]), SLICE(""));
    }
    passwords_learn_text(report, buffer_text(&line));
    buffer_free(&line);
    for (char **variable = environ; *variable; variable++)
        learn_word(report, *variable);
}
