#include "pipeline/findings.h"

#include "base/units.h"
#include "pipeline/names.h"

enum { PROFILE_WORDS = 4 };

const char *findings_count(int64_t count, const char *noun, struct arena *arena)
{
    return arena_format(arena, "%s %s%s", count_words(count).text, noun, count == 1 ? "" : "s");
}

const char *findings_summary(const struct difference *difference, const struct wording *wording,
                             struct arena *arena)
{
    struct name_list parts = {0};
    for (enum change change = 0; change < CHANGES; change++) {
        int64_t count = difference->counts[change];
        if (count)
            name_list_add(&parts,
                          arena_format(arena, "%s %s", findings_count(count, "row", arena),
                                       wording->changes[change]),
                          arena);
    }
    if (difference->schema.count)
        name_list_add(&parts, "schema changed", arena);
    return name_list_text(parts, arena);
}

/* Of a wide table's changed rows, only the columns that name them or differ can be taken in. */
static bool is_shown(const struct difference *difference, enum change change, size_t column)
{
    enum { FEW_COLUMNS = 12, LEADING = 3 };
    return change != CHANGE_CHANGED || difference->columns.count <= FEW_COLUMNS ||
           column < LEADING || difference->is_key[column] || difference->changes_by_column[column];
}

/* The shown ones among `all`, after `label` for a changed row. */
static struct name_list choose_cells(const struct difference *difference, enum change change,
                                     const char *label, const char *const *all, struct arena *arena)
{
    struct name_list cells = {0};
    if (change == CHANGE_CHANGED)
        name_list_add(&cells, label, arena);
    for (size_t i = 0; i < difference->columns.count; i++)
        if (is_shown(difference, change, i))
            name_list_add(&cells, all[i], arena);
    return cells;
}

static void show_example(struct report_block *block, const struct difference *difference,
                         enum change change, const struct example *example,
                         const struct wording *wording, struct arena *arena)
{
    for (enum side side = 0; side < SIDES; side++) {
        if (!example->cells[side])
            continue;
        report_row(block, choose_cells(difference, change, wording->sides[side],
                                       example->cells[side], arena)
                              .items);
        for (size_t i = 0, place = 1; i < difference->columns.count; i++) {
            if (example->differs[i])
                report_mark(block, place);
            place += is_shown(difference, change, i);
        }
    }
}

static const char *changed_columns(const struct difference *difference, struct arena *arena)
{
    struct name_list parts = {0};
    for (size_t i = 0; i < difference->columns.count; i++)
        if (difference->changes_by_column[i])
            name_list_add(&parts,
                          arena_format(arena, "%s in %s", difference->columns.items[i],
                                       count_words(difference->changes_by_column[i]).text),
                          arena);
    return arena_format(arena, " (%s)", name_list_text(parts, arena));
}

static void show_examples(struct report_entry *entry, const char *where, enum change change,
                          const struct difference *difference, const struct wording *wording,
                          struct arena *arena)
{
    int64_t count = difference->counts[change];
    bool in_pairs = change == CHANGE_CHANGED;
    struct name_list headings =
        choose_cells(difference, change, "(from)", difference->columns.items, arena);
    const char *caption = arena_format(
        arena, "%s %s%s%s%s", findings_count(count, "row", arena), wording->changes[change], where,
        in_pairs ? changed_columns(difference, arena) : "", count > EXAMPLES ? ", such as" : "");
    const char *key = arena_format(arena, "%s rows%s", wording->changes[change], where);
    struct report_block *block = report_table(entry, key, caption, headings.items, headings.count);
    for (int64_t i = 0; i < MINIMUM(count, EXAMPLES); i++)
        show_example(block, difference, change, &difference->examples[change][i], wording, arena);
}

void findings_show(struct report_entry *entry, const char *table,
                   const struct difference *difference, const struct wording *wording,
                   struct arena *arena)
{
    const char *where = table ? arena_format(arena, " in %s", table) : "";
    struct buffer lines = {0};
    for (size_t i = 0; i < difference->schema.count; i++)
        buffer_format(&lines, "%s\n", difference->schema.items[i]);
    if (lines.size)
        report_diff(entry, arena_format(arena, "schema%s", where),
                    arena_format(arena, "Schema changes%s", where), buffer_slice(&lines));
    buffer_free(&lines);
    for (enum change change = 0; change < CHANGES; change++)
        if (difference->counts[change] && difference->columns.count)
            show_examples(entry, where, change, difference, wording, arena);
}

static bool are_same_words(const char *const *a, const char *const *b)
{
    for (size_t i = 0; i < PROFILE_WORDS; i++)
        if (!slice_equal(slice_of(a[i]), slice_of(b[i])))
            return false;
    return true;
}

/* Moments in a row at which the profile is the same share a line. */
static void show_column(struct report_block *block, const char *column,
                        const struct content *const *contents, const char *const *moments,
                        size_t count, struct arena *arena)
{
    const char *cells[2 + PROFILE_WORDS] = {column};
    for (size_t i = 0; i < count; i++) {
        size_t place = contents[i] ? name_list_find(contents[i]->columns, column) : 0;
        if (!contents[i] || place == contents[i]->columns.count || !contents[i]->rows.count)
            continue;
        const char *words[PROFILE_WORDS];
        profile_describe(&contents[i]->profiles[place], words, arena);
        if (cells[1] && are_same_words(cells + 2, words)) {
            cells[1] = arena_format(arena, "%s, %s", cells[1], moments[i]);
            continue;
        }
        if (cells[1])
            report_row(block, cells);
        cells[1] = moments[i];
        memcpy(cells + 2, words, sizeof words);
    }
    if (cells[1])
        report_row(block, cells);
}

void findings_show_profiles(struct report_entry *entry, const struct content *const *contents,
                            const char *const *moments, size_t count, struct arena *arena)
{
    static const char *const headings[] = {"column", "when", "nulls", "min", "max", "sum"};
    const struct content *last = contents[count - 1];
    if (!last || last->is_file || !last->rows.count)
        return;
    struct report_block *block =
        report_table(entry, "columns", "Columns", headings, COUNT_OF(headings));
    for (size_t i = 0; i < last->columns.count; i++)
        show_column(block, last->columns.items[i], contents, moments, count, arena);
}

void findings_show_output(struct report_entry *entry, const struct job_result *result)
{
    if (result->output && *result->output)
        report_code(entry, "output", "The end of its output", slice_of(result->output));
}
