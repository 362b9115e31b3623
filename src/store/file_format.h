/* The SQLite file of a store: making a new one, and recognising one before anything touches it. */
#pragma once

#include "db/sqlite.h"
#include "store/file_site.h"

#define FORMAT_APPLICATION_ID 0x6964656d /* "idem" */
#define FORMAT_PAGE_SIZE 4096

/* Makes the file, unless another process has just done so. It appears whole or not at all, so a
 * file that is empty or lacks the tables is always a damaged one. */
bool format_create(struct site *site, int64_t wait, struct error *error);

/* Refuses, untouched, a file that is empty, foreign or newer. Until told otherwise, the connection
 * does not checkpoint when it closes. */
sqlite3 *format_open(struct site *site, int64_t wait, struct error *error);
