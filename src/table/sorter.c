#include "table/sorter.h"

#include "base/buffer.h"
#include "base/file.h"
#include "base/task.h"
#include "table/bulk.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 4 << 20,
    WINDOWS_SIZE = 16 << 20, /* shared among the runs on disk */
    SMALLEST_WINDOW = 8 << 10,
    WRITE_SIZE = 128 << 10,
    FEW_ENTRIES = 24,
};

/* A stored row is this header, the key and the value. */
struct header {
    uint32_t key_size;
    uint32_t value_size;
};

/* Eight bytes of the key, as a number, settle most comparisons without touching the row. */
struct entry {
    uint64_t word;
    const char *row;
};

struct run {
    char *memory; /* NULL for a run on disk */
    size_t size;
    off_t offset;
    /* While merging: */
    struct slice unread; /* what is at hand, from the current row on */
    size_t fetched;
    struct buffer window;
};

/* A run's place in the tournament. An ended run has the highest word. */
struct player {
    uint64_t word;
    size_t run;
};

struct sorter {
    struct buffer filling;
    /* The task owns these while it runs. */
    struct buffer full, entries;
    struct run *runs;
    size_t run_count;
    size_t memory_left;
    int file;
    off_t file_size;
    struct buffer prefix; /* what every key starts with */
    bool failed;
    struct error error;

    struct task task;
    size_t block_size;
    struct player *losers; /* of each match, as a heap; the winner of all is at 0 */
    bool delivered;        /* the winner's row has been given out */
};

static inline struct sorted_row row_at(const char *stored)
{
    struct header header;
    memcpy(&header, stored, sizeof header);
    const char *key = stored + sizeof header;
    return (struct sorted_row){{key, header.key_size}, {key + header.key_size, header.value_size}};
}

static inline size_t stored_size(const char *stored)
{
    struct sorted_row row = row_at(stored);
    return sizeof(struct header) + row.key.size + row.value.size;
}

static inline uint64_t word_at(struct slice key, size_t depth)
{
    uint64_t word = 0;
    if (key.size >= depth + sizeof word) {
        memcpy(&word, key.data + depth, sizeof word);
        return be64toh(word);
    }
    for (size_t i = depth; i < key.size; i++)
        word |= (uint64_t)(unsigned char)key.data[i] << (56 - 8 * (i - depth));
    return word;
}

/* Sorting a block */

