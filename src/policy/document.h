/* Reading the YAML file's values, with errors that name the file, the line and the key. */
#pragma once

#include "base/buffer.h"
#include "base/option.h"
#include "json/value.h"

struct document {
    const char *path;
    struct arena *arena;
    struct error *error;
};

/* Both return false. document_blame puts the place before the message that is already there. */
PRINTF_LIKE(3, 4)
bool document_fail(const struct document *document, const struct json *at, const char *format, ...);
bool document_blame(const struct document *document, const struct json *at);

/* `mapping` must be one, and may hold only the keys of `table` and the space-separated `others`. */
bool document_check_keys(const struct document *document, const struct json *mapping,
                         const struct option *table, const char *others);

/* The terminated text of a scalar that is not empty. */
bool document_text(const struct document *document, const struct json *member, struct slice *text);
/* The same for each item of a list. A lone scalar is a list of one, and NULL a list of none. */
bool document_list(const struct document *document, const struct json *member,
                   struct option_list *list);

bool document_check_pointer(const struct document *document, const struct json *at,
                            struct slice pointer);

/* Sets one option, or each one of `table` that `mapping` names. */
bool document_set(const struct document *document, const struct json *member,
                  const struct option *option, void *settings);
bool document_set_all(const struct document *document, const struct json *mapping,
                      const struct option *table, void *settings);

/* The member that sets the option of this name, however it is spelt, or NULL. */
const struct json *document_get(const struct json *mapping, const char *name);

/* A relative path starts from the file's folder, so that the working directory does not matter. */
const char *document_path(const struct document *document, const char *path);
/* Reads, into the arena, the file at a path that `member` gave. Drops a byte order mark. */
bool document_read(const struct document *document, const struct json *member, const char *path,
                   struct slice *text);

/* The secrets that secret_env and secret_file lead to; perhaps none. */
bool document_secrets(const struct document *document, const struct json *mapping,
                      struct option_list *secrets);
