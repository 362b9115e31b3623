/* idem load: files or a query into a table, safe to rerun. */
#include "load/load.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "load/files.h"
#include "load/state.h"
#include "table/database.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define AT(field) offsetof(struct load_settings, field)

// clang-format off
static const struct option options[] = {
    {"into", OPTION_TEXT, AT(into), "DB", NULL, "a SQLite file or a postgres:// URL", .from_environment = true},
    {"table", OPTION_TEXT, AT(table), "NAME", NULL, "the table, which is created if missing"},
    {"from", OPTION_TEXT, AT(from), "DB", NULL, "the database for --query", .from_environment = true},
    {"query", OPTION_TEXT, AT(query), "SQL", NULL, "load the rows of this query, not files"},
    {"mode", OPTION_CHOICE, AT(mode), "upsert|insert|replace|partition", "upsert",
     "what becomes of rows that are already there"},
    {"key", OPTION_TEXT, AT(key), "COL,...", NULL, "what identifies a row, if not the primary key"},
    {"key-hash", OPTION_FLAG, AT(key_hash), NULL, NULL, "identify rows by their whole content"},
    {"distinct", OPTION_FLAG, AT(distinct), NULL, NULL, "without key columns, keep one of identical rows"},
    {"order-by", OPTION_TEXT, AT(order_by), "COL,...", NULL, "of rows with one key, the highest wins"},
    {"delete-when", OPTION_TEXT, AT(delete_when), "COL[=VALUE]", NULL,
     "a row where this is true deletes its key"},
    {"partition", OPTION_TEXT, AT(partition), "COL,...", NULL, "what --mode partition replaces by"},
    {"set", OPTION_LIST, AT(constants), "COL=VALUE", NULL, "add a column with this value in every row"},
    {"allow-empty", OPTION_FLAG, AT(allow_empty), NULL, NULL, "let an empty input replace rows"},
    {"max-delete", OPTION_PERCENT, AT(max_delete), "PERCENT", "100%",
     "fail rather than delete more of the rows"},
    {"cursor", OPTION_TEXT, AT(cursor), "COL", NULL, "read only rows at or after the last load's mark"},
    {"lag", OPTION_TEXT, AT(lag), "DURATION", NULL, "start this far before the mark, for late rows"},
    {"add-columns", OPTION_FLAG, AT(add_columns), NULL, NULL, "add columns that the table lacks"},
    {"type", OPTION_LIST, AT(types), "COL=TYPE", NULL, "give a column this type, and convert to it"},
    {"null", OPTION_LIST, AT(nulls), "TEXT", NULL, "read this text as NULL"},
    {"date-order", OPTION_CHOICE, AT(notation.date_order), "ymd|dmy|mdy", "ymd",
     "how to read dates such as 01/02/2026"},
    {"decimal-mark", OPTION_CHOICE, AT(notation.decimal_mark), "plain|point|comma", "plain",
     "read 1,234.5 (point) or 1.234,5 (comma) as numbers"},
    {"format", OPTION_CHOICE, AT(format), "auto|csv|tsv|json|jsonl", "auto", "the format of the files"},
    {"encoding", OPTION_TEXT, AT(encoding), "NAME", NULL, "the files' encoding, if not UTF-8"},
    {"delimiter", OPTION_TEXT, AT(delimiter), "CHAR", NULL, "what separates fields, if not found rightly"},
    {"skip", OPTION_NUMBER, AT(skip), "LINES", NULL, "exactly this many lines stand above the header"},
    {"columns", OPTION_TEXT, AT(columns), "COL,...", NULL, "the names, for files that have no header"},
    {"totals", OPTION_CHOICE, AT(totals), "refuse|drop|keep", "refuse",
     "what to do with a last row that looks like a total"},
    {"no-quotes", OPTION_FLAG, AT(no_quotes), NULL, NULL, "a double quote is a character like any other"},
    {"wait", OPTION_DURATION, AT(wait), "DURATION", "1h", "how long to wait for another load or a lock"},
    {"memory", OPTION_SIZE, AT(memory), "SIZE", "192MiB", "sort on disk past this much input"},
    {"dry-run", OPTION_FLAG, AT(dry_run), NULL, NULL, "give the counts, and change nothing"},
    {"json", OPTION_FLAG, AT(json), NULL, NULL, "print the counts as JSON"},
    {"quiet", OPTION_FLAG, AT(quiet), NULL, NULL, "print no counts and no progress", .letter = 'q'},
    {0},
};
// clang-format on

/* A terminal, or the /dev/null that a scheduler gives. */
static bool stdin_is_device(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISCHR(status.st_mode);
}