/* Rows lie in a block in the order they came, so their addresses break ties. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->word != b->word)
        return a->word < b->word ? -1 : 1;
    int order = slice_compare(row_at(a->row).key, row_at(b->row).key);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

static void insertion_sort(struct entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct entry moved = entries[i];
        size_t place = i;
        for (; place > 0 && compare_entries(&entries[place - 1], &moved) > 0; place--)
            entries[place] = entries[place - 1];
        entries[place] = moved;
    }
}

static void load_words(struct entry *entries, size_t count, size_t depth)
{
    for (size_t i = 0; i < count; i++)
        entries[i].word = word_at(row_at(entries[i].row).key, depth);
}

/* A radix sort from the highest eight bits in which the words differ. */
static void sort_entries(struct entry *entries, struct entry *spare, size_t count, size_t depth)
{
    enum { DEEPEST = 64 };
    if (count <= FEW_ENTRIES) {
        insertion_sort(entries, count);
        return;
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= entries[i].word ^ entries[0].word;
    if (!differing && depth >= DEEPEST) {
        qsort(entries, count, sizeof *entries, compare_entries);
        return;
    }
    if (!differing) {
        load_words(entries, count, depth + sizeof(uint64_t));
        sort_entries(entries, spare, count, depth + sizeof(uint64_t));
        return;
    }
    int shift = MAXIMUM(56 - __builtin_clzll(differing), 0);
    uint32_t next[257] = {0};
    for (size_t i = 0; i < count; i++)
        next[((entries[i].word >> shift) & 255) + 1]++;
    for (size_t bucket = 1; bucket < 256; bucket++)
        next[bucket] += next[bucket - 1];
    for (size_t i = 0; i < count; i++)
        spare[next[(entries[i].word >> shift) & 255]++] = entries[i];
    memcpy(entries, spare, count * sizeof *entries);
    for (size_t bucket = 0, start = 0; bucket < 256; start = next[bucket++])
        if (next[bucket] - start > 1)
            sort_entries(entries + start, spare, next[bucket] - start, depth);
}

static void narrow_prefix(struct buffer *prefix, struct slice key)
{
    size_t shared = 0;
    while (shared < prefix->size && shared < key.size && prefix->data[shared] == key.data[shared])
        shared++;
    prefix->size = shared;
}

/* Gives the full block's rows in order. */
static struct entry *sort_block(struct sorter *sorter, size_t *row_count)
{
    const char *first = sorter->full.data;
    const char *end = first + sorter->full.size;
    size_t count = 0;
    for (const char *row = first; row < end; row += stored_size(row))
        count++;
    struct entry *entries = must(buffer_reserve(&sorter->entries, 2 * count * sizeof *entries));
    size_t i = 0;
    for (const char *row = first; i < count; row += stored_size(row))
        entries[i++] = (struct entry){word_at(row_at(row).key, 0), row};
    sort_entries(entries, entries + count, count, 0);

    if (sorter->run_count == 0)
        buffer_append(&sorter->prefix, row_at(first).key);
    narrow_prefix(&sorter->prefix, row_at(entries[0].row).key);
    narrow_prefix(&sorter->prefix, row_at(entries[count - 1].row).key);
    *row_count = count;
    return entries;
}

/* Making runs */

static const char *spill_folder(void)
{
    /* /tmp is often memory, which is what spilling is meant to spare. */
    const char *folder = getenv("TMPDIR");
    if (folder && *folder)
        return folder;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static void fail_on_disk(struct sorter *sorter)
{
    sorter->failed = true;
    error_write(&sorter->error,
                "cannot sort in %s: %s; make room there, or set TMPDIR to another folder",
                spill_folder(), strerror(errno));
}

static int open_spill_file(void)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/idem-sort-XXXXXX", spill_folder());
    int file = mkostemp(buffer_text(&path), O_CLOEXEC);
    if (file >= 0)
        unlink(path.data);
    buffer_free(&path);
    return file;
}

static void spill(struct sorter *sorter, struct buffer *rows)
{
    if (sorter->file < 0)
        sorter->file = open_spill_file();
    if (!sorter->failed && (sorter->file < 0 || !file_write_all(sorter->file, buffer_slice(rows))))
        fail_on_disk(sorter);
    sorter->file_size += (off_t)rows->size;
    buffer_clear(rows);
}

static void make_run(void *argument)
{
    struct sorter *sorter = argument;
    struct run run = {.size = sorter->full.size, .offset = sorter->file_size};
    bool stays = run.size <= sorter->memory_left;
    struct buffer rows = {0};
    must(buffer_reserve(&rows, stays ? run.size : 2 * (size_t)WRITE_SIZE));
    size_t count;
    const struct entry *entries = sort_block(sorter, &count);
    for (size_t i = 0; i < count; i++) {
        if (i + 8 < count) {
            __builtin_prefetch(entries[i + 8].row);
            __builtin_prefetch(entries[i + 8].row + 64);
        }
        buffer_append(&rows, slice_make(entries[i].row, stored_size(entries[i].row)));
        if (!stays && (rows.size >= WRITE_SIZE || i == count - 1))
            spill(sorter, &rows);
    }
    if (stays) {
        sorter->memory_left -= run.size;
        run.memory = rows.data;
    } else {
        buffer_free(&rows);
    }
    sorter->runs = must(reallocarray(sorter->runs, sorter->run_count + 1, sizeof run));
    sorter->runs[sorter->run_count++] = run;
}

static bool hand_over_block(struct sorter *sorter, struct error *error)
{
    task_wait(&sorter->task);
    struct buffer spare = sorter->full;
    sorter->full = sorter->filling;
    sorter->filling = spare;
    buffer_clear(&sorter->filling);
    return sorter_check(sorter, error);
}

struct sorter *sorter_new(size_t memory)
{
    struct sorter *sorter = must(calloc(1, sizeof *sorter));
    sorter->memory_left = memory;
    sorter->block_size = MINIMUM(MAXIMUM(memory, SMALLEST_WINDOW), BLOCK_SIZE);
    sorter->file = -1;
    return sorter;
}

bool sorter_add(struct sorter *sorter, struct slice key, struct slice value, struct error *error)
{
    CHECK(!sorter->losers && (key.size | value.size) < (size_t)1 << 30);
    struct header header = {(uint32_t)key.size, (uint32_t)value.size};
    size_t size = sizeof header + key.size + value.size;
    struct buffer *block = &sorter->filling;
    if (block->size + size > sorter->block_size && block->size > 0) {
        if (!hand_over_block(sorter, error))
            return false;
        task_start(&sorter->task, make_run, sorter);
    }
    char *out = mempcpy(must(buffer_reserve(block, size)), &header, sizeof header);
    bulk_copy(bulk_copy(out, key), value);
    block->size += size;
    return true;
}

/* Merging runs */

static inline size_t size_needed(struct slice unread)
{
    return unread.size < sizeof(struct header) ? sizeof(struct header) : stored_size(unread.data);
}

/* Reads on from the run's current row, until that row is whole. */
static void fetch(struct sorter *sorter, struct run *run)
{
    while (run->fetched < run->size && run->unread.size < size_needed(run->unread)) {
        size_t share = MAXIMUM(WINDOWS_SIZE / sorter->run_count, SMALLEST_WINDOW);
        size_t start = run->fetched - run->unread.size;
        size_t size = MINIMUM(MAXIMUM(share, size_needed(run->unread)), run->size - start);
        char *window = must(buffer_reserve(&run->window, size));
        errno = EIO;
        if (pread(sorter->file, window, size, run->offset + (off_t)start) != (ssize_t)size) {
            fail_on_disk(sorter);
            run->unread = (struct slice){0};
            return;
        }
        run->unread = slice_make(window, size);
        run->fetched = start + size;
    }
}

static inline struct player player_of(struct sorter *sorter, size_t index)
{
    struct run *run = &sorter->runs[index];
    if (!run->memory)
        fetch(sorter, run);
    if (run->unread.size == 0)
        return (struct player){UINT64_MAX, index};
    __builtin_prefetch(run->unread.data + 192);
    __builtin_prefetch(run->unread.data + 256);
    return (struct player){word_at(row_at(run->unread.data).key, sorter->prefix.size), index};
}

static bool wins_tie(const struct sorter *sorter, size_t a, size_t b)
{
    struct slice first = sorter->runs[a].unread;
    struct slice second = sorter->runs[b].unread;
    if (first.size == 0 || second.size == 0)
        return first.size > 0;
    int order = slice_compare(row_at(first.data).key, row_at(second.data).key);
    return order ? order < 0 : a < b;
}

/* Leaves the loser in `seat` and returns the winner, with no branch that the data decides. */
static inline struct player play(const struct sorter *sorter, struct player *seat,
                                 struct player challenger)
{
    bool holder_wins = seat->word < challenger.word;
    if (seat->word == challenger.word)
        holder_wins = wins_tie(sorter, seat->run, challenger.run);
    uint64_t mask = -(uint64_t)holder_wins;
    struct player swap = {(seat->word ^ challenger.word) & mask,
                          (seat->run ^ challenger.run) & mask};
    *seat = (struct player){seat->word ^ swap.word, seat->run ^ swap.run};
    return (struct player){challenger.word ^ swap.word, challenger.run ^ swap.run};
}

static struct player play_below(struct sorter *sorter, size_t match)
{
    if (match >= sorter->run_count)
        return player_of(sorter, match - sorter->run_count);
    sorter->losers[match] = play_below(sorter, 2 * match);
    return play(sorter, &sorter->losers[match], play_below(sorter, 2 * match + 1));
}

static void free_working_space(struct sorter *sorter)
{
    buffer_free(&sorter->filling);
    buffer_free(&sorter->full);
    buffer_free(&sorter->entries);
}

bool sorter_start(struct sorter *sorter, struct error *error)
{
    if (!sorter->losers) {
        if (!hand_over_block(sorter, error))
            return false;
        if (sorter->full.size)
            make_run(sorter);
        free_working_space(sorter);
        sorter->losers = must(calloc(sorter->run_count + 1, sizeof *sorter->losers));
    }
    for (size_t i = 0; i < sorter->run_count; i++) {
        struct run *run = &sorter->runs[i];
        run->fetched = run->memory ? run->size : 0;
        run->unread = slice_make(run->memory, run->fetched);
    }
    if (sorter->run_count && !sorter->failed)
        sorter->losers[0] = play_below(sorter, 1);
    sorter->delivered = false;
    return sorter_check(sorter, error);
}

static void advance_winner(struct sorter *sorter)
{
    size_t index = sorter->losers[0].run;
    struct slice *unread = &sorter->runs[index].unread;
    size_t size = stored_size(unread->data);
    *unread = slice_make(unread->data + size, unread->size - size);
    struct player winner = player_of(sorter, index);
    for (size_t match = (index + sorter->run_count) / 2; match > 0; match /= 2)
        winner = play(sorter, &sorter->losers[match], winner);
    sorter->losers[0] = winner;
}

bool sorter_next(struct sorter *sorter, struct sorted_row *row)
{
    if (sorter->run_count == 0)
        return false;
    if (sorter->delivered)
        advance_winner(sorter);
    struct slice unread = sorter->runs[sorter->losers[0].run].unread;
    sorter->delivered = unread.size > 0 && !sorter->failed;
    if (sorter->delivered)
        *row = row_at(unread.data);
    return sorter->delivered;
}

bool sorter_holds_all(const struct sorter *sorter)
{
    return sorter->file_size == 0;
}

bool sorter_check(const struct sorter *sorter, struct error *error)
{
    if (sorter->failed)
        *error = sorter->error;
    return !sorter->failed;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    task_wait(&sorter->task);
    for (size_t i = 0; i < sorter->run_count; i++) {
        free(sorter->runs[i].memory);
        buffer_free(&sorter->runs[i].window);
    }
    if (sorter->file >= 0)
        close(sorter->file);
    free_working_space(sorter);
    buffer_free(&sorter->prefix);
    free(sorter->runs);
    free(sorter->losers);
    free(sorter);
}
