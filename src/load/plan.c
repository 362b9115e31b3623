#include "load/plan.h"

struct planner {
    struct plan *plan;
    const struct load_settings *settings;
    struct input *input;
    const struct relation *table;
    struct arena *arena;
    bool is_draft;
    size_t *matches; /* for each of the table's columns, the input's, or NO_COLUMN */
    /* Among the input's columns, until the plan's are made: */
    struct positions key, order, partition;
};

static void add(struct planner *planner, struct positions *positions, size_t position)
{
    *ARENA_PUSH(planner->arena, positions->items, positions->count) = position;
}

static bool has(struct positions positions, size_t position)
{
    for (size_t i = 0; i < positions.count; i++)
        if (positions.items[i] == position)
            return true;
    return false;
}

static bool find_columns(struct planner *planner, const char *option, const char *list,
                         bool may_come_later, struct positions *found, struct error *error)
{
    if (!list)
        return true;
    /* A name may itself hold a comma. */
    struct name_list names = {&list, 1};
    if (input_find(planner->input, list) == NO_COLUMN)
        names = name_list_parse(slice_of(list), planner->arena);
    if (names.count == 0)
        return error_set(error, "%s needs the name of a column", option);
    for (size_t i = 0; i < names.count; i++) {
        size_t position = input_find(planner->input, names.items[i]);
        if (position == NO_COLUMN && !may_come_later)
            return input_fail_to_find(planner->input, option, names.items[i], error);
        if (position != NO_COLUMN && !has(*found, position))
            add(planner, found, position);
    }
    return true;
}

/* If two of the table's columns differ only in case, the exact spelling wins. */
static void match_columns(struct planner *planner)
{
    const struct relation *table = planner->table;
    planner->matches = arena_array(planner->arena, table->column_count, sizeof(size_t));
    for (size_t i = 0; i < table->column_count; i++) {
        size_t source = input_find(planner->input, table->columns[i].name);
        size_t exact =
            source == NO_COLUMN ? i : relation_column(table, planner->input->columns[source].name);
        planner->matches[i] = exact == i || exact == table->column_count ? source : NO_COLUMN;
    }
}

/* The key */

/* False unless the input has every column of the table's key. */
static bool find_declared(struct planner *planner, struct name_list key, struct positions *found)
{
    *found = (struct positions){0};
    for (size_t i = 0; i < key.count; i++) {
        size_t column = relation_column(planner->table, key.items[i]);
        if (column == planner->table->column_count || planner->matches[column] == NO_COLUMN)
            return false;
        add(planner, found, planner->matches[column]);
    }
    return key.count > 0;
}

/* Takes the declared order of the columns, which is that of the index. */
static bool adopt_declared(struct planner *planner)
{
    const struct relation *table = planner->table;
    for (size_t i = 0; i <= table->unique_key_count; i++) {
        struct positions declared;
        bool same = find_declared(planner, relation_key(table, i), &declared) &&
                    declared.count == planner->key.count;
        for (size_t j = 0; same && j < declared.count; j++)
            same = has(planner->key, declared.items[j]);
        if (same) {
            planner->key = declared;
            return true;
        }
    }
    return false;
}

/* Puts before the key the partition columns that stand among the input's first `limit`. */
static void add_partitions(struct planner *planner, size_t limit)
{
    struct positions key = {0};
    for (size_t i = 0; i < planner->partition.count; i++) {
        size_t position = planner->partition.items[i];
        if (position < limit && !has(planner->key, position))
            add(planner, &key, position);
    }
    for (size_t i = 0; i < planner->key.count; i++)
        add(planner, &key, planner->key.items[i]);
    planner->key = key;
}

/* A key that is unique within the input may repeat in other partitions: in those that --set names,
 * and in any if the table is keyed by partition too. */
static void complete_key(struct planner *planner)
{
    struct positions given = planner->key;
    if (adopt_declared(planner))
        return;
    add_partitions(planner, planner->input->count);
    if (adopt_declared(planner))
        return;
    planner->key = given;
    add_partitions(planner, planner->input->constant_count);
}

static bool choose_key(struct planner *planner, struct error *error)
{
    struct plan *plan = planner->plan;
    const struct load_settings *settings = planner->settings;
    struct name_list primary = planner->table->primary_key;
    bool by_hash = primary.count == 1 && strcmp(primary.items[0], HASH_COLUMN) == 0;
    struct positions declared;
    plan->keying = KEY_COLUMNS;
    if (settings->key) {
        if (!find_columns(planner, "--key", settings->key, false, &planner->key, error))
            return false;
        complete_key(planner);
        plan->key_is_declared = !plan->destination->exists || adopt_declared(planner);
    } else if (!settings->key_hash && find_declared(planner, primary, &declared)) {
        planner->key = declared;
        plan->key_is_declared = true;
    } else if (settings->key_hash || by_hash) {
        plan->keying = KEY_HASH;
        plan->key_is_declared = by_hash || !plan->destination->exists;
    } else {
        plan->keying = load_replaces(settings) ? KEY_ROW : KEY_MISSING;
    }
    if (plan->keying > KEY_COLUMNS && (settings->order_by || settings->delete_when))
        return error_set(error, "%s needs a key of columns; name one with --key",
                         settings->order_by ? "--order-by" : "--delete-when");
    if (plan->keying == KEY_HASH && input_find(planner->input, HASH_COLUMN) != NO_COLUMN)
        return error_set(error, "the input has a column " HASH_COLUMN "; pass --key " HASH_COLUMN);
    return true;
}

