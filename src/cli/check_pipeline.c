#include "cli/command.h"
#include "pipeline/job.h"
#include "pipeline/pipeline.h"

#include <unistd.h>

#define AT(field) offsetof(struct pipeline_settings, field)

static const struct option options[] = {
    {"db", OPTION_TEXT, AT(db), "DB", .help = "a SQLite file or a postgres:// URL"},
    {"table", OPTION_LIST, AT(tables), "T",
     .help = "watch this table or view, and not every table"},
    {"file", OPTION_LIST, AT(files), "PATH", .help = "also watch this output file or folder"},
    {"input", OPTION_LIST, AT(inputs), "T",
     .help = "a table that the command reads; adds the experiments"},
    {"scratch", OPTION_FLAG, AT(scratch),
     .help = "run on a copy that IDEM_DB, PGDATABASE and the like name"},
    {"mirror", OPTION_FLAG, AT(mirror),
     .help = "rows deleted from an input must leave the outputs"},
    {"key", OPTION_LIST, AT(keys), "T:A,B", .help = "columns that must be unique and not NULL"},
    {"references", OPTION_LIST, AT(references), "T:A=P:B",
     .help = "columns of T whose values must be in P"},
    {"assert", OPTION_LIST, AT(assertions), "FILE", .help = "SQL queries that must return no rows"},
    {"ignore", OPTION_LIST, AT(ignored), "T.COL",
     .help = "a column that may differ; also *.COL, or a whole table"},
    {"tolerance", OPTION_TEXT, AT(tolerance), "N",
     .help = "how far numbers may differ, such as 0.01 or 0.1%"},
    {"history", OPTION_TEXT, AT(history), "FILE", .help = "append the row counts to this file"},
    {"max-drop", OPTION_PERCENT, AT(max_drop), "PERCENT",
     .help = "fail if a table has shrunk by more since the last check"},
    {"timeout", OPTION_DURATION, AT(timeout), "DURATION", "forever", "stop a run that takes longer",
     .positive = true},
    {"json", OPTION_FLAG, AT(outputs.json), .help = "print the report as JSON"},
    {"junit", OPTION_TEXT, AT(outputs.junit), "FILE", .help = "also write a JUnit report"},
    {"html", OPTION_TEXT, AT(outputs.html), "FILE", .help = "also write the report as a page"},
    {"verbose", OPTION_FLAG, AT(outputs.verbose), .help = "show column summaries for every table",
     .letter = 'v'},
    {"quiet", OPTION_FLAG, AT(quiet), .help = "do not announce each run", .letter = 'q'},
    {0},
};

static const char *find_misuse(const struct pipeline_settings *settings)
{
    if (!settings->db && !settings->files.count)
        return "name what to watch, with --db or --file";
    if (!settings->db && (settings->scratch || settings->tables.count || settings->keys.count ||
                          settings->references.count || settings->assertions.count))
        return "{db}, --scratch, --table, --key, --references and --assert need --db";
    if (settings->scratch && !settings->command)
        return "--scratch needs a command, after --";
    if (settings->inputs.count && !settings->scratch)
        return "--input changes rows, so it needs a copy: put {db} in the command, or pass "
               "--scratch";
    if (settings->command && strchr(settings->command[0], ' ') && !settings->command[1] &&
        access(settings->command[0], F_OK) != 0)
        return "give the command as separate words after --, or as -- sh -c 'COMMAND'";
    if (settings->mirror && !settings->inputs.count)
        return "--mirror needs --input";
    if (settings->limits_drop && !settings->history)
        return "--max-drop needs --history";
    return NULL;
}

static int run(const struct invocation *invocation)
{
    static const int statuses[] = {
        [REPORT_VIOLATED] = EXIT_VIOLATED, [REPORT_INCONCLUSIVE] = EXIT_INCONCLUSIVE};
    struct pipeline_settings *settings = invocation->settings;
    settings->command = invocation->operand_count ? invocation->operands : NULL;
    settings->scratch |= job_mentions_database(invocation->operands);
    settings->limits_drop = command_was_given(invocation, "max-drop");
    const char *misuse = find_misuse(settings);
    if (misuse)
        return command_misuse(invocation, "%s", misuse);
    enum report_result result;
    struct error error;
    if (!pipeline_check(settings, invocation->arena, &result, &error))
        return command_fail(invocation, &error);
    return statuses[result];
}

const struct command check_pipeline_command = {
    .name = "check pipeline",
    .summary = "tell whether a data job survives a rerun",
    .usage = "--db DB [OPTION]... [-- COMMAND...]",
    .description =
        "Runs the command twice, and reports the rows that the second run added, changed\n"
        "or deleted, along with duplicate keys, NULL keys and orphans.\n"
        "\n"
        "With {db} in the command, or --scratch, every run is on a copy and your data is\n"
        "untouched. --input then adds experiments: input in another order, late rows,\n"
        "removed rows, and a kill in mid-run. Otherwise the command runs twice for real.\n"
        "Without a command, only the data is checked.\n"
        "\n"
        "Exits with 0 if all held, 1 if a check failed, 2 on an error, and 3 if the\n"
        "command wrote nothing that was watched.",
    .examples = "idem check pipeline --db shop.db --input raw_orders -- ./etl.sh {db}\n"
                "idem check pipeline --db postgres:///shop --scratch -- dbt run\n"
                "idem check pipeline --db shop.db --key orders:id --history counts.jsonl"
                " --max-drop 10%",
    .options = options,
    .settings_size = sizeof(struct pipeline_settings),
    .takes_operands = true,
    .run = run,
};
