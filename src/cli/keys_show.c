/* idem keys show */
#include "base/log.h"
#include "cli/keys_print.h"
#include "cli/keys_query.h"

#include <stdlib.h>

static int show(struct query *query)
{
    struct record record;
    int status = query_find_one(query, false, &record);
    if (status != EXIT_SUCCESS)
        return status;
    if (!query->settings->body) {
        keys_print_record(&record, query->settings->json, query->arena);
    } else if (record.result.form == RECORD_DROPPED ||
               (record.state != RECORD_DONE && !record.result_size)) {
        log_say("the record has no stored result");
        return EXIT_VIOLATED;
    } else {
        keys_print_body(&record, query->arena);
    }
    return EXIT_SUCCESS;
}

static int run_show(const struct invocation *invocation)
{
    const struct keys_settings *settings = invocation->settings;
    if (settings->body && settings->json)
        return command_misuse(invocation, "give --body or --json, not both");
    return query_run(invocation, show);
}

static const struct option show_options[] = {
    {"body", OPTION_FLAG, KEYS_FIELD(body), NULL, NULL, "print only the stored body, in full"},
    KEYS_FINDING_OPTIONS,
    KEYS_COMMON_OPTIONS,
    {0},
};

const struct command keys_show_command = {
    .name = "keys show",
    .summary = "show what is known about one key",
    .usage = "KEY [OPTION]...",
    .description =
        "Shows a record and its result. For an unknown record, that is what you need to\n"
        "look for the work: the request or command, the time and the cause.\n\n"
        "Exits with 1 if there is no such record.",
    .examples = "idem keys show order-1812\n"
                "idem keys show order-1812 --body > response.json",
    .options = show_options,
    .settings_size = sizeof(struct keys_settings),
    .takes_operands = true,
    .run = run_show,
};
