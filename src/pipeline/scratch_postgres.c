#include "pipeline/scratch.h"

#include "base/clock.h"
#include "base/random.h"
#include "db/location.h"
#include "db/postgres.h"
#include "pipeline/interrupt.h"
#include "pipeline/job.h"

#define OTHER_SESSIONS                                                                             \
    " FROM pg_stat_activity WHERE datname = $1 AND pid <> pg_backend_pid()"                        \
    " AND coalesce(backend_type, '') NOT LIKE 'autovacuum%'"

static bool ask(struct scratch *scratch, const char *sql, const char *name, int64_t *answer,
                struct error *error)
{
    return database_integer(scratch->server, sql, (const char *[]){name, NULL}, answer, error);
}

/* The variables by which libpq reaches database `name` as idem reached the original. */
static struct name_list variables_for(const struct scratch *scratch, const char *name)
{
    struct arena *arena = scratch->arena;
    PGconn *connection = scratch->server->postgres;
    const char *const fixed[][2] = {
        {"PGHOST", PQhost(connection)}, {"PGPORT", PQport(connection)},
        {"PGUSER", PQuser(connection)}, {"PGPASSWORD", PQpass(connection)},
        {"PGDATABASE", name},
    };
    struct name_list variables = {0};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        name_list_add(&variables, arena_format(arena, "%s=%s", fixed[i][0], fixed[i][1]), arena);
    PQconninfoOption *options = must(PQconninfo(connection));
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->envvar && option->val && *option->val &&
            (strncmp(option->envvar, "PGSSL", 5) == 0 || strcmp(option->envvar, "PGOPTIONS") == 0))
            name_list_add(&variables, arena_format(arena, "%s=%s", option->envvar, option->val),
                          arena);
    PQconninfoFree(options);
    /* A service's database would win over PGDATABASE. */
    name_list_add(&variables, "PGSERVICE", arena);
    return variables;
}

static const char *url_for(const struct scratch *scratch, const char *name)
{
    struct location_url parts = {0};
    location_split(scratch->original, &parts);
    const char *end = scratch->original + strlen(scratch->original);
    if (parts.path.size)
        end = parts.path.data;
    else if (parts.query.size)
        end = parts.query.data - 1;
    const char *url = arena_format(scratch->arena, "%.*s/%s", (int)(end - scratch->original),
                                   scratch->original, name);
    for (char separator = '?'; parts.query.size;) {
        struct slice parameter = slice_cut(&parts.query, '&');
        if (slice_starts_with(parameter, "dbname="))
            continue;
        url = arena_format(scratch->arena, "%s%c%.*s", url, separator, SLICE_ARGS(parameter));
        separator = '&';
    }
    return url;
}

static bool create(struct scratch *scratch, const char *name, const char *from, struct error *error)
{
    const char *sql = arena_format(scratch->arena, "CREATE DATABASE %s TEMPLATE %s", name,
                                   sql_quoted(scratch->arena, from));
    return database_execute(scratch->server, sql, error);
}

static bool drop(struct scratch *scratch, const char *name, struct error *error)
{
    const char *sql = arena_format(scratch->arena, "DROP DATABASE IF EXISTS %s WITH (FORCE)", name);
    return database_execute(scratch->server, sql, error) ||
           error_prefix(error, "cannot drop the scratch database %s", name);
}

