/* A query's rows, fetched on another thread while the caller works on earlier ones. */
#pragma once

#include "table/database.h"

/* Until row_feed_free, the query and its connection belong to the feed. */
struct row_feed *row_feed_new(struct query *query);
/* As query_next. */
const struct cell *row_feed_next(struct row_feed *feed);
void row_feed_free(struct row_feed *feed);
