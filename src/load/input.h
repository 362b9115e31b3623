/* Where every source delivers its rows: the columns met so far, and what each has held. */
#pragma once

#include "load/csv.h"
#include "load/name.h"
#include "load/settings.h"

#define NO_COLUMN SIZE_MAX

struct input_column {
    const char *name;
    const char *folded;      /* for matching */
    const char *source_type; /* PostgreSQL's name for it, if that is where it comes from */
    unsigned seen;           /* see load/profile.h */
    bool unnamed;
    const char *first_text; /* the start of the value that made it text, in a delimited file */
    row_place first_text_place;
};

struct input {
    const struct load_settings *settings;
    struct arena *arena;
    bool for_postgres;
    /* Receives each row, which is in `row`. */
    bool (*take)(void *receiver, row_place place, struct error *error);
    void *receiver;
    struct progress *progress;

    struct input_column *columns; /* those of --set come first */
    size_t count;
    size_t constant_count;
    struct field row[MOST_COLUMNS];
    int64_t rows;
    bool is_sparse;       /* JSON: a row need not mention a column that it has no value for */
    const char **sources; /* their names; NULL for a query */
    size_t source_count;
    struct buffer scratch;
};

/* Adds the columns of --set. */
bool input_begin(struct input *input, struct error *error);
void input_free(struct input *input);

void input_begin_source(struct input *input, const char *name);

/* Both match names whatever their case and the spaces around them. */
size_t input_find(const struct input *input, const char *name);
/* Finds or adds the column. */
bool input_column(struct input *input, struct slice name, size_t *position, struct error *error);

/* Gives a column to each of a header's names: "column_3" for an empty one, "total_2" for a
 * repeated one. */
bool input_header(struct input *input, const struct field *names, size_t count, size_t *positions,
                  struct error *error);

/* The source has filled `row`, past the constants. */
bool input_deliver(struct input *input, int64_t line, struct error *error);

/* Appends "orders.csv:12". */
void input_describe_place(const struct input *input, row_place place, struct buffer *out);
/* To end a message: why the columns may not be those that the user has in mind, or "". */
const char *input_advice(const struct input *input);
/* Lists the columns that there are, and gives false. */
bool input_fail_to_find(const struct input *input, const char *option, const char *name,
                        struct error *error);
/* Puts the place before the error's message, and gives false. */
bool input_fail_at(const struct input *input, row_place place, struct error *error);
