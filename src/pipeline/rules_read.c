#include "pipeline/rules.h"

#include "base/file.h"

static bool parse_reference(const char *text, struct reference *reference, struct arena *arena,
                            struct error *error)
{
    struct slice parent = slice_of(text);
    struct slice child = slice_cut(&parent, '=');
    return (named_columns_parse(child, &reference->child, arena) &&
            named_columns_parse(parent, &reference->parent, arena) &&
            reference->child.columns.count == reference->parent.columns.count) ||
           error_set(error, "--references: \"%s\" is not like orders:customer_id=customers:id",
                     text);
}

/* Drops the comments before a statement, and gives the last line comment among them. */
static struct slice skip_comments(struct slice *sql)
{
    struct slice comment = {0};
    for (*sql = slice_trim(*sql);; *sql = slice_trim(*sql)) {
        if (slice_starts_with(*sql, "--"))
            comment = slice_trim(slice_from(slice_cut(sql, '\n'), 2));
        else if (slice_starts_with(*sql, "/*"))
            *sql = slice_from(*sql, slice_search(*sql, SLICE("*/")) + 2);
        else
            return comment;
    }
}

/* The length up to the first semicolon outside of quotes and comments. */
static size_t statement_size(struct slice sql)
{
    static const char *const pairs[][2] = {
        {"'", "'"}, {"\"", "\""}, {"--", "\n"}, {"/*", "*/"}, {"$$", "$$"}};
    struct slice rest = sql;
    while (rest.size && rest.data[0] != ';') {
        size_t skip = 1;
        for (size_t i = 0; i < COUNT_OF(pairs); i++) {
            size_t opening = strlen(pairs[i][0]);
            if (slice_starts_with(rest, pairs[i][0]))
                skip = opening + slice_search(slice_from(rest, opening), slice_of(pairs[i][1])) +
                       strlen(pairs[i][1]);
        }
        rest = slice_from(rest, skip);
    }
    return sql.size - rest.size;
}

void rules_add_assertions(struct rules *rules, const char *path, struct slice text,
                          struct arena *arena)
{
    const char *counted = text.data;
    int line = 1;
    for (struct slice comment = skip_comments(&text); text.size; comment = skip_comments(&text)) {
        for (; counted < text.data; counted++)
            line += *counted == '\n';
        struct slice sql = slice_first(text, statement_size(text));
        text = slice_from(text, sql.size + 1);
        if (sql.size)
            *ARENA_PUSH(arena, rules->assertions, rules->assertion_count) = (struct assertion){
                .title = arena_format(arena, "%s:%d%s%.*s", path, line, comment.size ? " " : "",
                                      SLICE_ARGS(comment)),
                .sql = arena_text(arena, sql),
            };
    }
}

static bool read_assertions(struct rules *rules, const char *path, struct arena *arena,
                            struct error *error)
{
    struct buffer file = {0};
    size_t count = rules->assertion_count;
    bool ok = file_read(path, MIB, &file, error);
    struct slice text = buffer_slice(&file);
    if (ok && slice_find(text, '\0') < text.size)
        ok = error_set(error, "%s holds zero bytes, as UTF-16 does; save it as UTF-8", path);
    /* Otherwise the first comment would run on over every query after it. */
    if (ok && slice_find(text, '\r') < text.size && slice_find(text, '\n') == text.size)
        ok = error_set(error, "%s ends its lines with CR alone; save it with LF or CRLF", path);
    if (ok)
        rules_add_assertions(rules, path, slice_without_bom(text), arena);
    buffer_free(&file);
    return ok && (rules->assertion_count > count || error_set(error, "%s holds no query", path));
}

bool rules_read(struct rules *rules, struct trial *trial, struct error *error)
{
    const struct pipeline_settings *settings = trial->settings;
    struct arena *arena = trial->arena;
    trial->keys = arena_array(arena, settings->keys.count + 1, sizeof *trial->keys);
    for (size_t i = 0; i < settings->keys.count; i++)
        if (!named_columns_parse(slice_of(settings->keys.items[i]), &trial->keys[i], arena))
            return error_set(error, "--key: \"%s\" is not like orders:id or lines:order_id,number",
                             settings->keys.items[i]);
    rules->references =
        arena_array(arena, settings->references.count + 1, sizeof(struct reference));
    for (size_t i = 0; i < settings->references.count; i++)
        if (!parse_reference(settings->references.items[i], &rules->references[i], arena, error))
            return false;
    for (size_t i = 0; i < settings->assertions.count; i++)
        if (!read_assertions(rules, settings->assertions.items[i], arena, error))
            return false;
    return true;
}
