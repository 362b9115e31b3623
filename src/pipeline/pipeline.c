#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/log.h"
#include "db/location.h"
#include "pipeline/experiments.h"
#include "pipeline/findings.h"
#include "pipeline/history.h"
#include "pipeline/interrupt.h"
#include "pipeline/outputs.h"
#include "pipeline/passwords.h"
#include "pipeline/path.h"
#include "pipeline/rerun.h"
#include "pipeline/spelling.h"

struct check {
    struct trial trial;
    struct rules rules;
    struct history history;
    struct rerun plain;
    struct rerun from_empty;
    const struct snapshot *final; /* what the data checks saw */
    const char *doubt;            /* why nothing could be judged, or NULL */
};

static bool is_on_scratch(const struct trial *trial)
{
    return trial->scratch.kind != NULL;
}

static bool check_data(struct check *check, const struct snapshot *state, struct error *error)
{
    check->final = state;
    if (!rules_check(&check->rules, &check->trial, state, error))
        return false;
    if (check->trial.settings->limits_drop)
        history_check(&check->history, &check->trial, state);
    return true;
}

static bool monitor(struct check *check, struct error *error)
{
    struct trial *trial = &check->trial;
    struct snapshot *state = &check->plain.states[MOMENT_START];
    if (!trial_snapshot(trial, state, SNAPSHOT_BRIEF, error) ||
        !spelling_check(&check->rules, trial, state, error) || !check_data(check, state, error))
        return false;
    if (!report_count(trial->report, REPORT_PASS) && !trial->settings->history)
        check->doubt = "there was nothing to check; give a command after --, or --key,"
                       " --references, --assert or --history";
    for (size_t i = 0; i < state->count; i++) {
        const struct content *content = &state->contents[i];
        struct report_entry *entry = report_add(trial->report, content->relation.label);
        report_field(entry, "check", "count");
        report_number(entry, "rows", content->rows.count);
        report_judge(entry, REPORT_PASS, "counted", "%s",
                     findings_count(content->rows.count, "row", trial->arena));
        findings_show_profiles(entry, &content, (const char *[]){"now"}, 1, trial->arena);
    }
    return true;
}

static bool move_to_scratch(struct trial *trial, struct error *error)
{
    const struct pipeline_settings *settings = trial->settings;
    if (!scratch_begin(&trial->scratch, settings->db, trial->arena, error))
        return false;
    trial->location = trial->scratch.location;
    trial->job.environment = trial->scratch.environment.items;
    /* libpq may have found the password in a file. */
    for (const char *const *variable = trial->job.environment; *variable; variable++)
        passwords_learn_text(trial->report, *variable);
    return stash_begin(&trial->stash, &settings->files, settings->db, trial->arena, error) &&
           trial_reset(trial, error) && spelling_find_inputs(trial, error);
}

/* A command that goes its own way may be writing to the user's database, and must not run again. */
static bool first_run(struct check *check, struct error *error)
{
    struct trial *trial = &check->trial;
    struct scratch *scratch = &trial->scratch;
    struct rerun *plain = &check->plain;
    bool used = true;
    if (!trial_snapshot(trial, &plain->states[MOMENT_START], SNAPSHOT_BRIEF, error) ||
        (is_on_scratch(trial) && !scratch->kind->mark(scratch, error)) ||
        !trial_run(trial, is_on_scratch(trial) ? "on a scratch copy" : "for real", &plain->first,
                   error))
        return false;
    if (plain->first.failure)
        return error_set(error, "the command %s on its first run%s%s", plain->first.failure,
                         *plain->first.output ? ":\n" : "", plain->first.output);
    if ((is_on_scratch(trial) && !scratch->kind->was_used(scratch, &used, error)) ||
        !trial_snapshot(trial, &plain->states[MOMENT_FIRST], SNAPSHOT_ROWS, error))
        return false;
    if (!used)
        check->doubt =
            "the command never opened the scratch copy, so it was not run again; it may"
            " have written to your real database. Have it use {db}, IDEM_DB or PGDATABASE";
    else if (trial->lookout.busy.count &&
             !snapshot_rows_differ(&plain->states[MOMENT_START], &plain->states[MOMENT_FIRST]))
        check->doubt = "the scratch copy did not change while your real database did, so the"
                       " command was not run again. Have it write to {db} or IDEM_DB";
    return true;
}

/* Leaves check->from_empty without writes if nothing could be built. */
static bool rerun_from_empty(struct check *check, struct error *error)
{
    struct trial *trial = &check->trial;
    struct rerun *rerun = &check->from_empty;
    if (!trial->outputs.count)
        return true;
    if (!trial_reset(trial, error) || !trial_empty(trial, &trial->outputs, error) ||
        !trial_snapshot(trial, &rerun->states[MOMENT_START], SNAPSHOT_BRIEF, error) ||
        !trial_run(trial, "from emptied outputs", &rerun->first, error))
        return false;
    if (rerun->first.failure) {
        rerun_free(rerun);
        return true;
    }
    return trial_snapshot(trial, &rerun->states[MOMENT_FIRST], SNAPSHOT_ROWS, error) &&
           rerun_again(trial, rerun, error);
}

