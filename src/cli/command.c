#include "cli/command.h"

#include "base/log.h"
#include "cli/help.h"
#include "db/location.h"

#include <ctype.h>
#include <stdlib.h>

static uint64_t bit_of(const struct command *command, const struct option *option)
{
    CHECK(option && option - command->options < 64);
    return UINT64_C(1) << (option - command->options);
}

bool command_was_given(const struct invocation *invocation, const char *option)
{
    const struct command *command = invocation->command;
    return invocation->given & bit_of(command, option_find(command->options, slice_of(option)));
}

int command_fail(const struct invocation *invocation, const struct error *error)
{
    log_say("%s", error->message);
    return invocation->command->wraps_child ? EXIT_WRAPPER : EXIT_ERROR;
}

int command_misuse(const struct invocation *invocation, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vwrite(&error, format, arguments);
    va_end(arguments);
    const struct command *command = invocation->command;
    error_write(&error, "%s\nUsage: idem %s %s\nSee 'idem %s --help'.", error.message,
                command->name, command->usage, command->name);
    return command_fail(invocation, &error);
}

struct words command_variable(const struct option *option)
{
    struct words name;
    snprintf(name.text, sizeof name.text, "IDEM_%s", option->name);
    for (char *c = name.text; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper(*c));
    return name;
}

static bool give(struct invocation *invocation, const struct option *option, const char *text,
                 struct error *error)
{
    invocation->given |= bit_of(invocation->command, option);
    return option_set(option, invocation->settings, slice_of(text), invocation->arena, error);
}

/* What other programs, or other commands, call an option. */
static const char *suggest(const struct option *table, struct slice typed)
{
    static const char *const kin[][2] = {{"port", "listen"},  {"db", "store"},  {"url", "upstream"},
                                         {"upstream", "url"}, {"ttl", "lease"}, {"c", "config"}};
    for (size_t i = 0; i < COUNT_OF(kin); i++)
        if (slice_is(typed, kin[i][0]) && option_find(table, slice_of(kin[i][1])))
            return kin[i][1];
    return option_suggest(table, typed);
}

/* Finds the option that `word` names, and the value if the word holds one. */
static const struct option *identify(const struct option *table, const char *word,
                                     const char **value, struct error *error)
{
    bool is_long = word[1] == '-';
    for (const struct option *option = table; !is_long && option && option->name; option++) {
        if (option->letter != word[1])
            continue;
        *value = word[2] ? word + 2 : NULL;
        /* -k=7 would name the key "=7", and -key=7 the key "ey=7". */
        struct slice letters = slice_make(word + 1, strcspn(word + 1, "="));
        bool misspelt = *value && (option->kind == OPTION_FLAG || **value == '=' ||
                                   option_find(table, letters));
        if (!misspelt)
            return option;
        error_write(error, "write -%c as a word of its own, or --%s", option->letter, option->name);
        return NULL;
    }
    const char *start = word + 1 + is_long;
    struct slice name = slice_make(start, strcspn(start, "="));
    *value = start[name.size] ? start + name.size + 1 : NULL;
    const struct option *option = is_long ? option_find(table, name) : NULL;
    if (option)
        return option;

    const char *meant = suggest(table, name);
    error_write(error, "unknown option %s%.*s%s%s%s", is_long ? "--" : "-", SLICE_ARGS(name),
                meant ? "; did you mean --" : "", meant ? meant : "", meant ? "?" : "");
    return NULL;
}

/* Reads the option at words[*at], and moves past its value. */
static bool read_option(struct invocation *invocation, char **words, int *at, struct error *error)
{
    const struct command *command = invocation->command;
    const char *value = NULL;
    const struct option *option = identify(command->options, words[*at], &value, error);
    if (!option)
        return false;
    /* A value that looks like an option is far more often a forgotten one. */
    bool alone = !words[*at + 1] || slice_starts_with(slice_of(words[*at + 1]), "--");
    if (!value && (option->kind == OPTION_FLAG || (option->switches && alone)))
        value = "true";
    if (!value && alone)
        return error_set(error, "--%s needs a value: --%s %s", option->name, option->name,
                         option->value);
    if (!value)
        value = words[++*at];
    bool single = option->kind != OPTION_LIST && option->kind != OPTION_FLAG;
    if (single && (invocation->given & bit_of(command, option)))
        return error_set(error, "--%s is given twice; keep one", option->name);
    return give(invocation, option, value, error) || error_prefix(error, "--%s", option->name);
}

static bool has_separator(char **words)
{
    while (*words && strcmp(*words, "--") != 0)
        words++;
    return *words;
}

static bool runs_a_program(const struct command *command)
{
    return strstr(command->usage, "-- COMMAND") != NULL;
}

static bool read_words(struct invocation *invocation, char **words, bool *wants_help,
                       struct error *error)
{
    for (int at = 0; words[at]; at++) {
        char *word = words[at];
        if (!invocation->saw_separator && strcmp(word, "--") == 0) {
            invocation->saw_separator = true;
            invocation->before_separator = invocation->operand_count;
        } else if (invocation->saw_separator || word[0] != '-' || !word[1]) {
            invocation->operands[invocation->operand_count++] = word;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            *wants_help = true;
            return true;
        } else if (!read_option(invocation, words, &at, error)) {
            if (runs_a_program(invocation->command) && invocation->operand_count &&
                !has_separator(words + at))
                error_write(error, "%s\nPut -- before the command to run.", error->message);
            return false;
        }
    }
    if (invocation->operand_count && !invocation->command->takes_operands)
        return error_set(error,
                         "this command takes only options, but \"%s\" is not one; put an option's "
                         "name before it, or quotes around a value with spaces",
                         location_name(invocation->operands[0]).text);
    return true;
}

static bool read_variables(struct invocation *invocation, struct error *error)
{
    const struct command *command = invocation->command;
    for (const struct option *option = command->options; option && option->name; option++) {
        if (!option->from_environment || (invocation->given & bit_of(command, option)))
            continue;
        struct words name = command_variable(option);
        const char *value = getenv(name.text);
        if (value && *value && !give(invocation, option, value, error))
            return error_prefix(error, "%s", name.text);
    }
    return true;
}

int command_main(const struct command *command, int count, char **words)
{
    struct arena arena = {0};
    struct invocation invocation = {
        .command = command,
        .settings = arena_array(&arena, 1, command->settings_size),
        .operands = arena_array(&arena, (size_t)count + 1, sizeof(char *)),
        .arena = &arena,
    };
    option_set_defaults(command->options, invocation.settings, &arena);

    struct error error;
    bool wants_help = false;
    int status = EXIT_SUCCESS;
    bool understood = read_words(&invocation, words, &wants_help, &error);
    if (wants_help)
        help_print_command(command);
    else if (!understood || !read_variables(&invocation, &error))
        status = command_misuse(&invocation, "%s", error.message);
    else
        status = command->run(&invocation);

    bool output_lost = fflush(stdout) != 0 || ferror(stdout);
    if (output_lost && status == EXIT_SUCCESS) {
        error_write_errno(&error, "cannot write the output");
        status = command_fail(&invocation, &error);
    }
    arena_free(&arena);
    return status;
}
