/* A prepared row of the table is its cells, escaped, with a tab after each. */
#include "cli/keys_listing.h"

#include "base/clock.h"
#include "base/escape.h"
#include "cli/keys_print.h"
#include "cli/keys_query.h"
#include "json/write.h"

enum { WIDEST_PADDING = 40, GAP = 2 };

static void widen(struct listing *listing, struct slice cells)
{
    for (size_t i = 0; i + 1 < LISTING_COLUMNS; i++) {
        struct slice cell = slice_cut(&cells, '\t');
        if (cell.size > listing->widths[i]) {
            size_t width = slice_count_characters(cell);
            listing->widths[i] = MAXIMUM(listing->widths[i], MINIMUM(width, WIDEST_PADDING));
        }
    }
}

static void add_cell(struct buffer *cells, struct slice text)
{
    escape_terminal(cells, text);
    buffer_append_byte(cells, '\t');
}

static void add_cells(struct buffer *cells, const struct record *record)
{
    add_cell(cells, slice_of(query_id(record).text));
    add_cell(cells, slice_of(clock_words(record->claimed_at).text));
    add_cell(cells, slice_of(keys_state(record).text));
    if (record->state == RECORD_DONE) {
        buffer_append_integer(cells, record->result.status);
        buffer_append_byte(cells, '\t');
    } else {
        add_cell(cells, record->cause.size ? record->cause : SLICE("-"));
    }
    add_cell(cells, record->terms.space);
    add_cell(cells, record->terms.key);
    add_cell(cells, record->terms.label);
}

struct slice listing_prepare(struct listing *listing, const struct record *record)
{
    buffer_clear(&listing->prepared);
    if (listing->json) {
        json_write(&listing->prepared, keys_describe(record, &listing->scratch));
        arena_reset(&listing->scratch);
    } else {
        add_cells(&listing->prepared, record);
        widen(listing, buffer_slice(&listing->prepared));
    }
    return buffer_slice(&listing->prepared);
}

static void append_row(struct listing *listing, struct slice cells)
{
    size_t padding = 0;
    for (size_t i = 0; i < LISTING_COLUMNS; i++) {
        struct slice cell = slice_cut(&cells, '\t');
        if (cell.size) {
            memset(must(buffer_reserve(&listing->line, padding)), ' ', padding);
            listing->line.size += padding;
            buffer_append(&listing->line, cell);
            padding = 0;
        }
        size_t width = slice_count_characters(cell);
        padding += GAP + listing->widths[i] - MINIMUM(width, listing->widths[i]);
    }
    buffer_append_byte(&listing->line, '\n');
}

static void append_heading(struct listing *listing)
{
    struct slice names =
        slice_of(arena_format(&listing->scratch, "ID\tCLAIMED\t%s\tOUTCOME\tNAMESPACE\tKEY\tWORK",
                              listing->changed ? "WAS" : "STATE"));
    widen(listing, names);
    append_row(listing, names);
}

void listing_print(struct listing *listing, struct slice prepared)
{
    buffer_clear(&listing->line);
    if (listing->json) {
        buffer_append_text(&listing->line, listing->count ? ",\n  " : "[\n  ");
        buffer_append(&listing->line, prepared);
    } else {
        if (!listing->count)
            append_heading(listing);
        append_row(listing, prepared);
    }
    listing->count++;
    fwrite(buffer_text(&listing->line), 1, listing->line.size, listing->stream);
}

void listing_end(struct listing *listing)
{
    if (listing->json)
        fputs(listing->count ? "\n]\n" : "[]\n", listing->stream);
    buffer_free(&listing->prepared);
    buffer_free(&listing->line);
    arena_free(&listing->scratch);
}
