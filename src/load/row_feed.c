#include "load/row_feed.h"

#include "load/relay.h"
#include "table/bulk.h"

#include <stdlib.h>

enum { BATCH_CELLS = 1 << 14, BATCH_BYTES = 1 << 18 };

struct batch {
    struct cell cells[BATCH_CELLS];
    size_t count;
    char bytes[BATCH_BYTES];
    struct arena overflow; /* for the last row */
};

struct row_feed {
    struct query *query;
    size_t width;
    struct batch batches[RELAY_SLOTS];
    struct relay relay;
    struct cell *next, *end;
};

static bool fill(void *argument, size_t slot)
{
    struct row_feed *feed = argument;
    struct batch *batch = &feed->batches[slot];
    struct query *query = feed->query;
    size_t width = feed->width;
    size_t count = 0;
    size_t used = 0;
    const struct cell *row = NULL;
    arena_reset(&batch->overflow);
    while (count + width <= BATCH_CELLS && used < BATCH_BYTES && (row = query_next(query))) {
        for (size_t i = 0; i < width; i++) {
            struct cell *cell = &batch->cells[count++];
            cell->kind = row[i].kind;
            if (!cell_has_bytes(cell)) {
                cell->integer = row[i].integer;
                continue;
            }
            struct slice bytes = slice_make(row[i].bytes.data, row[i].bytes.size);
            if (used + bytes.size > BATCH_BYTES) {
                cell->bytes = arena_copy(&batch->overflow, bytes);
            } else {
                bulk_copy(batch->bytes + used, bytes);
                cell->bytes = slice_make(batch->bytes + used, bytes.size);
            }
            used += bytes.size;
        }
    }
    batch->count = count;
    return row != NULL;
}

struct row_feed *row_feed_new(struct query *query)
{
    struct row_feed *feed = must(calloc(1, sizeof *feed));
    feed->query = query;
    feed->width = query_width(query);
    feed->relay = (struct relay){fill, feed};
    CHECK(feed->width > 0 && feed->width <= BATCH_CELLS);
    return feed;
}

const struct cell *row_feed_next(struct row_feed *feed)
{
    for (size_t slot; feed->next == feed->end;) {
        if (!relay_next(&feed->relay, &slot))
            return NULL;
        feed->next = feed->batches[slot].cells;
        feed->end = feed->next + feed->batches[slot].count;
    }
    feed->next += feed->width;
    return feed->next - feed->width;
}

void row_feed_free(struct row_feed *feed)
{
    relay_stop(&feed->relay);
    for (size_t i = 0; i < RELAY_SLOTS; i++)
        arena_free(&feed->batches[i].overflow);
    free(feed);
}