/* The plain runs changed nothing, which proves nothing. */
static bool check_up_to_date(struct check *check, struct error *error)
{
    struct trial *trial = &check->trial;
    if (is_on_scratch(trial) &&
        (!outputs_discover(trial, error) || !rerun_from_empty(check, error)))
        return false;
    if (rerun_wrote(&check->from_empty)) {
        report_fact(trial->report, "start", "already up to date, so judged from emptied outputs");
        return rerun_report(trial, &check->from_empty, error);
    }
    check->doubt = is_on_scratch(trial)
                       ? "the command wrote nothing that was watched, even from emptied tables;"
                         " name its sources with --input, and its outputs with --table or --file"
                       : "the command changed nothing that was watched; if the data was up to date,"
                         " put {db} in the command so that it can be rebuilt on a copy";
    return rerun_report(trial, &check->plain, error);
}

static bool check_command(struct check *check, struct error *error)
{
    struct trial *trial = &check->trial;
    const struct pipeline_settings *settings = trial->settings;
    struct rerun *plain = &check->plain;
    if (!settings->scratch)
        log_say("the command will run twice for real%s",
                settings->db ? "; put {db} in it, or pass --scratch, to use a copy of the database"
                             : "");
    else if (!move_to_scratch(trial, error))
        return false;
    trial->job.words = job_words(settings->command, trial->location, trial->arena);
    spelling_warn(&check->rules, trial);
    if (!first_run(check, error))
        return false;
    if (check->doubt)
        return true;
    if (!spelling_check(&check->rules, trial, &plain->states[MOMENT_FIRST], error) ||
        !rerun_again(trial, plain, error))
        return false;

    bool is_telling = rerun_wrote(plain) || plain->second.failure;
    if ((is_telling && !rerun_report(trial, plain, error)) ||
        !check_data(check, &plain->states[MOMENT_SECOND], error) ||
        (!is_telling && !check_up_to_date(check, error)))
        return false;
    if (settings->inputs.count && !check->doubt) {
        outputs_note_changes(trial, &plain->states[MOMENT_START], &plain->states[MOMENT_SECOND]);
        bool began = false;
        if ((is_telling && !outputs_discover(trial, error)) ||
            !experiments_run(trial, &began, error))
            return false;
        if (!began)
            check->doubt = "a rerun changes nothing, but none of the experiments for --input could"
                           " be made";
    }
    if (trial->outputs.count)
        report_fact(trial->report, "rebuilt", outputs_text(trial));
    return true;
}

/* Whatever else happened, the user must hear of it. Returns whether the real database was hit. */
static bool report_lookout(struct check *check)
{
    const struct trial *trial = &check->trial;
    const struct lookout *lookout = &trial->lookout;
    if (!lookout->trodden.count && !lookout->busy.count)
        return false;
    struct report_entry *entry = report_add(trial->report, "real database");
    report_field(entry, "check", "original");
    if (!lookout->trodden.count) {
        report_judge(entry, REPORT_NOTE, "note",
                     "others write to %s, so a stray write there by the command would not be seen",
                     name_list_text(lookout->busy, trial->arena));
        return false;
    }
    const char *words = arena_format(
        trial->arena, "your real database changed during run %lld, and not after it: %s",
        (long long)trial->runs, name_list_text(lookout->trodden, trial->arena));
    log_say("%s", words);
    report_judge(entry, REPORT_UNTESTED, "written", "%s", words);
    if (!check->doubt || trial->runs > 1)
        check->doubt =
            "the command seems to write to your real database, so it was not run again."
            " Have it use only {db} or IDEM_DB; if the writer was another, check a backup";
    return true;
}

static struct report *begin_report(const struct pipeline_settings *settings, struct arena *arena)
{
    struct report *report = report_new(
        arena, "check pipeline",
        settings->db ? location_name(settings->db).text : settings->files.items[0], "checks");
    passwords_learn(report, settings);
    if (!settings->command)
        return report;
    struct buffer line = {0};
    for (char *const *word = settings->command; *word; word++) {
        buffer_append_text(&line, line.size ? " " : "");
        (strcmp(*word, "{db}") == 0 ? buffer_append : escape_shell)(
            &line, slice_of(report_hide(report, slice_of(*word), arena)));
    }
    report_fact(report, "job", arena_take(arena, &line).data);
    return report;
}

