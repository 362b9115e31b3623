#include "pipeline/experiments.h"

#include "pipeline/crash.h"
#include "pipeline/experiment.h"
#include "pipeline/findings.h"
#include "pipeline/interrupt.h"
#include "pipeline/reshape.h"

enum { MOST_KILLS = 8 };

static bool take_rows(struct experiment *experiment, struct reshaper *reshaper,
                      const struct relation *input)
{
    return experiment_did(experiment, reshaper_begin(reshaper, &experiment->trial->scratch, input,
                                                     &experiment->error));
}

static bool has_enough_rows(struct experiment *experiment, const struct reshaper *reshaper)
{
    return reshaper->rows >= 2 ||
           experiment_give_up(experiment, "%s has fewer than two rows", reshaper->table->label);
}

static bool arrange(struct experiment *experiment, struct reshaper *reshaper,
                    enum arrangement arrangement)
{
    return reshaper_arrange(reshaper, arrangement, &experiment->error) ||
           experiment_give_up(experiment, "cannot rearrange %s: %s", reshaper->table->label,
                              experiment->error.message);
}

static bool reorder_inputs(struct experiment *experiment, enum arrangement arrangement)
{
    const struct trial *trial = experiment->trial;
    bool ok = experiment_start_from_empty(experiment);
    int64_t most_rows = 0;
    for (size_t i = 0; ok && i < trial->settings->inputs.count; i++) {
        struct reshaper reshaper;
        ok = take_rows(experiment, &reshaper, &trial->inputs[i]) &&
             arrange(experiment, &reshaper, arrangement);
        most_rows = MAXIMUM(most_rows, reshaper.rows);
        reshaper_end(&reshaper);
    }
    return ok && (most_rows >= 2 || experiment_give_up(experiment, "no input has two rows"));
}

/* Reversing swaps every pair. But a sort that is not stable, such as PostgreSQL's, may notice the
 * pattern and come to the same result, so the rows are also shuffled. */
static void try_other_orders(struct trial *trial, const struct snapshot *clean)
{
    static const char *const purposes[] = {[ARRANGE_REVERSED] = "with the input reversed",
                                           [ARRANGE_SHUFFLED] = "with the input shuffled"};
    struct experiment experiment = experiment_begin(
        trial, "order", "input order",
        "The result depends on the order in which rows are read. Look for ROW_NUMBER(), LIMIT or"
        " DISTINCT ON whose ORDER BY is missing or leaves ties, and end it with a unique column.");
    for (enum arrangement order = ARRANGE_REVERSED; order <= ARRANGE_SHUFFLED; order++)
        if (!reorder_inputs(&experiment, order) || !experiment_run(&experiment, purposes[order]) ||
            !experiment_matches(&experiment, clean, purposes[order]))
            return;
    experiment_pass(&experiment, "reversed and shuffled input give the same result");
}

static void try_late_rows(struct trial *trial, const struct snapshot *clean,
                          const struct relation *input)
{
    struct experiment experiment = experiment_begin(
        trial, "late", arena_format(trial->arena, "late rows in %s", input->label),
        "Rows that arrive after a run are missed or miscounted. A mark such as max(updated_at)"
        " skips older rows that come late: look back further, or compare by key.");
    struct reshaper reshaper = {0};
    if (experiment_start_from_empty(&experiment) && take_rows(&experiment, &reshaper, input) &&
        has_enough_rows(&experiment, &reshaper) &&
        arrange(&experiment, &reshaper, ARRANGE_THINNED) &&
        experiment_prepare(&experiment, "with some input held back") &&
        arrange(&experiment, &reshaper, ARRANGE_DELIVERED) &&
        experiment_run(&experiment, "with the rest delivered") &&
        experiment_matches(&experiment, clean, "after input came in two parts"))
        experiment_pass(&experiment, "input in two parts gives the same result");
    reshaper_end(&reshaper);
}

static bool remove_rows(struct experiment *experiment, const struct relation *input)
{
    struct reshaper reshaper;
    bool ok = take_rows(experiment, &reshaper, input) && has_enough_rows(experiment, &reshaper) &&
              arrange(experiment, &reshaper, ARRANGE_THINNED);
    reshaper_end(&reshaper);
    return ok;
}

static void try_removed_rows(struct trial *trial, const struct relation *input)
{
    bool must_follow = trial->settings->mirror;
    struct experiment experiment = experiment_begin(
        trial, "removed", arena_format(trial->arena, "rows removed from %s", input->label),
        must_follow ? "Stale rows stay behind. Delete what the input no longer has."
                    : "Stale rows stay behind. That is right for an archive; if deletions must"
                      " follow, pass --mirror.");
    experiment.on_difference = must_follow ? REPORT_FAIL : REPORT_NOTE;
    struct snapshot clean = {0};
    if (experiment_start_from_empty(&experiment) && remove_rows(&experiment, input) &&
        experiment_prepare(&experiment, "without some input") &&
        experiment_snapshot(&experiment, &clean) && experiment_start_from_empty(&experiment) &&
        experiment_prepare(&experiment, "with all input") && remove_rows(&experiment, input) &&
        experiment_run(&experiment, "with some input removed") &&
        experiment_matches(&experiment, &clean, "after input was removed"))
        experiment_pass(&experiment, "deletions follow");
    snapshot_free(&clean);
}

