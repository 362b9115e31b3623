#include "pipeline/spelling.h"

#include "base/log.h"

#include <unistd.h>

struct speller {
    const struct pipeline_settings *settings;
    struct arena *arena;
    struct database *database; /* NULL if there is none */
    struct catalog catalog;
};

/* Close the database even after a failure. */
static bool begin(struct speller *speller, const struct trial *trial, struct error *error)
{
    *speller = (struct speller){trial->settings, trial->arena};
    if (!trial->location)
        return true;
    if (!snapshot_connect(trial->location, &speller->database, error))
        return false;
    if (!speller->database)
        return error_set(error, "there is no database at %s; check --db", trial->settings->db);
    return catalog_list(speller->database, trial->arena, &speller->catalog, error);
}

static bool find(const struct speller *speller, const char *option, const char *value,
                 struct named_columns named, struct error *error)
{
    struct found_columns found;
    return named_columns_find(named, speller->database, &speller->catalog, &found, speller->arena,
                              error) ||
           error_prefix(error, "%s %s", option, value);
}

static bool find_names(const struct speller *speller, const struct rules *rules,
                       const struct trial *trial, struct error *error)
{
    const struct pipeline_settings *settings = speller->settings;
    bool ok = true;
    for (size_t i = 0; ok && i < settings->tables.count; i++)
        ok = find(speller, "--table", settings->tables.items[i],
                  (struct named_columns){settings->tables.items[i]}, error);
    for (size_t i = 0; ok && i < settings->keys.count; i++)
        ok = find(speller, "--key", settings->keys.items[i], trial->keys[i], error);
    for (size_t i = 0; ok && i < settings->references.count; i++) {
        const char *value = settings->references.items[i];
        ok = find(speller, "--references", value, rules->references[i].child, error) &&
             find(speller, "--references", value, rules->references[i].parent, error);
    }
    return ok;
}

void spelling_warn(const struct rules *rules, const struct trial *trial)
{
    const char *db = trial->settings->db;
    struct speller speller;
    struct error error;
    if (begin(&speller, trial, &error) && !find_names(&speller, rules, trial, &error) &&
        slice_ends_with(slice_of(error.message), "?"))
        log_say("%s Unless the command creates it, the check will stop after run 1", error.message);
    database_close(speller.database);
    if (db && !database_is_postgres(db) && access(db, F_OK) != 0)
        log_say("there is no database at %s, so the command starts without one", db);
}

/* Statements such as SHOW cannot be explained, and wait for their turn. */
static bool compile_assertions(const struct speller *speller, const struct rules *rules,
                               struct error *error)
{
    for (size_t i = 0; i < rules->assertion_count; i++) {
        struct slice sql = slice_of(rules->assertions[i].sql);
        if (!slice_starts_with_fold(sql, "SELECT") && !slice_starts_with_fold(sql, "WITH"))
            continue;
        struct query *query = query_start(
            speller->database, arena_format(speller->arena, "EXPLAIN %s", sql.data), NULL, error);
        if (!query || !query_finish(query, error))
            return error_prefix(error, "%s", rules->assertions[i].title);
    }
    return true;
}

static bool watches(const struct snapshot *state, const char *table)
{
    for (size_t i = 0; i < state->count; i++)
        if (!state->contents[i].is_file && name_means(table, &state->contents[i].relation))
            return true;
    return false;
}

static bool ignores_something(const struct speller *speller, const struct snapshot *state,
                              const char *pattern)
{
    for (size_t i = 0; i < speller->catalog.count; i++)
        if (name_means(pattern, &speller->catalog.relations[i]))
            return true;
    for (size_t i = 0; i < state->count; i++) {
        const struct relation *relation = &state->contents[i].relation;
        for (size_t j = 0; j < relation->column_count; j++)
            if (name_ignores(pattern, relation, relation->columns[j].name))
                return true;
    }
    return false;
}

bool spelling_check(const struct rules *rules, const struct trial *trial,
                    const struct snapshot *state, struct error *error)
{
    const struct pipeline_settings *settings = trial->settings;
    struct speller speller;
    bool ok = begin(&speller, trial, error) && find_names(&speller, rules, trial, error) &&
              (!settings->command || compile_assertions(&speller, rules, error));
    database_close(speller.database);
    for (size_t i = 0; ok && i < settings->tables.count; i++)
        ok = watches(state, settings->tables.items[i]) ||
             error_set(error,
                       "--table %s is not watched; write it without quotes, and do not --ignore it",
                       settings->tables.items[i]);
    for (size_t i = 0; ok && i < settings->files.count; i++)
        ok =
            access(settings->files.items[i], F_OK) == 0 ||
            error_set(error, "--file %s: there is no such file or folder; name what the job writes",
                      settings->files.items[i]);
    for (size_t i = 0; ok && i < settings->ignored.count; i++)
        if (!ignores_something(&speller, state, settings->ignored.items[i]))
            log_say("--ignore %s matches nothing that is watched; write TABLE.COLUMN, '*.COLUMN'"
                    " or TABLE",
                    settings->ignored.items[i]);
    return ok;
}

static bool find_input(const struct speller *speller, const char *name, struct relation *input,
                       struct error *error)
{
    struct found_columns found;
    if (!named_columns_find((struct named_columns){name}, speller->database, &speller->catalog,
                            &found, speller->arena, error))
        return false;
    *input = *found.table;
    if (input->is_view)
        return error_set(error, "this is a view; name the tables that it reads");
    return catalog_describe(speller->database, input, speller->arena, error);
}

bool spelling_find_inputs(struct trial *trial, struct error *error)
{
    const struct option_list *names = &trial->settings->inputs;
    if (!names->count)
        return true;
    trial->inputs = arena_array(trial->arena, names->count, sizeof *trial->inputs);
    struct speller speller;
    bool ok = begin(&speller, trial, error);
    for (size_t i = 0; ok && i < names->count; i++)
        ok = find_input(&speller, names->items[i], &trial->inputs[i], error) ||
             error_prefix(error, "--input %s", names->items[i]);
    database_close(speller.database);
    return ok;
}
