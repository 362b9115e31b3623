#include "load/state.h"

#define FORMAT "1"

static const char *beside(const struct destination *destination, const char *name)
{
    const char *schema = destination->table.schema;
    if (!schema)
        return name;
    return arena_format(destination->arena, "%s.%s", sql_quoted(destination->arena, schema), name);
}

static const char *literal(const struct destination *destination, const char *text)
{
    struct buffer out = {0};
    sql_literal(&out, slice_of(text));
    return arena_take(destination->arena, &out).data;
}

static bool read_value(struct state *state, const char *target, const char *name,
                       const char **value, struct error *error)
{
    struct destination *destination = state->destination;
    const char *sql =
        arena_format(destination->arena, "SELECT value FROM %s WHERE target = $1 AND name = $2",
                     state->marks_table);
    return database_text(destination->database, sql, (const char *[]){target, name, NULL},
                         destination->arena, value, error);
}

static bool look(struct state *state, struct error *error)
{
    struct destination *destination = state->destination;
    const char *sql = destination->on_postgres
                          ? "SELECT count(*) FROM pg_class WHERE relname = '" STATE_MARKS "' "
                            "AND oid = to_regclass($1)"
                          : "SELECT count(*) FROM sqlite_master WHERE name = $1";
    int64_t found = 0;
    const char *format = NULL;
    if (!database_integer(destination->database, sql, (const char *[]){state->marks_table, NULL},
                          &found, error))
        return false;
    state->exists = found;
    if (found && !read_value(state, "", "format", &format, error))
        return error_prefix(error, "cannot read %s", state->marks_table);
    return !found || slice_is(slice_of(format), FORMAT) ||
           error_set(error,
                     "%s has format %s, and this idem knows only " FORMAT "; use a newer idem",
                     state->marks_table, format ? format : "unknown");
}

bool state_open(struct state *state, struct destination *destination, struct error *error)
{
    const struct load_settings *settings = destination->settings;
    *state = (struct state){destination, beside(destination, STATE_MARKS),
                            beside(destination, STATE_DELETIONS)};
    if (destination->exists && !settings->cursor && !settings->order_by)
        return true;
    if (!look(state, error))
        return false;
    if (destination->exists || !state->exists)
        return true;
    const char *target = literal(destination, destination->table.name);
    return destination_execute(destination, error,
                               "DELETE FROM %s WHERE target = %s; DELETE FROM %s WHERE target = %s",
                               state->marks_table, target, state->deletions_table, target);
}

static bool create(struct state *state, struct error *error)
{
    struct destination *destination = state->destination;
    /* Loads into other tables may be making them just now. */
    if (!state->exists && destination->on_postgres &&
        !(destination_execute(destination, error,
                              "SELECT pg_advisory_xact_lock(hashtext('idem load state'), 0)") &&
          look(state, error)))
        return false;
    if (state->exists)
        return true;
    const char *bytes = destination->on_postgres ? "bytea" : "BLOB";
    state->exists = destination_execute(
        destination, error,
        "CREATE TABLE %s (target text NOT NULL, name text NOT NULL, value text NOT NULL,"
        " PRIMARY KEY (target, name));"
        "INSERT INTO %s VALUES ('', 'format', '" FORMAT "');"
        "CREATE TABLE %s (target text NOT NULL, key_columns text NOT NULL, row_key %s NOT NULL,"
        " version %s NOT NULL, PRIMARY KEY (target, key_columns, row_key))%s",
        state->marks_table, state->marks_table, state->deletions_table, bytes, bytes,
        destination->on_postgres ? "" : " WITHOUT ROWID");
    return state->exists;
}

bool state_read_mark(struct state *state, const char *name, const char **mark, struct error *error)
{
    *mark = NULL;
    return !state->exists || read_value(state, state->destination->table.name, name, mark, error);
}

bool state_write_mark(struct state *state, const char *name, const char *mark, struct error *error)
{
    struct destination *destination = state->destination;
    const char *sql = arena_format(destination->arena,
                                   "INSERT INTO %s VALUES ($1, $2, $3) ON CONFLICT (target, name) "
                                   "DO UPDATE SET value = excluded.value",
                                   state->marks_table);
    int64_t unused;
    return create(state, error) &&
           database_integer(destination->database, sql,
                            (const char *[]){destination->table.name, name, mark, NULL}, &unused,
                            error);
}

bool state_deletions(struct state *state, const struct plan *plan, struct deletions *deletions,
                     struct error *error)
{
    struct destination *destination = state->destination;
    struct arena *arena = destination->arena;
    *deletions = (struct deletions){0};
    if (plan->order.count == 0 || load_replaces(plan->settings))
        return true;
    const char *target = literal(destination, destination->table.name);
    const char *key = literal(destination, plan_names(plan, plan->key, ""));
    const char *scope = arena_format(arena, "target = %s AND key_columns = %s", target, key);
    int64_t needed = plan->delete_source != NO_COLUMN;
    if (needed ? !create(state, error)
               : state->exists && !destination_ask(destination, &needed, error,
                                                   "SELECT 1 FROM %s WHERE %s LIMIT 1",
                                                   state->deletions_table, scope))
        return false;
    if (needed)
        *deletions = (struct deletions){
            .table = state->deletions_table,
            .scope = scope,
            .insert = arena_format(arena, "INSERT INTO %s AS kept SELECT %s, %s,",
                                   state->deletions_table, target, key),
            .on_conflict = "ON CONFLICT (target, key_columns, row_key) DO UPDATE SET version = "
                           "excluded.version WHERE excluded.version > kept.version",
        };
    return true;
}
