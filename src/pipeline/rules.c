#include "pipeline/rules.h"

#include "pipeline/excerpt.h"
#include "pipeline/findings.h"
#include "pipeline/interrupt.h"

struct checker {
    struct trial *trial;
    struct arena *arena;
    struct database *database;
    struct catalog catalog;
};

/* A query whose every row is a fault. */
struct rule {
    const char *check;
    const char *title;
    const char *sql;
    const char *verdict;
    const char *noun;  /* what a row of the answer is */
    const char *fault; /* and what is wrong with it */
};

static void show_row(const struct checker *checker, struct report_entry *entry,
                     struct report_block **block, const struct query *query, const struct cell *row)
{
    size_t width = query_width(query);
    const char **cells = arena_array(checker->arena, width, sizeof *cells);
    if (!*block) {
        for (size_t i = 0; i < width; i++)
            cells[i] = query_column_name(query, i);
        *block = report_table(entry, "examples", "For example", cells, width);
    }
    for (size_t i = 0; i < width; i++)
        cells[i] = cell_excerpt(row[i], checker->arena);
    report_row(*block, cells);
}

static void judge(const struct checker *checker, struct report_entry *entry, struct rule rule,
                  int64_t count)
{
    report_field(entry, "check", rule.check);
    report_number(entry, "count", count);
    if (count)
        report_judge(entry, REPORT_FAIL, rule.verdict, "%s %s",
                     findings_count(count, rule.noun, checker->arena), rule.fault);
    else
        report_judge(entry, REPORT_PASS, "ok", "no %ss %s", rule.noun, rule.fault);
}

static bool apply(const struct checker *checker, struct rule rule, struct error *error)
{
    struct query *query = query_start(checker->database, rule.sql, NULL, error);
    if (!query)
        return error_prefix(error, "%s", rule.title);
    struct report_entry *entry = report_add(checker->trial->report, rule.title);
    struct report_block *block = NULL;
    bool is_query = query_width(query) > 0;
    int64_t count = 0;
    for (const struct cell *row; is_query && interrupt_check(error) && (row = query_next(query));)
        if (count++ < EXAMPLES)
            show_row(checker, entry, &block, query, row);
    if (!query_finish(query, error) || !interrupt_check(error))
        return error_prefix(error, "%s", rule.title);
    if (!is_query)
        return error_set(error, "%s: this is not a query; write a SELECT whose rows are faults",
                         rule.title);
    judge(checker, entry, rule, count);
    return true;
}

static bool resolve(struct checker *checker, struct named_columns named,
                    struct found_columns *target, struct error *error)
{
    return named_columns_find(named, checker->database, &checker->catalog, target, checker->arena,
                              error);
}

static const char *title_of(const struct checker *checker, struct found_columns target)
{
    return arena_format(checker->arena, "%s (%s)", target.table->label,
                        name_list_text(target.columns, checker->arena));
}

/* Each quoted column between `before` and `after`, with `between` between them. */
static const char *each_column(const struct checker *checker, struct name_list columns,
                               const char *before, const char *after, const char *between)
{
    const char *sql = "";
    for (size_t i = 0; i < columns.count; i++)
        sql = arena_format(checker->arena, "%s%s%s%s%s", sql, i ? between : "", before,
                           sql_quoted(checker->arena, columns.items[i]), after);
    return sql;
}

static bool counted_no_nulls(const struct content *content, struct name_list columns)
{
    for (size_t i = 0; content && i < columns.count; i++) {
        size_t place = name_list_find(content->columns, columns.items[i]);
        if (place == content->columns.count || content->profiles[place].nulls)
            return false;
    }
    return content != NULL;
}

/* `content` is the table in the snapshot, which can spare a scan; or NULL. */
static bool check_nulls(const struct checker *checker, struct found_columns key,
                        const struct content *content, struct error *error)
{
    struct rule rule = {
        .check = "null_keys", .verdict = "nulls", .noun = "row", .fault = "with NULL in the key"};
    rule.title = arena_format(checker->arena, "key %s", title_of(checker, key));
    if (counted_no_nulls(content, key.columns)) {
        judge(checker, report_add(checker->trial->report, rule.title), rule, 0);
        return true;
    }
    rule.sql = arena_format(checker->arena, "SELECT * FROM %s WHERE %s", key.table->sql,
                            each_column(checker, key.columns, "", " IS NULL", " OR "));
    return apply(checker, rule, error);
}

static bool check_duplicates(const struct checker *checker, struct found_columns key,
                             struct error *error)
{
    const char *columns = each_column(checker, key.columns, "", "", ", ");
    struct rule rule = {.check = "duplicate_keys",
                        .verdict = "duplicates",
                        .noun = "key",
                        .fault = "in more than one row"};
    rule.title = arena_format(checker->arena, "unique %s", title_of(checker, key));
    rule.sql =
        arena_format(checker->arena,
                     "SELECT %s, count(*) AS \"(rows)\" FROM %s WHERE %s GROUP BY %s"
                     " HAVING count(*) > 1 ORDER BY count(*) DESC",
                     columns, key.table->sql,
                     each_column(checker, key.columns, "", " IS NOT NULL", " AND "), columns);
    return apply(checker, rule, error);
}