static bool dump_and_restore(struct scratch *scratch, struct error *error)
{
    struct arena *arena = scratch->arena;
    struct name_list variables = variables_for(scratch, PQdb(scratch->server->postgres));
    name_list_add(&variables, NULL, arena);
    const char *file = arena_format(arena, "%s/dump", scratch->folder);
    const char *dump[] = {"pg_dump", "-w", "-Fc", "-Z1", "--no-subscriptions", "-f", file, NULL};
    const char *restore[] = {"pg_restore", "-w", "-1", "-O", "-d", scratch->pristine, file, NULL};
    const char *sql;
    return database_text(scratch->server,
                         "SELECT format('CREATE DATABASE %I TEMPLATE template0 ENCODING %s"
                         " LC_COLLATE %L LC_CTYPE %L', $1::text, encoding, datcollate, datctype)"
                         " FROM pg_database WHERE datname = current_database()",
                         (const char *[]){scratch->pristine, NULL}, arena, &sql, error) &&
           database_execute(scratch->server, sql, error) &&
           job_run_tool(dump, variables.items, error) &&
           job_run_tool(restore, variables.items, error);
}

static bool begin(struct scratch *scratch, struct error *error)
{
    scratch->server = database_open(scratch->original, DATABASE_WRITE, error);
    if (!scratch->server)
        return false;
    unsigned long long tag = random_seed();
    scratch->pristine = arena_format(scratch->arena, "idem_pristine_%016llx", tag);
    scratch->working = arena_format(scratch->arena, "idem_scratch_%016llx", tag);
    scratch->location = url_for(scratch, scratch->working);
    scratch->environment = variables_for(scratch, scratch->working);

    /* A template is the quick way, but only its owner may use it, and only while it is idle. */
    const char *name = PQdb(scratch->server->postgres);
    int64_t others;
    return ask(scratch, "SELECT count(*)" OTHER_SESSIONS, name, &others, error) &&
           ((!others && create(scratch, scratch->pristine, name, error)) ||
            dump_and_restore(scratch, error));
}

/* Neither way of copying brings along what ALTER DATABASE has set, such as the search path. */
static bool copy_settings(struct scratch *scratch, struct error *error)
{
    const char *sql;
    return database_text(scratch->server,
                         "SELECT string_agg(format('ALTER DATABASE %I SET %s FROM CURRENT',"
                         " $1::text, split_part(setting, '=', 1)), ';')"
                         " FROM pg_db_role_setting, pg_database d, unnest(setconfig) setting"
                         " WHERE d.oid = setdatabase AND datname = current_database()"
                         " AND setrole IN (0, to_regrole(quote_ident(session_user)))",
                         (const char *[]){scratch->working, NULL}, scratch->arena, &sql, error) &&
           (!sql || database_execute(scratch->server, sql, error));
}

/* Everything that idem deletes, it deletes through this URL. */
static bool check_location(struct scratch *scratch, struct error *error)
{
    struct database *copy = database_open(scratch->location, DATABASE_WRITE, error);
    const char *name;
    bool ok =
        copy &&
        database_text(copy, "SELECT current_database()", NULL, scratch->arena, &name, error) &&
        (strcmp(name, scratch->working) == 0 ||
         error_set(error,
                   "the scratch copy's URL leads to database %s; connect to the"
                   " server itself, not through a pooler",
                   name));
    database_close(copy);
    return ok;
}

static bool reset(struct scratch *scratch, struct error *error)
{
    return drop(scratch, scratch->working, error) &&
           create(scratch, scratch->working, scratch->pristine, error) &&
           copy_settings(scratch, error) && check_location(scratch, error);
}

/* Asks until the answer, a count of sessions, is zero. Some are not the command's, such as a
 * monitor's, so it gives up after a while. */
static bool await_none(struct scratch *scratch, const char *sql, struct error *error)
{
    int64_t deadline = clock_steady() + 30 * SECOND;
    for (int64_t count; ask(scratch, sql, scratch->working, &count, error); clock_sleep(2)) {
        if (!count || clock_steady() > deadline)
            return true;
        if (!interrupt_check(error))
            break;
    }
    return false;
}

bool scratch_end_sessions(struct scratch *scratch, struct error *error)
{
    return !scratch->server || await_none(scratch,
                                          "SELECT count(pg_terminate_backend(pid))" OTHER_SESSIONS
                                          " AND application_name <> '" SCRATCH_KEEPER "'",
                                          error);
}

