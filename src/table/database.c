#include "table/database.h"

#include "base/units.h"
#include "db/location.h"
#include "db/postgres.h"
#include "db/sqlite.h"

#include <stdlib.h>

bool database_is_postgres(const char *location)
{
    enum location_kind kind;
    struct error ignored;
    return location_classify(location, &kind, &ignored) && kind == LOCATION_POSTGRES;
}

bool database_check_location(const char *location, struct error *error)
{
    enum location_kind kind;
    if (location_classify(location, &kind, error) && kind != LOCATION_REDIS)
        return true;
    /* What is said of a line break holds here too, but the other advice is for stores. */
    return !strpbrk(location, "\r\n") &&
           error_set(error,
                     "%s is not a database with tables that idem knows; give the path of a SQLite "
                     "file, or a URL that starts with postgres://",
                     location_name(location).text);
}

static bool open_sqlite(struct database *database, const char *path, enum database_access access,
                        struct error *error)
{
    static const int flags[] = {
        [DATABASE_READ] = SQLITE_OPEN_READONLY,
        [DATABASE_WRITE] = SQLITE_OPEN_READWRITE,
        [DATABASE_CREATE] = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
    };
    database->sqlite = sqlite_open(path, flags[access], MINUTE, error);
    return database->sqlite || error_prefix(error, "cannot open %s", database->label);
}

static bool open_postgres(struct database *database, const char *url, struct error *error)
{
    database->postgres = postgres_connect(url, error);
    return database->postgres &&
           database_execute(database,
                            "SET datestyle = ISO; SET extra_float_digits = 3;"
                            "SET bytea_output = hex; SET standard_conforming_strings = on",
                            error);
}

struct database *database_open(const char *location, enum database_access access,
                               struct error *error)
{
    if (!database_check_location(location, error))
        return NULL;
    struct database *database = must(calloc(1, sizeof *database));
    database->label = must(strdup(location_name(location).text));
    if (database_is_postgres(location) ? open_postgres(database, location, error)
                                       : open_sqlite(database, location, access, error))
        return database;
    database_close(database);
    return NULL;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    sqlite3_close_v2(database->sqlite);
    /* Any call would load libpq. */
    if (database->postgres)
        PQfinish(database->postgres);
    free(database->label);
    free(database);
}

bool database_execute(struct database *database, const char *sql, struct error *error)
{
    return database->sqlite ? sqlite_exec(database->sqlite, sql, error)
                            : postgres_script(database->postgres, sql, error);
}

bool database_fail(struct database *database, struct error *error)
{
    if (database->sqlite)
        return sqlite_fail(database->sqlite, error);
    postgres_check(database->postgres, NULL, error);
    return false;
}

void sql_identifier(struct buffer *out, struct slice name)
{
    postgres_quote_name(out, name);
}

void sql_literal(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, '\'');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            buffer_append_byte(out, '\'');
        buffer_append_byte(out, text.data[i]);
    }
    buffer_append_byte(out, '\'');
}

char *sql_quoted(struct arena *arena, const char *name)
{
    struct buffer quoted = {0};
    sql_identifier(&quoted, slice_of(name));
    return (char *)arena_take(arena, &quoted).data;
}
