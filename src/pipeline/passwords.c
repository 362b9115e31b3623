#include "pipeline/passwords.h"

#include "base/escape.h"
#include "db/location.h"

#include <unistd.h>

#define SPACES " \t\r\n"

static bool is_secret_name(struct slice name)
{
    static const char *const endings[] = {"password", "passwd",     "_pass",     "_pwd",
                                          "secret",   "token",      "apikey",    "api_key",
                                          "api-key",  "access_key", "secret_key"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size >= size && slice_is_fold(slice_from(name, name.size - size), endings[i]))
            return true;
    }
    return false;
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

/* `name` is followed by one separator, and then the value. */
static void learn_value(struct report *report, struct slice name)
{
    const char *value = name.data + name.size + 1;
    const char *ends = *value == '\'' ? "'" : *value == '"' ? "\"" : SPACES "&;'\"";
    value += *value == '\'' || *value == '"';
    size_t size = strcspn(value, ends);
    if (*value != '$')
        learn(report, slice_make(value, size),
              slice_make(name.data, (size_t)(value - name.data) + size));
}

void passwords_learn_text(struct report *report, const char *text)
{
    struct arena arena = {0};
    for (const char *at = text; *(at += strspn(at, SPACES)); at += strcspn(at, SPACES))
        learn_url(report, arena_text(&arena, slice_make(at, strcspn(at, SPACES))));
    arena_free(&arena);
    for (const char *at = text; *at;) {
        struct slice name = slice_make(at, strcspn(at, SPACES "=&?;'\""));
        at += name.size;
        if ((*at == '=' || (*at == ' ' && *name.data == '-')) && is_secret_name(name))
            learn_value(report, name);
        at += *at != '\0';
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
    for (char *const *word = settings->command; *word; word++) {
        learn_word(report, *word);
        if (**word == '-' && word[1] && is_secret_name(slice_of(*word)))
            learn(report, slice_of(word[1]), SLICE(""));
    }
    for (char **variable = environ; *variable; variable++)
        learn_word(report, *variable);
}