static enum report_result conclude(struct check *check)
{
    const struct trial *trial = &check->trial;
    struct report *report = trial->report;
    if (trial->runs)
        report_fact(report, "runs",
                    arena_format(trial->arena, "%lld, %s", (long long)trial->runs,
                                 is_on_scratch(trial) ? "on a scratch copy" : "for real"));
    size_t failed = report_count(report, REPORT_FAIL);
    size_t untested = report_count(report, REPORT_UNTESTED);
    const char *gap = arena_format(trial->arena, "%s could not be made",
                                   findings_count((int64_t)untested, "check", trial->arena));
    if (failed) {
        report_conclude(report, REPORT_VIOLATED, "%s failed%s%s",
                        findings_count((int64_t)failed, "check", trial->arena),
                        untested ? "; " : "", untested ? gap : "");
        return REPORT_VIOLATED;
    }
    if (check->doubt) {
        report_conclude(report, REPORT_INCONCLUSIVE, "%s", check->doubt);
        return REPORT_INCONCLUSIVE;
    }
    const char *rerun = trial->runs ? "a rerun changes nothing, and " : "";
    if (untested)
        report_conclude(report, REPORT_HELD, "%s; %sno other check failed", gap, rerun);
    else
        report_conclude(report, REPORT_HELD, "%sno check failed", rerun);
    return REPORT_HELD;
}

/* A failure to put things back matters more than any other, and is said at once. */
static bool clear_up(struct trial *trial)
{
    struct error error;
    bool files_are_back = stash_end(&trial->stash, &error);
    if (!files_are_back)
        log_say("%s", error.message);
    if (!scratch_end(&trial->scratch, &error))
        log_say("%s", error.message);
    return files_are_back;
}

/* In a watched folder, the file could replace the job's, and the next check would read it. */
static bool is_unwatched(const struct pipeline_settings *settings, const char *option,
                         const char *path, struct arena *arena, struct error *error)
{
    for (size_t i = 0; path && i < settings->files.count; i++) {
        const char *watched = settings->files.items[i];
        if (path_holds(path_resolve(watched, arena), path_resolve(path, arena)))
            return error_set(error, "%s %s is inside --file %s; choose a place that is not watched",
                             option, path, watched);
    }
    return true;
}

static bool can_write(const struct pipeline_settings *settings, struct arena *arena,
                      struct error *error)
{
    const struct report_outputs *outputs = &settings->outputs;
    const struct report_outputs history = {.html = settings->history};
    size_t words = 0;
    while (settings->command && settings->command[words])
        words++;
    return report_can_write(outputs, error) &&
           report_can_save("--history", settings->history, error) &&
           report_spares(outputs, (const char *[]){settings->db, settings->history}, 2, error) &&
           report_spares(&history, &settings->db, 1, error) &&
           report_spares(&history, settings->files.items, settings->files.count, error) &&
           report_spares(outputs, settings->files.items, settings->files.count, error) &&
           report_spares(outputs, settings->assertions.items, settings->assertions.count, error) &&
           report_spares(outputs, (const char *const *)settings->command, words, error) &&
           is_unwatched(settings, "--junit", outputs->junit, arena, error) &&
           is_unwatched(settings, "--html", outputs->html, arena, error) &&
           is_unwatched(settings, "--history", settings->history, arena, error);
}

bool pipeline_check(const struct pipeline_settings *settings, struct arena *arena,
                    enum report_result *result, struct error *error)
{
    struct check check = {.trial = {.settings = settings,
                                    .arena = arena,
                                    .report = begin_report(settings, arena),
                                    .started = clock_wall(),
                                    .location = settings->db,
                                    .layouts = &(struct layouts){arena},
                                    .job.timeout = settings->timeout}};
    struct trial *trial = &check.trial;
    /* A mistyped URL would pass for a SQLite file that the command has yet to create. */
    if (settings->db && !database_check_location(settings->db, error))
        return error_prefix(error, "--db");
    if (!can_write(settings, arena, error) || !rules_read(&check.rules, trial, error) ||
        (settings->tolerance && !tolerance_parse(settings->tolerance, &trial->tolerance, error)) ||
        (settings->history && !history_read(&check.history, trial, error)))
        return false;

    if (settings->scratch)
        interrupt_defer();
    bool ok = settings->command ? check_command(&check, error) : monitor(&check, error);
    if (report_lookout(&check) && !check.plain.first.failure)
        ok = true;
    if (!clear_up(trial) && ok)
        ok = error_set(error, "the watched files could not all be put back");
    interrupt_resume();

    if (ok)
        *result = conclude(&check);
    else
        report_clean_error(trial->report, error);
    ok = ok && report_write(trial->report, &settings->outputs, error) &&
         (!settings->history || !check.final ||
          history_append(&check.history, trial, check.final, error));
    rerun_free(&check.plain);
    rerun_free(&check.from_empty);
    layouts_close(trial->layouts);
    return ok;
}