/* The columns */

static bool find_delete_column(struct planner *planner, struct error *error)
{
    struct plan *plan = planner->plan;
    const char *name = planner->settings->delete_when;
    struct slice value;
    plan->delete_source = name ? input_find(planner->input, name) : NO_COLUMN;
    if (!name || plan->delete_source != NO_COLUMN)
        return true;
    if (assignment_split(name, planner->arena, &name, &value))
        plan->delete_value = arena_text(planner->arena, value);
    plan->delete_source = input_find(planner->input, name);
    /* JSON may leave the member out of every row that stays. */
    return plan->delete_source != NO_COLUMN || planner->is_draft || planner->input->is_sparse ||
           input_fail_to_find(planner->input, "--delete-when", name, error);
}

static struct type new_type(const struct planner *planner, size_t source)
{
    const struct input_column *column = &planner->input->columns[source];
    bool on_postgres = planner->plan->destination->on_postgres;
    const char *from = planner->settings->from;
    if (on_postgres && column->source_type)
        return type_of_postgres(column->source_type);
    return type_infer(column->seen, on_postgres, has(planner->key, source),
                      from && !database_is_postgres(from));
}

static bool fail_to_match(const struct planner *planner, const char *name, struct error *error)
{
    const struct relation *table = planner->table;
    struct buffer names = {0};
    for (size_t i = 0; i < table->column_count; i++)
        name_append_listed(&names, table->columns[i].name, i, table->column_count);
    return error_set(
        error, "%s has no column \"%s\"; pass --add-columns to add it, or use one of %s%s",
        table->label, name, arena_take(planner->arena, &names).data, input_advice(planner->input));
}

static bool add_column(struct planner *planner, size_t source, size_t existing, struct error *error)
{
    struct plan *plan = planner->plan;
    const struct destination *destination = plan->destination;
    struct plan_column column = {.source = source,
                                 .is_new = existing == planner->table->column_count};
    if (!column.is_new) {
        column.name = planner->table->columns[existing].name;
        column.type = destination->types[existing];
    } else if (source == NO_COLUMN) {
        column.name = HASH_COLUMN;
        column.type = type_infer(0, destination->on_postgres, true, false);
    } else {
        column.name = planner->input->columns[source].name;
        column.type = new_type(planner, source);
    }
    if (column.is_new && destination->exists && !planner->settings->add_columns)
        return fail_to_match(planner, column.name, error);
    /* What a type has printed fits it, though it may be spelt in ways unknown here. */
    const char *source_type =
        source == NO_COLUMN ? NULL : planner->input->columns[source].source_type;
    if (source_type && strcmp(source_type, column.type.sql) == 0)
        column.type.form = FORM_FREE;
    column.sql = sql_quoted(planner->arena, column.name);
    *ARENA_PUSH(planner->arena, plan->columns, plan->width) = column;
    return true;
}

/* The database fills a generated column, --delete-when reads a column that is no data, and a final
 * delimiter makes one with no name and no values. */
static bool is_left_out(const struct planner *planner, size_t source, size_t existing)
{
    const struct input_column *column = &planner->input->columns[source];
    if (existing < planner->table->column_count)
        return planner->table->columns[existing].computed;
    if (has(planner->key, source) || has(planner->order, source) || has(planner->partition, source))
        return false;
    return source == planner->plan->delete_source || (column->unnamed && !column->seen);
}

static bool add_columns(struct planner *planner, struct error *error)
{
    const struct input *input = planner->input;
    for (size_t i = 0; i < input->count; i++) {
        size_t source = (i + input->constant_count) % input->count;
        size_t existing = 0;
        while (existing < planner->table->column_count && planner->matches[existing] != source)
            existing++;
        if (!is_left_out(planner, source, existing) &&
            !add_column(planner, source, existing, error))
            return false;
    }
    if (planner->plan->keying == KEY_HASH) {
        add(planner, &planner->key, NO_COLUMN);
        return add_column(planner, NO_COLUMN, relation_column(planner->table, HASH_COLUMN), error);
    }
    return true;
}

static size_t position_of(const struct plan *plan, size_t source)
{
    size_t position = 0;
    while (position < plan->width && plan->columns[position].source != source)
        position++;
    return position;
}

static bool translate(struct planner *planner, struct positions sources,
                      struct positions *positions, struct error *error)
{
    for (size_t i = 0; i < sources.count; i++) {
        size_t position = position_of(planner->plan, sources.items[i]);
        if (position == planner->plan->width)
            return error_set(error,
                             "column \"%s\" is generated, so it cannot key, order or "
                             "partition a load",
                             planner->input->columns[sources.items[i]].name);
        add(planner, positions, position);
    }
    return true;
}

