#include "apicheck/check.h"

#include "apicheck/baseline.h"
#include "apicheck/inputs.h"
#include "apicheck/preview.h"
#include "apicheck/verdict.h"
#include "base/log.h"

struct run {
    struct checker checker;
    struct arena *arena;
    struct report_entry **entries; /* by endpoint; NULL for one that is not selected */
    struct json *baseline;
    struct json *saved;
    bool replaces_saved; /* --save-baseline names one that has entries */
    size_t selected, writes, done, judged, judged_writes, unsafe, accepted, drifted;
};

static void add_entries(struct run *run)
{
    const struct plan *plan = &run->checker.plan;
    run->entries = arena_array(run->arena, plan->count, sizeof *run->entries);
    for (size_t i = 0; i < plan->count; i++) {
        const struct endpoint *endpoint = &plan->endpoints[i];
        if (!endpoint->is_selected)
            continue;
        struct report_entry *entry = run->entries[i] =
            report_add(run->checker.report, endpoint->title);
        report_field(entry, "method", endpoint->operation->method);
        report_field(entry, "path", endpoint->operation->path);
        report_judge(entry, REPORT_UNTESTED, verdict_name(VERDICT_INCONCLUSIVE),
                     "the target could no longer be reached");
        run->selected++;
        run->writes += !endpoint->is_read;
    }
}

static void enter(struct run *run, const struct endpoint *endpoint, struct finding *finding,
                  struct report_entry *entry)
{
    struct slice title = slice_of(endpoint->title);
    const struct json *old = json_member(run->baseline, title);
    const char *drift = old ? baseline_drift(old, finding) : NULL;
    bool is_judged = finding->verdict != VERDICT_INCONCLUSIVE;
    bool is_unsafe = finding->verdict == VERDICT_UNSAFE;
    bool is_accepted = is_unsafe && baseline_accepts_unsafe(old);
    if (is_accepted)
        finding_note(finding, "the baseline accepts it");
    else if (is_judged && baseline_accepts_unsafe(old))
        finding_note(finding, "the baseline has it as unsafe; if it is fixed, save a new one");
    else if (run->baseline && !old)
        finding_note(finding, "it is not in the baseline");

    enum report_status status = drift || (is_unsafe && !is_accepted) ? REPORT_FAIL
                                : !is_judged                         ? REPORT_UNTESTED
                                : finding->note_count                ? REPORT_NOTE
                                                                     : REPORT_PASS;
    report_judge(entry, status, verdict_name(finding->verdict), "%s%s",
                 drift ? "it has drifted from the baseline; " : "", finding->reason.summary);
    if (drift)
        report_diff(entry, "drift", "Since the baseline", slice_of(drift));
    const struct report_outputs *outputs = &run->checker.settings->outputs;
    finding_report(finding, endpoint, entry);
    if (status == REPORT_FAIL || outputs->json || outputs->html || outputs->verbose)
        finding_report_trials(finding, entry);
    if (run->saved)
        json_set(run->saved, title, baseline_entry(finding, run->arena));
    run->judged += is_judged;
    run->judged_writes += is_judged && !endpoint->is_read;
    run->unsafe += is_unsafe && !is_accepted;
    run->accepted += is_accepted;
    run->drifted += drift != NULL;
}

static void forget_operation(struct checker *checker)
{
    arena_reset(&checker->arena);
    checker->possessions = NULL;
    checker->possession_count = 0;
}

static void check_operation(struct run *run, struct endpoint *endpoint, struct report_entry *entry)
{
    struct checker *checker = &run->checker;
    struct finding finding = verdict_reach(checker, endpoint);
    bool is_unsafe = finding.verdict == VERDICT_UNSAFE;
    if (is_unsafe || !target_is_down(&checker->target)) {
        enter(run, endpoint, &finding, entry);
        run->done++;
    }
    endpoint->moves_state = is_unsafe && endpoint->is_read;
    /* The commands that reproduce a fault need its resources. */
    if (!is_unsafe && !checker->settings->keep)
        resource_clear(checker);
    forget_operation(checker);
}

/* Reads of lists go first, so that an unsafe one is not used as a view, and reads of items after
 * the writes, which may leave something to read. Deletes go last, since a recorded one may remove
 * what the other requests name. */
static int turn_of(const struct endpoint *endpoint)
{
    if (endpoint->is_read)
        return endpoint->parameter_count ? 2 : 0;
    return endpoint_is(endpoint, "DELETE") ? 3 : 1;
}

static void check_all(struct run *run)
{
    struct checker *checker = &run->checker;
    bool shows_progress = log_wants_colour(stderr);
    for (int turn = 0; turn < 4; turn++) {
        for (size_t i = 0; i < checker->plan.count && !target_is_down(&checker->target); i++) {
            if (!run->entries[i] || turn_of(&checker->plan.endpoints[i]) != turn)
                continue;
            if (shows_progress)
                fprintf(stderr, "\roperation %zu of %zu", run->done + 1, run->selected);
            check_operation(run, &checker->plan.endpoints[i], run->entries[i]);
        }
    }
    if (shows_progress)
        fputs("\r\033[K", stderr);
}

