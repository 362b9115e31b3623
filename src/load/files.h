/* Reads the files of a load, each in its own format, into the input. */
#pragma once

#include "load/input.h"
#include "load/text_file.h"

struct file_source {
    struct input *input;
    struct text_file text_file;
    int64_t bytes_before; /* of the earlier files, for the progress bar */
};

bool files_read(struct input *input, struct error *error);
/* By its ending, or FORMAT_AUTO. */
enum load_format format_of_name(const char *path);

/* For the readers of each format: text_file_more, with the progress shown. */
bool file_source_more(struct file_source *source, struct error *error);

/* A delimiter of zero is found from the text. */
bool csv_source_read(struct file_source *source, char delimiter, struct error *error);
/* Objects one after another, or in an array. */
bool json_source_read(struct file_source *source, struct error *error);