static bool apply_type(struct planner *planner, const char *assignment, struct error *error)
{
    struct plan *plan = planner->plan;
    const char *name;
    struct slice text;
    struct type chosen;
    if (!assignment_split(assignment, planner->arena, &name, &text))
        return error_set(error, "--type %s: write it as COLUMN=TYPE", assignment);
    if (!type_parse(text, plan->destination->on_postgres, planner->arena, &chosen, error))
        return error_prefix(error, "--type %s", name);
    size_t source = input_find(planner->input, name);
    if (source == NO_COLUMN)
        return planner->is_draft || planner->input->is_sparse ||
               input_fail_to_find(planner->input, "--type", name, error);
    size_t position = position_of(plan, source);
    if (position < plan->width) {
        struct plan_column *column = &plan->columns[position];
        column->type = column->is_new ? chosen : type_override(column->type, chosen);
        column->orders_as_text = chosen.kind == TYPE_TEXT;
    }
    return true;
}

bool plan_make(struct plan *plan, struct input *input, struct destination *destination,
               bool is_draft, struct error *error)
{
    const struct load_settings *settings = input->settings;
    *plan = (struct plan){.settings = settings, .input = input, .destination = destination};
    struct planner planner = {plan, settings, input, &destination->table, input->arena, is_draft};
    match_columns(&planner);
    if (!find_columns(&planner, "--partition", settings->partition, false, &planner.partition,
                      error) ||
        !choose_key(&planner, error) ||
        !find_columns(&planner, "--order-by", settings->order_by, is_draft && input->is_sparse,
                      &planner.order, error) ||
        !find_delete_column(&planner, error) || !add_columns(&planner, error) ||
        !translate(&planner, planner.key, &plan->key, error) ||
        !translate(&planner, planner.order, &plan->order, error) ||
        !translate(&planner, planner.partition, &plan->partition, error))
        return false;
    for (size_t i = 0; i < settings->types.count; i++)
        if (!apply_type(&planner, settings->types.items[i], error))
            return false;
    if (plan->keying == KEY_ROW)
        plan->key = plan_all(plan);
    for (size_t i = 0; i < plan->key.count; i++)
        plan->columns[plan->key.items[i]].in_key = true;
    return is_draft || plan->width > 0 || error_set(error, "the input has no columns to write");
}

static bool same_columns(const struct plan *a, struct positions of_a, const struct plan *b,
                         struct positions of_b)
{
    if (of_a.count != of_b.count)
        return false;
    for (size_t i = 0; i < of_a.count; i++) {
        const struct plan_column *first = &a->columns[of_a.items[i]];
        const struct plan_column *second = &b->columns[of_b.items[i]];
        if (first->source != second->source || !type_equal(&first->type, &second->type))
            return false;
    }
    return true;
}

bool plan_sorts_alike(const struct plan *a, const struct plan *b)
{
    return a->keying == b->keying && same_columns(a, a->key, b, b->key) &&
           same_columns(a, a->partition, b, b->partition);
}

bool plan_crosses_partitions(const struct plan *plan)
{
    for (size_t i = 0; i < plan->partition.count; i++)
        if (plan->keying == KEY_COLUMNS && !plan->columns[plan->partition.items[i]].in_key)
            return plan->destination->exists;
    return false;
}

enum order_kind plan_append_order(const struct plan *plan, size_t position,
                                  const struct cell *cells, struct buffer *out)
{
    return sortable_append_order(out, &cells[position], plan->columns[position].orders_as_text,
                                 plan->settings->notation);
}

void plan_append_version(const struct plan *plan, const struct cell *cells, struct buffer *out)
{
    for (size_t i = 0; i < plan->order.count; i++)
        plan_append_order(plan, plan->order.items[i], cells, out);
}

const char *plan_names(const struct plan *plan, struct positions positions, const char *prefix)
{
    struct buffer out = {0};
    for (size_t i = 0; i < positions.count; i++)
        buffer_format(&out, "%s%s%s", i ? ", " : "", prefix, plan->columns[positions.items[i]].sql);
    return arena_take(plan->input->arena, &out).data;
}

const char *plan_join(const struct plan *plan, struct positions positions,
                      const char *(*each)(const struct plan *plan, size_t position),
                      const char *separator)
{
    struct buffer out = {0};
    for (size_t i = 0; i < positions.count; i++) {
        const char *part = each(plan, positions.items[i]);
        if (part)
            buffer_format(&out, "%s%s", out.size ? separator : "", part);
    }
    return arena_take(plan->input->arena, &out).data;
}

struct positions plan_all(const struct plan *plan)
{
    struct positions all = {arena_array(plan->input->arena, plan->width, sizeof(size_t)),
                            plan->width};
    for (size_t i = 0; i < all.count; i++)
        all.items[i] = i;
    return all;
}