/* Without a word, an operation could leave the description and so escape its baseline. */
static void mention_unmatched(struct run *run)
{
    struct buffer titles = {0};
    JSON_EACH(entry, run->baseline)
    {
        if (!plan_has_title(&run->checker.plan, arena_text(run->arena, entry->name)))
            buffer_format(&titles, "%s%.*s", titles.size ? ", " : "", SLICE_ARGS(entry->name));
    }
    if (titles.size)
        report_fact(run->checker.report, "only in the baseline", buffer_text(&titles));
    buffer_free(&titles);
}

static enum report_result conclude(struct run *run)
{
    enum report_result result = REPORT_HELD;
    if (run->unsafe || run->drifted)
        result = REPORT_VIOLATED;
    else if (!(run->writes ? run->judged_writes : run->judged) ||
             target_is_down(&run->checker.target))
        result = REPORT_INCONCLUSIVE;
    struct buffer summary = {0};
    if (result == REPORT_HELD && run->judged < run->selected)
        buffer_format(&summary, "%zu of %zu operations could not be judged; of the rest",
                      run->selected - run->judged, run->selected);
    else
        buffer_format(&summary, "judged %zu of %zu operations", run->judged, run->selected);
    if (run->judged && run->writes && !run->judged_writes)
        buffer_append_text(&summary, ", but none that writes");
    if (run->judged)
        buffer_format(&summary, ": %zu unsafe", run->unsafe);
    if (run->baseline)
        buffer_format(&summary, ", %zu accepted by the baseline, %zu drifted", run->accepted,
                      run->drifted);
    report_conclude(run->checker.report, result, "%s", buffer_text(&summary));
    report_fact(run->checker.report, "requests",
                count_words(run->checker.target.request_count).text);
    buffer_free(&summary);
    mention_unmatched(run);
    return result;
}

static void preview_all(struct run *run)
{
    struct checker *checker = &run->checker;
    size_t ready = 0;
    for (size_t i = 0; i < checker->plan.count; i++) {
        if (run->entries[i])
            ready += preview_operation(checker, &checker->plan.endpoints[i], run->entries[i]);
        forget_operation(checker);
    }
    report_conclude(run->checker.report, REPORT_PLANNED,
                    "a dry run, so nothing was sent; %zu of %zu operations would be checked", ready,
                    run->selected);
}

static bool read_baselines(struct run *run, struct error *error)
{
    const struct check_settings *settings = run->checker.settings;
    if (settings->baseline &&
        !(run->baseline = baseline_read(settings->baseline, false, run->arena, error)))
        return false;
    if (!settings->save_baseline || settings->dry_run)
        return true;
    run->saved = baseline_read(settings->save_baseline, true, run->arena, error);
    run->replaces_saved = json_first(run->saved) != NULL;
    /* A run of only some operations leaves the others' entries as they are. */
    if (run->saved && !settings->only.count && !settings->skip.count)
        run->saved = json_make(run->arena, JSON_OBJECT, SLICE(""));
    return run->saved != NULL;
}

static bool carry_out(struct run *run, enum report_result *result, struct error *error)
{
    struct checker *checker = &run->checker;
    const struct check_settings *settings = checker->settings;
    struct spec spec = {.arena = run->arena};
    run->checker.report = report_new(run->arena, "check api",
                                     settings->url ? settings->url : "no target", "operations");
    if (!inputs_read(checker, &spec, error) || !read_baselines(run, error) ||
        !plan_operations(&checker->plan, &spec, settings, checker->report, checker->target.prefix,
                         error))
        return false;
    add_entries(run);
    if (!run->selected)
        return error_set(error, "--only and --skip leave no operation to check; drop one of them");
    if (!inputs_check_names(checker, error))
        return false;
    struct report_outputs outputs = settings->outputs;
    if (settings->dry_run) {
        preview_all(run);
        outputs.verbose = true;
        *result = REPORT_HELD;
        return report_write(run->checker.report, &outputs, error);
    }
    check_all(run);
    *result = conclude(run);
    bool is_down = target_is_down(&checker->target);
    if ((run->judged || !is_down) && !report_write(run->checker.report, &outputs, error))
        return false;
    if (is_down)
        return error_set(error, "%s; is the API running at --url, with that scheme?",
                         checker->target.outage.message);
    if (run->replaces_saved && !run->judged) {
        log_say("nothing could be judged, so %s is left as it was; delete it to save this run",
                settings->save_baseline);
        return true;
    }
    return !run->saved || baseline_write(settings->save_baseline, run->saved, run->arena, error);
}

bool check_api(const struct check_settings *settings, enum report_result *result,
               struct arena *arena, struct error *error)
{
    struct run run = {.checker = {settings}, .arena = arena};
    bool done = inputs_validate(settings, error) &&
                target_open(&run.checker.target, settings, arena, error) &&
                carry_out(&run, result, error);
    if (!done && run.checker.report)
        report_clean_error(run.checker.report, error);
    target_close(&run.checker.target);
    plan_close(&run.checker.plan);
    arena_free(&run.checker.arena);
    return done;
}
