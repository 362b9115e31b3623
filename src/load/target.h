/* Applies the winners to the table, inside the load's transaction. One way for each database. */
#pragma once

#include "load/state.h"
#include "load/winners.h"

struct target {
    struct stage *stage;
    const struct plan *plan;
    struct destination *destination;
    struct deletions deletions;

    int64_t inserted, updated, deleted;
    int64_t deleting_rows;     /* of the input, that removed something */
    int64_t rows_before;       /* within what is replaced; counted only for --max-delete */
    bool only_counted_inserts; /* in a dry run */
    struct contest contest;
};

bool sqlite_target_apply(struct target *target, struct error *error);
bool postgres_target_apply(struct target *target, struct error *error);

/* Creates the table or its new columns. On PostgreSQL the key comes later, after the rows, which
 * is several times faster. */
bool target_prepare_table(struct target *target, struct error *error);

/* A condition on the table's columns, each after `prefix`: the rows that the input replaces. It
 * reads the temporary table idem_partitions. */
const char *target_scope(const struct target *target, const char *prefix);
bool target_count_rows(struct target *target, struct error *error);
/* Both add the likely cause to the error of a broken constraint: NOT NULL, and UNIQUE. */
void target_explain_null(struct error *error);
void target_explain_clash(const struct plan *plan, bool in_update, struct error *error);
/* After replacing: fails if the deletions took rows of the input with them. */
bool target_check_whole(struct target *target, struct error *error);