static const char *find_source_misuse(const struct invocation *invocation)
{
    const struct load_settings *settings = invocation->settings;
    if (!settings->into || !*settings->into)
        return "name the database with --into";
    if (!settings->table || !*settings->table)
        return "name the table with --table";
    if (slice_is_fold(slice_of(settings->table), STATE_MARKS) ||
        slice_is_fold(slice_of(settings->table), STATE_DELETIONS))
        return "idem keeps its own notes in that table; choose another --table";
    if (format_of_name(settings->into) && !database_is_postgres(settings->into) &&
        access(settings->into, F_OK) != 0)
        return "--into takes a database, such as shop.db; idem load writes no CSV or JSON";
    if (settings->query && invocation->operand_count > 0)
        return "give files or --query, not both";
    if (settings->query && !settings->from)
        return "--query needs --from, the database to ask";
    if (settings->query && !strpbrk(settings->query, " \t\n(*"))
        return "--query takes SQL, in quotes: --query 'SELECT * FROM orders'";
    if (!settings->query && settings->from &&
        (invocation->operand_count == 0 || !getenv("IDEM_FROM")))
        return "--from names a database, and needs --query 'SELECT ...'; files to load take no "
               "option";
    if (!settings->query && invocation->operand_count == 0 && stdin_is_device())
        return "name the files to load, or pipe them in";
    if (settings->cursor && !settings->query)
        return "--cursor is for --query; files are always read whole";
    if (settings->lag && !settings->cursor)
        return "--lag needs --cursor";
    for (size_t i = 0; i < invocation->operand_count; i++)
        if (file_is_same(invocation->operands[i], settings->into))
            return "--into names one of the input files";
    return NULL;
}

static const char *find_mode_misuse(const struct load_settings *settings)
{
    if (settings->key && settings->key_hash)
        return "give --key or --key-hash, not both";
    if (settings->mode == LOAD_PARTITION && !settings->partition)
        return "--mode partition needs --partition COL";
    if (settings->mode != LOAD_PARTITION && settings->partition)
        return "--partition needs --mode partition";
    if (settings->cursor && load_replaces(settings))
        return "--cursor reads only some rows, so it needs --mode upsert or insert";
    if (settings->delete_when && settings->mode != LOAD_UPSERT)
        return "--delete-when needs --mode upsert";
    return NULL;
}

static void print_counts(const struct load_counts *counts, bool as_json)
{
    const struct {
        const char *name;
        int64_t value;
    } rows[] = {
        {"read", counts->read},       {"inserted", counts->inserted},
        {"updated", counts->updated}, {"unchanged", counts->unchanged},
        {"deleted", counts->deleted}, {"duplicates", counts->duplicates},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (as_json)
            printf("%s\"%s\": %lld", i ? ", " : "{", rows[i].name, (long long)rows[i].value);
        else
            printf("%s%s %s", i ? "   " : "", rows[i].name, count_words(rows[i].value).text);
    }
    puts(as_json ? "}" : "");
}

static int run(const struct invocation *invocation)
{
    struct load_settings *settings = invocation->settings;
    const char *misuse = find_source_misuse(invocation);
    if (misuse || (misuse = find_mode_misuse(settings)))
        return command_misuse(invocation, "%s", misuse);

    static const char *from_stdin[] = {"-"};
    settings->files =
        (struct option_list){(const char **)invocation->operands, invocation->operand_count};
    if (settings->files.count == 0)
        settings->files = (struct option_list){from_stdin, 1};
    if (!settings->query)
        settings->from = NULL;
    if (!command_was_given(invocation, "skip"))
        settings->skip = -1;

    struct load_counts counts;
    struct error error;
    if (!load_run(settings, &counts, &error))
        return command_fail(invocation, &error);
    if (settings->json || !settings->quiet)
        print_counts(&counts, settings->json);
    if (settings->dry_run && !settings->quiet)
        log_say("this was a dry run; nothing was changed");
    return 0;
}

const struct command load_command = {
    .name = "load",
    .summary = "load files or a query into a table, safe to rerun",
    .usage = "[FILE]... --into DB --table NAME [OPTION]...",
    .description =
        "Loads CSV, TSV, JSON Lines or JSON arrays, gzipped or not, from files or stdin,\n"
        "or the rows of a query, into SQLite or PostgreSQL. A rerun adds no duplicates\n"
        "and writes nothing that has not changed. The load is one transaction: a bad\n"
        "row, a kill or a full disk changes nothing.\n"
        "\n"
        "Modes: upsert inserts new rows and updates changed ones; insert only adds;\n"
        "replace makes the table equal to the input; partition does that within the\n"
        "partitions that the input has.",
    .examples =
        "idem load orders.csv --into shop.db --table orders --key order_id --order-by updated_at\n"
        "idem load prices.json.gz --into postgres:///shop --table prices --mode replace "
        "--max-delete 10%\n"
        "idem load clicks.jsonl --into shop.db --table clicks --mode partition --partition day "
        "--set day=2026-06-02\n"
        "idem load --from postgres:///shop --query 'SELECT * FROM orders' --cursor updated_at "
        "--lag 10m --into copy.db --table orders --key id",
    .options = options,
    .settings_size = sizeof(struct load_settings),
    .takes_operands = true,
    .run = run,
};