/* Before version 15, the server answers from statistics that may be half a second old. */
static bool ask_sessions_so_far(struct scratch *scratch, const char *name, int64_t *count,
                                struct error *error)
{
    enum { LONGEST_LAG = 550 };
    if (PQserverVersion(scratch->server->postgres) < 150000)
        clock_sleep(LONGEST_LAG);
    return ask(scratch, "SELECT sessions FROM pg_stat_database WHERE datname = $1", name, count,
               error);
}

/* A session is counted by the time that it has gone. */
static bool count_sessions(struct scratch *scratch, int64_t *count, struct error *error)
{
    return await_none(scratch, "SELECT count(*)" OTHER_SESSIONS, error) &&
           ask_sessions_so_far(scratch, scratch->working, count, error);
}

static bool mark(struct scratch *scratch, struct error *error)
{
    return count_sessions(scratch, &scratch->sessions, error);
}

static bool was_used(struct scratch *scratch, bool *used, struct error *error)
{
    int64_t sessions = 0;
    bool ok = count_sessions(scratch, &sessions, error);
    *used = sessions > scratch->sessions;
    return ok;
}

/* A session's writes are counted by the time that it has gone. One that stays is not the
 * command's, which has ended. */
static bool await_visitors(struct scratch *scratch, const struct traces *earlier,
                           struct error *error)
{
    const char *parameters[] = {PQdb(scratch->server->postgres), earlier->sessions, NULL};
    int64_t deadline = clock_steady() + 5 * SECOND;
    int64_t count;
    while (database_integer(scratch->server,
                            "SELECT count(*)" OTHER_SESSIONS " AND pid <> ALL ($2::int[])",
                            parameters, &count, error)) {
        if (!count || clock_steady() > deadline)
            return true;
        clock_sleep(10);
    }
    return false;
}

static bool trace(struct scratch *scratch, const struct traces *earlier, struct traces *traces,
                  struct error *error)
{
    struct arena *arena = scratch->arena;
    const char *name = PQdb(scratch->server->postgres);
    *traces = (struct traces){0};
    if ((earlier && !await_visitors(scratch, earlier, error)) ||
        !database_text(scratch->server, "SELECT coalesce(array_agg(pid), '{}')" OTHER_SESSIONS,
                       (const char *[]){name, NULL}, arena, &traces->sessions, error) ||
        !ask_sessions_so_far(scratch, name, &traces->visits, error))
        return false;
    traces->had_no_visitor = earlier && earlier->visits == traces->visits;
    /* A table's row in pg_class is written anew by TRUNCATE and by most of ALTER TABLE. */
    struct query *query = query_start(
        scratch->server,
        "SELECT oid::regclass::text COLLATE \"C\", concat_ws(' ', xmin,"
        " pg_stat_get_tuples_inserted(oid), pg_stat_get_tuples_updated(oid),"
        " pg_stat_get_tuples_deleted(oid)) FROM pg_class WHERE relkind IN ('r', 'p', 'm', 'v')"
        " AND relpersistence <> 't' AND relnamespace <> 'pg_catalog'::regnamespace ORDER BY 1",
        NULL, error);
    if (!query)
        return false;
    for (const struct cell *row; (row = query_next(query));)
        *ARENA_PUSH(arena, traces->items, traces->count) =
            (struct trace){cell_text(&row[0], arena), cell_text(&row[1], arena)};
    return query_finish(query, error);
}

static bool end(struct scratch *scratch, struct error *error)
{
    if (!scratch->server)
        return true;
    if (!postgres_script(scratch->server->postgres, "SELECT 1", error))
        PQreset(scratch->server->postgres);
    bool ok = drop(scratch, scratch->working, error);
    ok &= drop(scratch, scratch->pristine, error);
    database_close(scratch->server);
    return ok;
}

const struct scratch_kind scratch_postgres = {begin, reset, mark, was_used, trace, end};
