/* The SQL of a store's file: transactions, and rows by their place. */
#pragma once

#include "db/sqlite.h"
#include "store/file_log.h"
#include "store/store.h"

enum table { TABLE_UNSETTLED, TABLE_SETTLED, TABLE_COUNT };

/* Where a row is. Its tag is a short hash of its slot, salted so that nobody can choose it. */
struct place {
    enum table table;
    int64_t id; /* unique across both tables, rising, and never reused once committed */
    uint64_t tag;
    int64_t expires_at;
};

enum { SALT_SIZE = 16, STATEMENT_COUNT = 29 };

struct tables {
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    struct log_writer log;
    unsigned char salt[SALT_SIZE];
    int64_t committed_id; /* the highest next_id that is known to be durable */

    /* Of the open transaction. */
    int64_t now;
    int64_t next_id;
    int64_t rows[TABLE_COUNT];
    bool changed;
};

/* Takes over `db`. Close the tables even if this fails. */
bool tables_open(struct tables *tables, sqlite3 *db, struct error *error);
void tables_close(struct tables *tables);

/* Every other call belongs between tables_begin and either tables_commit or sqlite_rollback. */
bool tables_begin(struct tables *tables, bool writing, struct error *error);
bool tables_commit(struct tables *tables, struct error *error);

uint64_t tables_tag(const struct tables *tables, const struct digest *slot);

/* An `indexed` row can be found by LIST_TAG. That costs a write at a random place. */
bool tables_append(struct tables *tables, const struct row *row, uint64_t tag, bool indexed,
                   struct place *place, struct error *error);
bool tables_remove(struct tables *tables, const struct place *place, struct error *error);

/* Adds the row to op->found if it is live and in the operation's slot. `exists` says whether there
 * is a row at all. */
bool tables_read(struct tables *tables, const struct place *place, struct row_op *op, bool *exists,
                 struct error *error);
bool tables_has(struct tables *tables, const struct place *place, bool *exists,
                struct error *error);

/* A scan, which may go on across transactions. */
struct walk {
    store_visitor *visit;
    void *context;
    int64_t last_id;
    bool stopped; /* by the visitor */
    bool paused;  /* after `most` rows */
};

/* Visits the table's live rows after walk->last_id, but no more than `most`. */
bool tables_scan(struct tables *tables, enum table table, int64_t most, struct walk *walk,
                 struct error *error);

/* Fails if a row has gone missing. It reads the table's narrowest index. */
bool tables_check_whole(struct tables *tables, enum table table, struct error *error);

enum listing {
    LIST_ALL,     /* every row, from the narrowest index; checks that none is missing */
    LIST_SHARD,   /* likewise, but gives only the rows whose tags are in that shard */
    LIST_SINCE,   /* rows whose id is at least the value */
    LIST_TAG,     /* indexed rows with the value as their tag */
    LIST_EXPIRED, /* at most that many expired rows */
};

/* Returns false, with the error set, to fail the listing. It must not change the tables. */
typedef bool place_visitor(void *context, const struct place *place, struct error *error);
/* The visitor that appends each place to a struct buffer. */
place_visitor place_collect;
bool tables_list(struct tables *tables, enum table table, enum listing listing, int64_t value,
                 place_visitor *visit, void *context, struct error *error);

/* A family is the slots that start with the same two bytes, as those of one namespace do. It is
 * marked before it gets a row that is not indexed, and stays marked. */
bool tables_mark_family(struct tables *tables, int64_t family, struct error *error);
bool tables_is_family_marked(struct tables *tables, int64_t family, bool *marked,
                             struct error *error);

/* The bytes in use, without the free pages that new rows will take first. */
bool tables_size(struct tables *tables, int64_t *bytes, struct error *error);
