/* Finds the command that the first one or two words name. */
#include "base/log.h"
#include "cli/help.h"

#include <sqlite3.h>
#include <stdlib.h>

static const struct command *find_command(const char *name)
{
    const struct command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static bool is_group(const char *word)
{
    for (const struct command *const *command = commands; *command; command++)
        if (help_is_in_group(*command, word))
            return true;
    return false;
}

static int refuse_command(const char *name)
{
    struct suggestion suggestion = {.typed = slice_of(name)};
    for (const struct command *const *command = commands; *command; command++) {
        const char *space = strchr((*command)->name, ' ');
        if (space && strcmp(space + 1, name) == 0)
            suggestion = (struct suggestion){suggestion.typed, (*command)->name};
        suggestion_consider(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        log_say("unknown command \"%s\"; did you mean \"%s\"?", name, suggestion.best);
    else if (strstr(name, " -") || name[0] == '-')
        log_say(
            "name the command first, and its options after it; 'idem --help' lists the commands");
    else
        log_say("unknown command \"%s\"; 'idem --help' lists the commands", name);
    return EXIT_ERROR;
}

static bool asks_for_help(const char *word)
{
    return word && (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"));
}

static bool asks_for_version(const char *word)
{
    return word && (!strcmp(word, "--version") || !strcmp(word, "-V") || !strcmp(word, "version"));
}

int main(int count, char **words)
{
    if (asks_for_version(words[1])) {
        puts("idem " PROJECT_VERSION);
        return EXIT_SUCCESS;
    }
    /* SQLite's statistics take a process-wide lock at every allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

    int at = 1;
    bool help = asks_for_help(words[at]);
    at += help;
    const char *group = words[at] && is_group(words[at]) ? words[at++] : NULL;
    if (!words[at] || asks_for_help(words[at])) {
        help = help || asks_for_help(words[at]);
        help_print_overview(help ? stdout : stderr, group);
        return help ? EXIT_SUCCESS : EXIT_ERROR;
    }

    char name[64];
    snprintf(name, sizeof name, "%s%s%s", group ? group : "", group ? " " : "", words[at++]);
    const struct command *command = find_command(name);
    if (!command)
        return refuse_command(name);
    if (!help)
        return command_main(command, count - at, words + at);
    help_print_command(command);
    return EXIT_SUCCESS;
}
