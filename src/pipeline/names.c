#include "pipeline/names.h"

bool named_columns_parse(struct slice text, struct named_columns *named, struct arena *arena)
{
    const char *whole = arena_text(arena, slice_trim(text));
    const char *cut = strchr(whole, ':') ? strrchr(whole, ':') : strrchr(whole, '.');
    if (!cut || cut == whole)
        return false;
    named->table = arena_text(arena, slice_make(whole, (size_t)(cut - whole)));
    named->columns = name_list_parse(slice_of(cut + 1), arena);
    return named->columns.count > 0;
}

static const char *advice_on(const char *typed, struct name_list known, struct arena *arena)
{
    enum { MOST_LISTED = 12 };
    struct suggestion suggestion = {.typed = slice_of(typed)};
    for (size_t i = 0; i < known.count; i++)
        suggestion_consider(&suggestion, known.items[i]);
    if (suggestion.best)
        return arena_format(arena, "did you mean %s?", suggestion.best);
    if (strchr(typed, ','))
        return "give each name with an option of its own";
    if (!known.count)
        return "the database is empty; check --db";
    struct name_list listed = {known.items, MINIMUM(known.count, MOST_LISTED)};
    return arena_format(arena, "choose from %s%s", name_list_text(listed, arena),
                        known.count > MOST_LISTED ? " and more" : "");
}

bool named_columns_find(struct named_columns named, struct database *database,
                        const struct catalog *catalog, struct found_columns *found,
                        struct arena *arena, struct error *error)
{
    struct name_list known = {0};
    struct relation wanted = relation_named(database, named.table, arena);
    struct relation *table = catalog_match(catalog, &wanted);
    if (!table) {
        for (size_t i = 0; i < catalog->count; i++)
            name_list_add(&known, catalog->relations[i].label, arena);
        return error_set(error, "there is no table or view \"%s\"; %s", named.table,
                         advice_on(named.table, known, arena));
    }
    if (named.columns.count && !catalog_describe(database, table, arena, error))
        return false;
    *found = (struct found_columns){table};
    for (size_t i = 0; i < named.columns.count; i++) {
        const char *name = named.columns.items[i];
        size_t place = relation_column(table, name);
        if (place < table->column_count) {
            name_list_add(&found->columns, table->columns[place].name, arena);
            continue;
        }
        for (size_t j = 0; j < table->column_count; j++)
            name_list_add(&known, table->columns[j].name, arena);
        return error_set(error, "%s has no column \"%s\"; %s", table->label, name,
                         advice_on(name, known, arena));
    }
    return true;
}

static bool means(struct slice name, const struct relation *relation)
{
    if (slice_is_fold(name, relation->label) || slice_is(name, relation->sql))
        return true;
    struct slice schema = slice_cut(&name, '.');
    return slice_is_fold(schema, relation->schema ? relation->schema : "main") &&
           slice_is_fold(name, relation->name);
}

bool name_means(const char *name, const struct relation *relation)
{
    return means(slice_of(name), relation);
}

bool names_include(const struct option_list *names, const struct relation *relation)
{
    for (size_t i = 0; i < names->count; i++)
        if (name_means(names->items[i], relation))
            return true;
    return false;
}

bool name_ignores(const char *pattern, const struct relation *relation, const char *column)
{
    struct slice whole = slice_of(pattern);
    if (means(whole, relation))
        return true;
    if (whole.size < strlen(column) + 2)
        return false;
    struct slice table = slice_first(whole, whole.size - strlen(column) - 1);
    return pattern[table.size] == '.' && slice_is_fold(slice_from(whole, table.size + 1), column) &&
           (slice_is(table, "*") || means(table, relation));
}

size_t name_list_find(struct name_list list, const char *name)
{
    size_t found = list.count;
    for (size_t i = 0; i < list.count; i++) {
        if (strcmp(list.items[i], name) == 0)
            return i;
        if (slice_is_fold(slice_of(list.items[i]), name))
            found = i;
    }
    return found;
}

const char *name_list_text(struct name_list list, struct arena *arena)
{
    struct buffer text = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_format(&text, "%s%s", i ? ", " : "", list.items[i]);
    return arena_take(arena, &text).data;
}
