#include "load/type.h"

#include "load/profile.h"

#include <stdio.h>

static const struct known_type {
    const char *name;
    enum type_kind kind;
    const char *created_as; /* on PostgreSQL, if not by that name */
} known_types[] = {
    {"text", TYPE_TEXT},
    {"varchar", TYPE_TEXT},
    {"character varying", TYPE_TEXT},
    {"character", TYPE_TEXT},
    {"char", TYPE_TEXT},
    {"integer", TYPE_INTEGER, "bigint"},
    {"int", TYPE_INTEGER, "bigint"},
    {"bigint", TYPE_INTEGER},
    {"smallint", TYPE_INTEGER},
    {"real", TYPE_REAL, "double precision"},
    {"float", TYPE_REAL, "double precision"},
    {"double", TYPE_REAL, "double precision"},
    {"double precision", TYPE_REAL},
    {"numeric", TYPE_DECIMAL},
    {"decimal", TYPE_DECIMAL},
    {"money", TYPE_DECIMAL},
    {"boolean", TYPE_BOOLEAN},
    {"bool", TYPE_BOOLEAN},
    {"date", TYPE_DATE},
    {"timestamp", TYPE_TIMESTAMP},
    {"timestamp without time zone", TYPE_TIMESTAMP},
    {"timestamptz", TYPE_TIMESTAMPTZ},
    {"timestamp with time zone", TYPE_TIMESTAMPTZ},
    {"blob", TYPE_BLOB, "bytea"},
    {"bytea", TYPE_BLOB},
    {"uuid", TYPE_OTHER},
    {"json", TYPE_OTHER},
    {"jsonb", TYPE_OTHER},
    {"time", TYPE_OTHER},
    {"time without time zone", TYPE_OTHER},
    {"interval", TYPE_OTHER},
    {"inet", TYPE_OTHER},
};

/* "timestamp(3) with time zone" and "numeric(10,2)", taken apart. */
struct spelling {
    char name[64];
    int64_t numbers[2];
    size_t count;
};

static const struct known_type *find_known(struct slice text, struct spelling *spelling)
{
    *spelling = (struct spelling){0};
    struct slice before = slice_trim(slice_cut(&text, '('));
    struct slice inside = slice_cut(&text, ')');
    snprintf(spelling->name, sizeof spelling->name, "%.*s%.*s", SLICE_ARGS(before),
             SLICE_ARGS(text));
    while (inside.size > 0)
        if (spelling->count == COUNT_OF(spelling->numbers) ||
            !slice_to_integer(slice_trim(slice_cut(&inside, ',')),
                              &spelling->numbers[spelling->count++]))
            return NULL;
    for (size_t i = 0; i < COUNT_OF(known_types); i++)
        if (slice_is_fold(slice_of(spelling->name), known_types[i].name))
            return &known_types[i];
    return NULL;
}

static enum type_form form_of(struct slice name)
{
    if (slice_is(name, "name") || slice_is(name, "\"char\""))
        return FORM_SHORT;
    if (slice_is(name, "time without time zone"))
        return FORM_CLOCK;
    if (slice_is(name, "time with time zone"))
        return FORM_ZONED_CLOCK;
    if (slice_is(name, "interval") || slice_starts_with(name, "interval "))
        return FORM_INTERVAL;
    return slice_is(name, "jsonb") ? FORM_JSONB : FORM_FREE;
}

/* Money is read by the server's lc_monetary, in which a point may stand between thousands. An
 * interval such as "interval day" drops its lesser fields, and an oid wraps around. */
static const char *wider_than(const struct type *type)
{
    struct slice sql = slice_of(type->sql);
    if (type->form == FORM_INTERVAL)
        return slice_is(sql, "interval") ? NULL : "interval";
    return slice_is(sql, "money") ? "numeric" : slice_is(sql, "oid") ? "bigint" : NULL;
}

struct type type_of_postgres(const char *declared)
{
    struct spelling spelling;
    const struct known_type *known = find_known(slice_of(declared), &spelling);
    struct slice name = slice_of(spelling.name);
    struct type type = {
        .kind = known ? known->kind : TYPE_OTHER,
        .sql = declared,
        .on_postgres = true,
        .size = slice_is(name, "smallint")                            ? 2
                : slice_is(name, "integer") || slice_is(name, "real") ? 4
                                                                      : 8,
        .form = form_of(name),
        .has_limit = spelling.count > 0,
        .ignores_case = slice_is(name, "uuid") || slice_ends_with(name, "citext"),
        .equals_may_differ = slice_ends_with(name, "citext"),
        .ignores_padding = slice_is(name, "character") || slice_is(name, "char"),
    };
    type.limit = (int)spelling.numbers[type.kind == TYPE_DECIMAL];
    type.wider = wider_than(&type);
    bool has_seconds =
        type_is_time(type.kind) || type.form == FORM_CLOCK || type.form == FORM_ZONED_CLOCK;
    if (!type.has_limit && (has_seconds || slice_is(name, "money"))) {
        type.has_limit = true;
        type.limit = has_seconds ? POSTGRES_FRACTION_DIGITS : 2;
    }
    if (type.form == FORM_SHORT)
        type.limit = slice_is(name, "name") ? LONGEST_POSTGRES_NAME : 1;
    return type;
}

