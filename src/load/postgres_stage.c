#include "load/postgres_stage.h"

#include "load/postgres_copy.h"

static const char *definition(const struct plan *plan, size_t position)
{
    const struct type *type = &plan->columns[position].type;
    if (!type->wider)
        return arena_format(plan->input->arena, "c%zu %s", position, type->sql);
    return arena_format(plan->input->arena,
                        "c%zu %s CONSTRAINT " KEEPS_VALUE "%zu CHECK (c%zu::%s::%s = c%zu OR %s)",
                        position, type->wider, position, position, type->sql, type->wider, position,
                        type->is_chosen ? "true" : "false");
}

static const char *narrowing(const struct plan *plan, size_t position)
{
    const struct type *type = &plan->columns[position].type;
    if (!type->wider)
        return NULL;
    return arena_format(plan->input->arena,
                        "DROP CONSTRAINT " KEEPS_VALUE "%zu, ALTER c%zu TYPE %s", position,
                        position, type->sql);
}

/* Gives the columns that were sent in a wider type their own. */
static bool narrow(const struct plan *plan, const char *table, struct positions positions,
                   struct error *error)
{
    const char *changes = plan_join(plan, positions, narrowing, ", ");
    return !*changes ||
           destination_execute(plan->destination, error, "ALTER TABLE %s %s", table, changes);
}

bool postgres_must_stage(const struct plan *plan)
{
    return *plan_join(plan, plan_all(plan), narrowing, ", ") != 0;
}

/* A join that spills gives its rows in a scattered order, which slows their update. So it may have
 * the memory that the server allows for bulk work, unless it would spill even then. */
static bool allow_memory(const struct target *target, struct error *error)
{
    return destination_execute(target->destination, error,
                               "SELECT set_config('work_mem', allowed, true)"
                               " FROM current_setting('maintenance_work_mem') allowed"
                               " WHERE pg_size_bytes(allowed) > greatest(%lld, "
                               "pg_size_bytes(current_setting('work_mem')))",
                               (long long)target->stage->bytes);
}

bool postgres_stage(struct target *target, bool is_marked, struct error *error)
{
    const struct plan *plan = target->plan;
    int64_t count;
    if (!allow_memory(target, error) ||
        !destination_execute(plan->destination, error,
                             "CREATE TEMP TABLE idem_input (%s%s) ON COMMIT DROP",
                             plan_join(plan, plan_all(plan), definition, ", "),
                             is_marked ? ", deletes boolean, row_key bytea, version bytea" : "") ||
        !postgres_copy_winners(target, "idem_input", COPY_FROZEN | (is_marked ? COPY_MARKED : 0),
                               &count, error) ||
        !narrow(plan, "idem_input", plan_all(plan), error) ||
        !destination_execute(plan->destination, error, "ANALYZE idem_input (c%zu)",
                             plan->key.items[0]))
        return false;
    return plan->partition.count == 0 ||
           (destination_execute(plan->destination, error,
                                "CREATE TEMP TABLE idem_partitions (%s) ON COMMIT DROP",
                                plan_join(plan, plan->partition, definition, ", ")) &&
            postgres_copy_partitions(target, error) &&
            narrow(plan, "idem_partitions", plan->partition, error) &&
            destination_execute(plan->destination, error, "ANALYZE idem_partitions"));
}
