#include "pipeline/rerun.h"

#include "base/clock.h"
#include "base/escape.h"
#include "pipeline/findings.h"

static const struct wording wording = {{"added", "changed", "deleted"}, {"run 1", "run 2"}};

/* A time may hide in a batch's name or a file's heading, but not in short texts or small numbers.
 */
static bool may_hold_time(const struct content *content)
{
    enum { SHORTEST = sizeof "235959" - 1, SMALLEST = 1000 };
    bool may = content->is_file;
    for (size_t i = 0; i < content->columns.count; i++) {
        const struct profile *profile = &content->profiles[i];
        const struct extreme *both[] = {&profile->least, &profile->greatest};
        for (size_t j = 0; j < COUNT_OF(both); j++)
            may |= both[j]->number >= SMALLEST ||
                   (both[j]->cell.kind >= CELL_TEXT && both[j]->cell.bytes.size >= SHORTEST);
    }
    return may;
}

/* Two quick runs would stamp their rows with the same second, and pass by luck. */
static void let_the_clock_move(const struct trial *trial, const struct rerun *rerun)
{
    const struct snapshot *state = &rerun->states[MOMENT_FIRST];
    int64_t wait = trial->last_ended - trial->last_ended % SECOND + SECOND + 20 - clock_wall();
    for (size_t i = 0; wait > 0 && i < state->count; i++) {
        const struct content *content = &state->contents[i];
        if (may_hold_time(content) &&
            !content_has_same_rows(content, snapshot_find(&rerun->states[MOMENT_START], content))) {
            clock_sleep(MINIMUM(wait, 2 * SECOND));
            return;
        }
    }
}

bool rerun_again(struct trial *trial, struct rerun *rerun, struct error *error)
{
    let_the_clock_move(trial, rerun);
    return trial_run(trial, "the same again", &rerun->second, error) &&
           snapshot_take(&rerun->states[MOMENT_SECOND], trial->settings, trial->location,
                         trial->layouts, SNAPSHOT_ROWS, &rerun->states[MOMENT_FIRST], error);
}

bool rerun_wrote(const struct rerun *rerun)
{
    return snapshot_rows_differ(&rerun->states[MOMENT_START], &rerun->states[MOMENT_FIRST]) ||
           snapshot_rows_differ(&rerun->states[MOMENT_FIRST], &rerun->states[MOMENT_SECOND]);
}

static const char *as_word(const char *text, struct arena *arena)
{
    struct buffer word = {0};
    escape_shell(&word, slice_of(text));
    return arena_take(arena, &word).data;
}

static void add_hints(const struct trial *trial, struct report_entry *entry,
                      const struct content *content, const struct difference *difference)
{
    const char *table = content->relation.label;
    bool were_replaced = difference->counts[CHANGE_ADDED] && difference->counts[CHANGE_DELETED];
    for (size_t i = 0; i < difference->columns.count; i++) {
        const char *name = difference->columns.items[i];
        const struct profile *profile = &content->profiles[name_list_find(content->columns, name)];
        if ((difference->changes_by_column[i] || were_replaced) &&
            profile_is_load_time(profile, trial->started))
            report_note(entry, "%s looks like a load time; if it may differ, pass --ignore %s",
                        name,
                        as_word(arena_format(trial->arena, "%s.%s", table, name), trial->arena));
    }
    if (difference->counts[CHANGE_ADDED] && !difference->counts[CHANGE_DELETED])
        report_note(entry,
                    "Each run appends. Write by key, or replace what the run covers; if this is a"
                    " log of runs, pass --ignore %s",
                    as_word(table, trial->arena));
}

static int64_t row_count(const struct content *content)
{
    return content ? content->rows.count : 0;
}

static void judge_stable(const struct trial *trial, struct report_entry *entry, bool wrote,
                         const struct content *const contents[MOMENTS])
{
    const char *rows = findings_count(row_count(contents[MOMENT_SECOND]), "row", trial->arena);
    if (!content_has_same_rows(contents[MOMENT_START], contents[MOMENT_FIRST]))
        report_judge(entry, REPORT_PASS, "stable", "%s, from %s; the rerun changed none", rows,
                     count_words(row_count(contents[MOMENT_START])).text);
    else
        report_judge(entry, wrote ? REPORT_PASS : REPORT_UNTESTED, "unchanged",
                     "%s; neither run changed them", rows);
}

static bool report_content(struct trial *trial, const struct rerun *rerun, bool wrote,
                           const struct content *content, struct error *error)
{
    static const char *const moments[] = {"before", "run 1", "run 2"};
    static const char *const fields[] = {"rows_before", "rows_after_first", "rows_after_second"};
    const struct content *contents[MOMENTS];
    for (enum moment moment = 0; moment < MOMENTS; moment++)
        contents[moment] = snapshot_find(&rerun->states[moment], content);
    struct comparison comparison = {
        .sides = {contents[MOMENT_FIRST], contents[MOMENT_SECOND]},
        .key = trial_key(trial, &content->relation),
        .tolerance = trial->tolerance,
    };
    struct difference difference;
    if (!difference_find(&comparison, &difference, trial->arena, error))
        return false;

    struct report_entry *entry = report_add(trial->report, content->relation.label);
    report_field(entry, "check", "rerun");
    report_field(entry, content->is_file ? "file" : "table", content->relation.label);
    for (enum moment moment = 0; moment < MOMENTS; moment++)
        report_number(entry, fields[moment], row_count(contents[moment]));
    for (enum change change = 0; change < CHANGES; change++)
        report_number(entry, wording.changes[change], difference.counts[change]);
    if (difference_is_empty(&difference)) {
        judge_stable(trial, entry, wrote, contents);
    } else {
        report_judge(entry, REPORT_FAIL, "unstable", "on the rerun: %s (rows: %s → %s → %s)",
                     findings_summary(&difference, &wording, trial->arena),
                     count_words(row_count(contents[MOMENT_START])).text,
                     count_words(row_count(contents[MOMENT_FIRST])).text,
                     count_words(row_count(contents[MOMENT_SECOND])).text);
        add_hints(trial, entry, content, &difference);
        findings_show(entry, NULL, &difference, &wording, trial->arena);
    }
    if (difference.tolerated)
        report_note(entry, "%s moved within --tolerance",
                    findings_count(difference.tolerated, "row", trial->arena));
    if (wrote)
        findings_show_profiles(entry, contents, moments, MOMENTS, trial->arena);
    return true;
}

bool rerun_report(struct trial *trial, const struct rerun *rerun, struct error *error)
{
    const struct snapshot *first = &rerun->states[MOMENT_FIRST];
    const struct snapshot *second = &rerun->states[MOMENT_SECOND];
    if (rerun->second.failure) {
        struct report_entry *entry = report_add(trial->report, "second run");
        report_field(entry, "check", "exit");
        report_judge(entry, REPORT_FAIL, "failed", "the command succeeded once, and then %s",
                     rerun->second.failure);
        findings_show_output(entry, &rerun->second);
    }
    bool wrote = rerun_wrote(rerun);
    for (size_t i = 0; i < second->count; i++)
        if (!report_content(trial, rerun, wrote, &second->contents[i], error))
            return false;
    for (size_t i = 0; i < first->count; i++)
        if (!snapshot_find(second, &first->contents[i]) &&
            !report_content(trial, rerun, wrote, &first->contents[i], error))
            return false;
    return true;
}

void rerun_free(struct rerun *rerun)
{
    for (enum moment moment = 0; moment < MOMENTS; moment++)
        snapshot_free(&rerun->states[moment]);
}
