/* Sorts any number of rows by a key of bytes, in bounded memory.
 *
 * Rows gather in a block. A full block is sorted on another thread, while the next one fills, and
 * becomes a run: in memory while the budget lasts, then in an unlinked file in $TMPDIR (/var/tmp
 * if unset). Reading merges the runs. An input of one block takes no thread and no file.
 *
 * One thread at a time may use a sorter. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct sorted_row {
    struct slice key;
    struct slice value;
};

/* `memory` is the budget for runs, taken only as needed. Working space adds about 40 MiB. */
__attribute__((returns_nonnull)) struct sorter *sorter_new(size_t memory);
void sorter_free(struct sorter *sorter);

/* Copies the row. Key and value must each be under 1 GiB. Fails when the disk does. */
bool sorter_add(struct sorter *sorter, struct slice key, struct slice value, struct error *error);

/* Ends the adding, and goes to the first row. Call it again to read the rows once more. */
bool sorter_start(struct sorter *sorter, struct error *error);

/* Gives rows in the order of slice_compare on their keys, and rows with equal keys in the order
 * they were added. The row is valid until the next call. False at the end, and on a failure. */
bool sorter_next(struct sorter *sorter, struct sorted_row *row);

/* After sorter_start: whether all rows are in memory, and so stay valid until sorter_free. */
bool sorter_holds_all(const struct sorter *sorter);

/* After the last sorter_next: false if it was a failure that ended the rows. */
bool sorter_check(const struct sorter *sorter, struct error *error);
