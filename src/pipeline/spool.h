/* Rows set aside to be read again. They stay in memory while they are few, and
 * then go to an unlinked file. A zeroed spool is empty and ready. */
#pragma once

#include "pipeline/packing.h"

struct spool {
    struct buffer pending;
    int64_t written;
    int descriptor; /* open once something is written */
};

/* A stretch of a spool. The sum of the rows' hashes does not depend on their order. */
struct rows {
    struct spool *spool; /* NULL if the rows are only counted */
    int64_t start;
    int64_t end;
    int64_t count;
    uint64_t sum;
    /* Earlier rows, without a twin of their own, that are likely to be the same ones in the same
     * order, and are read for as long as these; or NULL. */
    const struct rows *twin;
};

struct row_reader {
    struct rows rest;
    struct buffer window;
    size_t used;
    struct row_reader *twin;
    bool failed;
    struct error failure;
};

/* $TMPDIR, or else /var/tmp, since /tmp is often memory. */
const char *spool_folder(void);
void spool_free(struct spool *spool);

/* Only a spool's latest stretch can grow. */
struct rows rows_begin(struct spool *spool);
bool rows_add(struct rows *rows, struct packed_row row, struct error *error);
/* For a row that the twin has at the same place, and that so takes next to no room. */
bool rows_add_shared(struct rows *rows, uint64_t hash, struct error *error);

/* Read with {.rest = rows}. A row is valid until the next. row_reader_finish frees the reader, and
 * is false if it was a failure that ended the rows. */
bool row_reader_next(struct row_reader *reader, struct slice *row);
bool row_reader_finish(struct row_reader *reader, struct error *error);