/* Every point if they are few. Otherwise the first three, the last two, and some between. */
static int64_t choose_point(int64_t turn, int64_t points)
{
    if (points <= MOST_KILLS || turn < 3)
        return turn + 1;
    if (turn >= MOST_KILLS - 2)
        return points - (MOST_KILLS - 1 - turn);
    return 3 + (points - 4) * (turn - 2) / (MOST_KILLS - 4);
}

static bool crash(struct experiment *experiment, struct crash *plan)
{
    return experiment_start_from_empty(experiment) &&
           experiment_did(experiment, crash_run(experiment->trial, plan, &experiment->error)) &&
           (!plan->was_outrun ||
            experiment_give_up(experiment,
                               "a part of the command leaves its process group, and so cannot be"
                               " stopped at a write; drop setsid, or use timeout --foreground"));
}

static bool recovers(struct experiment *experiment, const struct snapshot *clean,
                     const struct crash *plan)
{
    struct arena *arena = experiment->trial->arena;
    const char *purpose =
        arena_format(arena, "in the retry of a run killed %s", crash_words(plan, arena));
    return experiment_run(experiment, purpose) && experiment_matches(experiment, clean, purpose);
}

static void try_kills(struct trial *trial, const struct snapshot *clean)
{
    struct experiment experiment = experiment_begin(
        trial, "kill", "killed mid-run",
        "The retry does not repair what the killed run left. Commit the rows and the record of"
        " progress in one transaction, or write by key.");
    struct crash survey = {0};
    if (!crash(&experiment, &survey))
        return;
    int64_t kills = 0;
    int64_t points = 0;
    for (enum crash_source source = 0; source < CRASH_SOURCES; source++) {
        int64_t seen = survey.result.failure ? 0 : survey.points_seen[source];
        points += seen;
        for (int64_t turn = 0; turn < MINIMUM(seen, MOST_KILLS); turn++) {
            struct crash plan = {source, choose_point(turn, seen)};
            if (!crash(&experiment, &plan) ||
                (plan.happened && !recovers(&experiment, clean, &plan)))
                return;
            kills += plan.happened;
        }
    }
    if (survey.result.failure)
        experiment_give_up(&experiment, "while its writes were watched, the command %s",
                           survey.result.failure);
    else if (!kills)
        experiment_give_up(&experiment, "no write was seen at which to kill the command");
    else
        experiment_pass(&experiment,
                        arena_format(trial->arena, "a retry recovers from kills at %lld of %s",
                                     (long long)kills,
                                     findings_count(points, "point", trial->arena)));
}

static const char *last_line(const char *text)
{
    const char *end = strrchr(text, '\n');
    return end ? end + 1 : text;
}

static bool build_clean(struct trial *trial, struct snapshot *clean, struct error *error)
{
    struct snapshot empty = {0};
    struct job_result result;
    bool ok = trial_reset(trial, error) && trial_empty(trial, &trial->outputs, error) &&
              trial_snapshot(trial, &empty, SNAPSHOT_BRIEF, error) &&
              trial_run(trial, "a clean build", &result, error) &&
              (!result.failure || error_set(error, "from emptied outputs, the command %s: %s",
                                            result.failure, last_line(result.output))) &&
              trial_snapshot(trial, clean, SNAPSHOT_ROWS, error);
    bool built = false;
    for (size_t i = 0; ok && i < clean->count; i++) {
        const struct content *content = &clean->contents[i];
        built |= !trial_is_input(trial, content) &&
                 !content_has_same_rows(content, snapshot_find(&empty, content));
    }
    snapshot_free(&empty);
    return ok && (built || error_set(error, "from emptied outputs, the command built nothing that"
                                            " is watched"));
}

/* A job may need a row that it only ever updates, such as its mark. If it has work left to do on
 * the database as it is, the experiments can start from there. */
static bool build_unemptied(struct trial *trial, struct snapshot *clean, const struct error *reason)
{
    struct outputs outputs = trial->outputs;
    struct error ignored;
    trial->outputs = (struct outputs){0};
    if (!outputs.count || !build_clean(trial, clean, &ignored)) {
        trial->outputs = outputs;
        return false;
    }
    report_fact(
        trial->report, "experiments",
        arena_format(trial->arena, "on the rows still to be loaded, since %s", reason->message));
    return true;
}

bool experiments_run(struct trial *trial, bool *began, struct error *error)
{
    struct snapshot clean = {0};
    *began = build_clean(trial, &clean, error) || build_unemptied(trial, &clean, error);
    if (*began) {
        try_other_orders(trial, &clean);
        for (size_t i = 0; i < trial->settings->inputs.count && interrupt_check(error); i++) {
            try_late_rows(trial, &clean, &trial->inputs[i]);
            try_removed_rows(trial, &trial->inputs[i]);
        }
        /* Last, since a kill may leave a lock or the like outside of what is reset. */
        if (interrupt_check(error))
            try_kills(trial, &clean);
    } else {
        struct experiment all = experiment_begin(trial, "experiments", "experiments", NULL);
        experiment_give_up(&all, "%s", error->message);
    }
    snapshot_free(&clean);
    return interrupt_check(error);
}