static bool check_reference(struct checker *checker, struct reference reference,
                            struct error *error)
{
    struct arena *arena = checker->arena;
    struct found_columns child;
    struct found_columns parent;
    if (!resolve(checker, reference.child, &child, error) ||
        !resolve(checker, reference.parent, &parent, error))
        return error_prefix(error, "a reference from %s", reference.child.table);
    CHECK(child.columns.count == parent.columns.count);
    const char *join = "";
    for (size_t i = 0; i < child.columns.count; i++)
        join = arena_format(arena, "%s%sp.%s = c.%s", join, i ? " AND " : "",
                            sql_quoted(arena, parent.columns.items[i]),
                            sql_quoted(arena, child.columns.items[i]));
    struct rule rule = {.check = "orphans", .verdict = "orphans", .noun = "row"};
    rule.title = arena_format(arena, "reference %s", title_of(checker, child));
    rule.fault = arena_format(arena, "without a match in %s", title_of(checker, parent));
    rule.sql = arena_format(arena, "SELECT c.* FROM %s c LEFT JOIN %s p ON %s WHERE %s AND %s",
                            child.table->sql, parent.table->sql, join,
                            each_column(checker, child.columns, "c.", " IS NOT NULL", " AND "),
                            each_column(checker, parent.columns, "p.", " IS NULL", " AND "));
    return apply(checker, rule, error);
}

/* The database itself keeps a declared key unique, but lets NULL into some, and may not have been
 * enforcing references. */
static bool check_declared(struct checker *checker, const struct rules *rules,
                           const struct content *content, struct error *error)
{
    const struct relation *table = &content->relation;
    const struct pipeline_settings *settings = checker->trial->settings;
    bool has_own_key = false;
    bool has_own_references = false;
    for (size_t i = 0; i < settings->keys.count; i++)
        has_own_key |= name_means(checker->trial->keys[i].table, table);
    for (size_t i = 0; i < settings->references.count; i++)
        has_own_references |= name_means(rules->references[i].child.table, table);
    struct found_columns key = {table, trial_key(checker->trial, table)};
    if (!has_own_key && key.columns.count && !check_nulls(checker, key, content, error))
        return false;
    for (size_t i = 0; !has_own_references && i < table->foreign_key_count; i++) {
        const struct foreign_key *foreign = &table->foreign_keys[i];
        struct reference reference = {{table->sql, foreign->columns},
                                      {foreign->parent, foreign->parent_columns}};
        struct found_columns parent;
        if (resolve(checker, reference.parent, &parent, error)) {
            if (!check_reference(checker, reference, error))
                return false;
            continue;
        }
        struct report_entry *entry = report_add(
            checker->trial->report,
            arena_format(checker->arena, "reference %s",
                         title_of(checker, (struct found_columns){table, foreign->columns})));
        report_field(entry, "check", "orphans");
        report_judge(entry, REPORT_UNTESTED, "untested", "%s", error->message);
    }
    return true;
}

static bool check_all(struct checker *checker, const struct rules *rules,
                      const struct snapshot *watched, struct error *error)
{
    const struct pipeline_settings *settings = checker->trial->settings;
    for (size_t i = 0; i < settings->keys.count; i++) {
        struct found_columns key;
        if (!resolve(checker, checker->trial->keys[i], &key, error))
            return error_prefix(error, "--key %s", settings->keys.items[i]);
        if (!check_duplicates(checker, key, error) || !check_nulls(checker, key, NULL, error))
            return false;
    }
    for (size_t i = 0; i < settings->references.count; i++)
        if (!check_reference(checker, rules->references[i], error))
            return false;
    for (size_t i = 0; i < watched->count; i++)
        if (!watched->contents[i].is_file &&
            !check_declared(checker, rules, &watched->contents[i], error))
            return false;
    for (size_t i = 0; i < rules->assertion_count; i++) {
        const struct assertion *assertion = &rules->assertions[i];
        struct rule rule = {"assert", assertion->title, assertion->sql, "violated",
                            "row",    "returned"};
        if (!apply(checker, rule, error))
            return false;
    }
    return true;
}

bool rules_check(const struct rules *rules, struct trial *trial, const struct snapshot *watched,
                 struct error *error)
{
    struct checker checker = {.trial = trial, .arena = trial->arena};
    if (!trial->location)
        return true;
    if (!snapshot_connect(trial->location, &checker.database, error))
        return false;
    if (!checker.database)
        return error_set(error, "there is no database at %s", trial->settings->db);
    bool ok = catalog_list(checker.database, trial->arena, &checker.catalog, error) &&
              check_all(&checker, rules, watched, error);
    database_close(checker.database);
    return ok;
}
