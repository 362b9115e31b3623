#include "pipeline/experiment.h"

#include "pipeline/findings.h"
#include "pipeline/surrogates.h"

static const struct wording wording = {{"extra", "different", "missing"},
                                       {"clean run", "this run"}};

struct experiment experiment_begin(struct trial *trial, const char *check, const char *title,
                                   const char *hint)
{
    struct report_entry *entry = report_add(trial->report, title);
    report_field(entry, "check", check);
    return (struct experiment){trial, entry, REPORT_FAIL, hint};
}

bool experiment_give_up(struct experiment *experiment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *reason = arena_vformat(experiment->trial->arena, format, arguments);
    va_end(arguments);
    report_judge(experiment->entry, REPORT_UNTESTED, "untested", "%s", reason);
    return false;
}

bool experiment_did(struct experiment *experiment, bool ok)
{
    return ok || experiment_give_up(experiment, "%s", experiment->error.message);
}

bool experiment_start_from_empty(struct experiment *experiment)
{
    struct trial *trial = experiment->trial;
    return experiment_did(experiment, trial_reset(trial, &experiment->error) &&
                                          trial_empty(trial, &trial->outputs, &experiment->error));
}

static bool run(struct experiment *experiment, const char *purpose, enum report_status on_failure)
{
    struct job_result result;
    if (!experiment_did(experiment,
                        trial_run(experiment->trial, purpose, &result, &experiment->error)))
        return false;
    if (!result.failure)
        return true;
    report_judge(experiment->entry, on_failure,
                 on_failure == REPORT_UNTESTED ? "untested" : "failed", "%s, the command %s",
                 purpose, result.failure);
    findings_show_output(experiment->entry, &result);
    return false;
}

bool experiment_prepare(struct experiment *experiment, const char *purpose)
{
    return run(experiment, purpose, REPORT_UNTESTED);
}

bool experiment_run(struct experiment *experiment, const char *purpose)
{
    return run(experiment, purpose, experiment->on_difference);
}

bool experiment_snapshot(struct experiment *experiment, struct snapshot *snapshot)
{
    return experiment_did(
        experiment, trial_snapshot(experiment->trial, snapshot, SNAPSHOT_ROWS, &experiment->error));
}

static void note_left_out(struct experiment *experiment, const char *table, struct name_list names)
{
    struct arena *arena = experiment->trial->arena;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = arena_format(arena, "%s.%s", table, names.items[i]);
        if (name_list_find(experiment->left_out, name) == experiment->left_out.count)
            name_list_add(&experiment->left_out, name, arena);
    }
}

static int64_t weight_of(const struct difference *difference)
{
    return difference->counts[CHANGE_ADDED] + difference->counts[CHANGE_CHANGED] +
           difference->counts[CHANGE_DELETED];
}

/* An id may only look generated, so ids are left out only where that explains differences away. */
static bool find_difference(const struct trial *trial, const struct snapshot *clean,
                            const struct snapshot *built, struct comparison *comparison,
                            struct difference *difference, struct error *error)
{
    const struct content *after = comparison->sides[SIDE_AFTER];
    if (after && !content_has_same_rows(comparison->sides[SIDE_BEFORE], after))
        comparison->left_out = surrogates_load_times(trial, after);
    if (!difference_find(comparison, difference, trial->arena, error))
        return false;
    if (!after || !weight_of(difference))
        return true;
    struct comparison lenient = *comparison;
    lenient.left_out = surrogates_find(trial, clean, built, after);
    if (lenient.left_out.count == comparison->left_out.count)
        return true;
    struct difference smaller;
    if (!difference_find(&lenient, &smaller, trial->arena, error))
        return false;
    if (weight_of(&smaller) < weight_of(difference)) {
        *comparison = lenient;
        *difference = smaller;
    }
    return true;
}

/* Adds a summary to `findings` if the two builds differ in this table. */
static bool compare(struct experiment *experiment, const struct snapshot *clean,
                    const struct snapshot *built, const struct content *content,
                    struct name_list *findings)
{
    const struct trial *trial = experiment->trial;
    if (trial_is_input(trial, content))
        return true;
    struct comparison comparison = {
        .sides = {snapshot_find(clean, content), snapshot_find(built, content)},
        .key = trial_key(trial, &content->relation),
        .tolerance = trial->tolerance,
    };
    comparison.tolerance.forgives_rounding = true;
    struct difference difference;
    if (!find_difference(trial, clean, built, &comparison, &difference, &experiment->error))
        return false;
    const char *table = content->relation.label;
    note_left_out(experiment, table, comparison.left_out);
    if (difference_is_empty(&difference))
        return true;
    findings_show(experiment->entry, table, &difference, &wording, trial->arena);
    name_list_add(findings,
                  arena_format(trial->arena, "%s in %s",
                               findings_summary(&difference, &wording, trial->arena), table),
                  trial->arena);
    return true;
}

static void mention_left_out(const struct experiment *experiment)
{
    if (experiment->left_out.count)
        report_note(experiment->entry, "Not compared, as generated ids or load times: %s",
                    name_list_text(experiment->left_out, experiment->trial->arena));
}

bool experiment_matches(struct experiment *experiment, const struct snapshot *clean,
                        const char *circumstance)
{
    struct snapshot built = {0};
    struct name_list findings = {0};
    bool ok = trial_snapshot(experiment->trial, &built, SNAPSHOT_ROWS, &experiment->error);
    for (size_t i = 0; ok && i < built.count; i++)
        ok = compare(experiment, clean, &built, &built.contents[i], &findings);
    for (size_t i = 0; ok && i < clean->count; i++)
        if (!snapshot_find(&built, &clean->contents[i]))
            ok = compare(experiment, clean, &built, &clean->contents[i], &findings);
    snapshot_free(&built);
    if (!findings.count)
        return experiment_did(experiment, ok);
    enum report_status status = experiment->on_difference;
    report_judge(experiment->entry, status, status == REPORT_FAIL ? "differs" : "note", "%s: %s",
                 circumstance, name_list_text(findings, experiment->trial->arena));
    report_note(experiment->entry, "%s", experiment->hint);
    mention_left_out(experiment);
    return false;
}

void experiment_pass(struct experiment *experiment, const char *summary)
{
    report_judge(experiment->entry, REPORT_PASS, "same", "%s", summary);
    mention_left_out(experiment);
}