struct type type_of_sqlite(const char *declared)
{
    /* In the order of SQLite's own rules for affinity, and then what the name says of the use. */
    static const struct {
        const char *part;
        enum type_kind kind;
    } rules[] = {
        {"interval", TYPE_LOOSE}, {"point", TYPE_LOOSE},   {"int", TYPE_INTEGER},
        {"char", TYPE_TEXT},      {"clob", TYPE_TEXT},     {"text", TYPE_TEXT},
        {"blob", TYPE_ANY},       {"real", TYPE_REAL},     {"floa", TYPE_REAL},
        {"doub", TYPE_REAL},      {"enum", TYPE_LOOSE},    {"num", TYPE_DECIMAL},
        {"dec", TYPE_DECIMAL},    {"money", TYPE_DECIMAL}, {"bool", TYPE_BOOLEAN},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (slice_contains_fold(slice_of(declared), rules[i].part))
            return (struct type){rules[i].kind, declared};
    return (struct type){*declared ? TYPE_LOOSE : TYPE_ANY, declared};
}

static bool only(unsigned seen, unsigned classes)
{
    return seen && !(seen & ~classes);
}

static const char *infer_for_postgres(unsigned seen, bool is_key)
{
    unsigned integers = SEEN_INTEGER | SEEN_WIDE_INTEGER;
    const struct {
        unsigned classes;
        const char *name;
    } choices[] = {
        {integers, "bigint"},
        {SEEN_INTEGER | SEEN_REAL, "double precision"},
        {is_key ? 0 : integers | SEEN_DECIMAL | SEEN_LONG_NUMBER | SEEN_REAL, "numeric"},
        {SEEN_BOOLEAN, "boolean"},
        {SEEN_DATE, "date"},
        {SEEN_DATE | SEEN_TIMESTAMP, "timestamp"},
        {SEEN_TIMESTAMPTZ, "timestamptz"},
        {SEEN_JSON, "jsonb"},
        {SEEN_BLOB, "bytea"},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (only(seen, choices[i].classes))
            return choices[i].name;
    return "text";
}

static const char *infer_for_sqlite(unsigned seen, bool is_key, bool is_mixable)
{
    if (only(seen, SEEN_INTEGER | SEEN_WIDE_INTEGER))
        return "INTEGER";
    if (only(seen, SEEN_INTEGER | SEEN_REAL | (is_key ? 0 : SEEN_DECIMAL)))
        return "REAL";
    if (only(seen, SEEN_BOOLEAN))
        return "BOOLEAN";
    if (only(seen, SEEN_BLOB))
        return "BLOB";
    return is_mixable && seen != SEEN_TEXT ? "" : "TEXT";
}

struct type type_infer(unsigned seen, bool on_postgres, bool is_key, bool is_mixable)
{
    if (seen & SEEN_POINT_ZERO)
        seen = (seen & ~(unsigned)SEEN_POINT_ZERO) | (is_key ? SEEN_INTEGER : SEEN_DECIMAL);
    return on_postgres ? type_of_postgres(infer_for_postgres(seen, is_key))
                       : type_of_sqlite(infer_for_sqlite(seen, is_key, is_mixable));
}

static struct type chosen_for_sqlite(enum type_kind kind)
{
    static const char *const names[TYPE_OTHER + 1] = {
        [TYPE_INTEGER] = "INTEGER", [TYPE_REAL] = "REAL", [TYPE_DECIMAL] = "NUMERIC",
        [TYPE_BOOLEAN] = "BOOLEAN", [TYPE_BLOB] = "BLOB",
    };
    struct type type = type_of_sqlite(names[kind] ? names[kind] : "TEXT");
    if (type_is_time(kind))
        type.kind = kind;
    return type;
}

bool type_parse(struct slice text, bool on_postgres, struct arena *arena, struct type *type,
                struct error *error)
{
    struct spelling spelling;
    const struct known_type *known = find_known(slice_trim(text), &spelling);
    if (!known)
        return error_set(error,
                         "\"%.*s\" is not a type; use text, integer, real, numeric, numeric(10,2), "
                         "boolean, date, timestamp, timestamptz, uuid, jsonb or blob",
                         SLICE_ARGS(text));
    if (!on_postgres)
        *type = chosen_for_sqlite(known->kind);
    else if (known->created_as || spelling.count == 0)
        *type = type_of_postgres(known->created_as ? known->created_as : known->name);
    else
        *type = type_of_postgres(arena_text(arena, slice_trim(text)));
    type->is_chosen = true;
    return true;
}

const struct type *type_number_part(const struct type *type)
{
    bool is_uniform = (type->form == FORM_ARRAY || type->form == FORM_RANGE) && type->part_count;
    return is_uniform && type_is_number(type->parts->kind) ? type->parts : NULL;
}

struct type type_override(struct type existing, struct type chosen)
{
    bool is_number = type_is_number(existing.kind);
    bool adapts = existing.kind == TYPE_ANY || existing.kind == TYPE_LOOSE;
    if (!existing.on_postgres && is_number && chosen.kind == TYPE_TEXT) {
        existing.takes_text = true;
        return existing;
    }
    if (!existing.on_postgres && (chosen.kind == TYPE_TEXT ? existing.kind == TYPE_ANY : adapts))
        existing.kind = chosen.kind;
    if (!existing.on_postgres && existing.kind == TYPE_TEXT && type_is_time(chosen.kind))
        existing.kind = chosen.kind;
    if (type_number_part(&existing)) {
        existing.is_chosen = type_override(*type_number_part(&existing), chosen).is_chosen;
        return existing;
    }
    /* Asking for numeric is no leave to round to a real. An integer column never rounds. */
    existing.is_chosen = existing.kind == chosen.kind ||
                         (existing.kind == TYPE_INTEGER && type_is_number(chosen.kind));
    return existing;
}

bool type_equal(const struct type *a, const struct type *b)
{
    return a->kind == b->kind && strcmp(a->sql, b->sql) == 0 &&
           a->ignores_case == b->ignores_case && a->ignores_padding == b->ignores_padding &&
           a->holds_text == b->holds_text && a->takes_text == b->takes_text;
}
