#include "pipeline/snapshot.h"

#include "pipeline/intake.h"
#include "pipeline/lines.h"
#include "pipeline/names.h"
#include "pipeline/path.h"

#include <errno.h>
#include <unistd.h>

struct taker {
    struct snapshot *snapshot;
    const struct pipeline_settings *settings;
    enum snapshot_depth depth;
    const struct snapshot *like;
};

bool snapshot_connect(const char *location, struct database **database, struct error *error)
{
    *database = NULL;
    bool is_file = !database_is_postgres(location);
    if (is_file && access(location, F_OK) != 0 && errno == ENOENT)
        return true;
    /* A read-only connection would leave a new write-ahead log behind, and could not undo a dead
     * writer's journal. One that may write would fold an existing log into the file. */
    bool has_log = is_file && path_has_sibling(location, "-wal");
    *database = database_open(location, has_log ? DATABASE_READ : DATABASE_WRITE, error);
    if (!*database)
        return false;
    if (database_execute(*database,
                         is_file ? "PRAGMA query_only = 1; BEGIN; PRAGMA schema_version"
                                 : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                         error))
        return true;
    error_write_prefix(error, "cannot read %s", (*database)->label);
    database_close(*database);
    *database = NULL;
    return false;
}

static bool is_ignored(const struct taker *taker, const struct relation *relation,
                       const char *column)
{
    const struct option_list *ignored = &taker->settings->ignored;
    for (size_t i = 0; i < ignored->count; i++)
        if (name_ignores(ignored->items[i], relation, column))
            return true;
    return false;
}

static struct content *begin_content(struct taker *taker, const struct relation *relation,
                                     bool is_file)
{
    struct snapshot *snapshot = taker->snapshot;
    struct arena *arena = &snapshot->arena;
    struct content *content = ARENA_PUSH(arena, snapshot->contents, snapshot->count);
    content->relation = *relation;
    content->is_file = is_file;
    content->position = snapshot->count - 1;
    for (size_t i = 0; i < relation->column_count; i++)
        if (!is_ignored(taker, relation, relation->columns[i].name))
            name_list_add(&content->columns, relation->columns[i].name, arena);
    content->profiles = arena_array(arena, content->columns.count + 1, sizeof(struct profile));
    content->rows = rows_begin(taker->depth == SNAPSHOT_ROWS ? &snapshot->spool : NULL);
    const struct content *earlier = taker->like ? snapshot_find(taker->like, content) : NULL;
    content->rows.twin = earlier ? &earlier->rows : NULL;
    return content;
}

static bool read_rows(struct database *database, struct content *content, struct error *error)
{
    struct intake intake;
    intake_begin(&intake, content);
    bool ok = intake_scan(&intake, database, error);
    return intake_finish(&intake, error) && ok;
}

static bool is_watched(const struct pipeline_settings *settings, const struct relation *relation)
{
    bool stores_rows = !relation->is_view || relation->is_materialized;
    return !names_include(&settings->ignored, relation) &&
           (settings->tables.count ? names_include(&settings->tables, relation) : stores_rows);
}

static bool take_tables(struct taker *taker, struct database *database, struct layouts *layouts,
                        struct error *error)
{
    struct catalog catalog;
    if (!catalog_list(database, layouts->arena, &catalog, error))
        return false;
    struct layout *tables = arena_array(&taker->snapshot->arena, catalog.count + 1, sizeof *tables);
    size_t count = 0;
    for (size_t i = 0; i < catalog.count; i++) {
        const struct relation *relation = &catalog.relations[i];
        if (is_watched(taker->settings, relation) ||
            (taker->depth == SNAPSHOT_SURVEY && !relation->is_view))
            tables[count++].relation = *relation;
    }
    if (!layouts_read(layouts, database, tables, count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct content *content = begin_content(taker, &tables[i].relation, false);
        content->is_watched = is_watched(taker->settings, &content->relation);
        content->schema = tables[i].schema;
        if (!read_rows(database, content, error))
            return error_prefix(error, "cannot read %s", content->relation.label);
    }
    return true;
}

static bool take_line(void *context, struct cell file, struct cell line)
{
    struct intake *intake = context;
    struct name_list columns = intake->content->columns;
    bool has_file = columns.count && strcmp(columns.items[0], "file") == 0;
    return intake_add(intake, (struct cell[]){has_file ? file : line, line});
}

static bool take_path(struct taker *taker, const char *path, struct error *error)
{
    static struct column columns[] = {{.name = "file"}, {.name = "line"}};
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return true;
    struct relation relation = {.name = path, .label = path, .sql = path, .columns = columns};
    relation.column_count = COUNT_OF(columns);
    struct content *content = begin_content(taker, &relation, true);
    content->is_watched = true;
    struct intake intake;
    intake_begin(&intake, content);
    bool ok = lines_read(path, take_line, &intake, error);
    return intake_finish(&intake, error) && ok;
}

bool snapshot_take(struct snapshot *snapshot, const struct pipeline_settings *settings,
                   const char *location, struct layouts *layouts, enum snapshot_depth depth,
                   const struct snapshot *like, struct error *error)
{
    snapshot_free(snapshot);
    struct taker taker = {.snapshot = snapshot, .settings = settings, .depth = depth, .like = like};
    struct database *database = NULL;
    bool ok = (!location || snapshot_connect(location, &database, error)) &&
              (!database || take_tables(&taker, database, layouts, error));
    database_close(database);
    for (size_t i = 0; ok && i < settings->files.count; i++)
        ok = take_path(&taker, settings->files.items[i], error);
    return ok;
}

void snapshot_free(struct snapshot *snapshot)
{
    spool_free(&snapshot->spool);
    arena_free(&snapshot->arena);
    *snapshot = (struct snapshot){0};
}

const struct content *snapshot_find(const struct snapshot *snapshot, const struct content *like)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct content *content = &snapshot->contents[(like->position + i) % snapshot->count];
        if (content->is_file == like->is_file &&
            strcmp(content->relation.sql, like->relation.sql) == 0)
            return content;
    }
    return NULL;
}

bool content_has_same_rows(const struct content *a, const struct content *b)
{
    struct rows left = a ? a->rows : (struct rows){0};
    struct rows right = b ? b->rows : (struct rows){0};
    return left.count == right.count && left.sum == right.sum;
}

static bool any_differs(const struct snapshot *a, const struct snapshot *b)
{
    for (size_t i = 0; i < a->count; i++) {
        const struct content *content = &a->contents[i];
        if (content->is_watched && !content_has_same_rows(content, snapshot_find(b, content)))
            return true;
    }
    return false;
}

bool snapshot_rows_differ(const struct snapshot *a, const struct snapshot *b)
{
    return any_differs(a, b) || any_differs(b, a);
}
