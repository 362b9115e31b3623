#include "store/file_finder.h"

enum {
    /* Each load reads every tag, so after this many a process takes all shards. */
    MOST_PARTIAL_LOADS = 4,
    STALE_ENTRIES_ALLOWED = 4096,
};

void finder_init(struct finder *finder, struct tables *tables, bool resident)
{
    *finder = (struct finder){.tables = tables, .resident = resident};
}

static void unload(struct finder_memory *memory)
{
    tag_index_free(&memory->index);
    *memory = (struct finder_memory){0};
}

void finder_free(struct finder *finder)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        unload(&finder->memory[i]);
    buffer_free(&finder->gone);
    buffer_free(&finder->places);
}

static int64_t family_of(const struct digest *slot)
{
    _Static_assert(ROW_FAMILY_BYTES == 2, "families are stored as 16 bits");
    return slot->bytes[0] << 8 | slot->bytes[1];
}

static bool remember(void *context, const struct place *place, struct error *error)
{
    struct finder *finder = context;
    struct finder_memory *memory = &finder->memory[place->table];
    int64_t now = finder->tables->now;
    return !memory->holds[tag_shard_of(place->tag)] ||
           tag_index_add(&memory->index, place->tag, place->id, place->expires_at, now) ||
           error_set(error, "out of memory");
}

/* Each entry lands at a random place in memory, so a load fetches many places before it waits. */
struct loader {
    struct finder *finder;
    struct place waiting[64];
    size_t count;
};

static bool remember_waiting(struct loader *loader, struct error *error)
{
    for (size_t i = 0; i < loader->count; i++)
        tag_index_prefetch(&loader->finder->memory[loader->waiting[i].table].index,
                           loader->waiting[i].tag);
    for (size_t i = 0; i < loader->count; i++)
        if (!remember(loader->finder, &loader->waiting[i], error))
            return false;
    loader->count = 0;
    return true;
}

static bool remember_soon(void *context, const struct place *place, struct error *error)
{
    struct loader *loader = context;
    loader->waiting[loader->count++] = *place;
    return loader->count < COUNT_OF(loader->waiting) || remember_waiting(loader, error);
}

/* Reads the shard of `tag` into memory, or all of them. */
static bool load(struct finder *finder, enum table table, uint64_t tag, struct error *error)
{
    struct finder_memory *memory = &finder->memory[table];
    size_t rows = (size_t)finder->tables->rows[table];
    memory->loads++;
    memory->fresh = true;
    memory->reload_at = 2 * rows + STALE_ENTRIES_ALLOWED;
    memory->holds[tag_shard_of(tag)] = true;
    bool whole = finder->resident || memory->loads > MOST_PARTIAL_LOADS;
    if (whole) {
        memset(memory->holds, true, sizeof memory->holds);
        if (!tag_index_reserve(&memory->index, rows))
            return error_set(error, "out of memory");
    }
    struct loader loader = {finder};
    return tables_list(finder->tables, table, whole ? LIST_ALL : LIST_SHARD,
                       (int64_t)tag_shard_of(tag), remember_soon, &loader, error) &&
           remember_waiting(&loader, error);
}

void finder_forget(struct finder *finder, const struct place *place)
{
    /* An entry from a transaction that failed has an id that the next row may yet get. */
    if (finder->memory[place->table].loads && place->id < finder->tables->next_id)
        buffer_append(&finder->gone, slice_make(place, sizeof *place));
}

/* A new row of another process has usually replaced one with the same tag. */
static bool learn(void *context, const struct place *place, struct error *error)
{
    struct finder *finder = context;
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        struct place old = {.table = table, .tag = place->tag};
        size_t position = 0;
        while ((old.id = tag_index_next(&finder->memory[table].index, old.tag, &position))) {
            bool exists = true;
            if (!tables_has(finder->tables, &old, &exists, error))
                return false;
            if (!exists)
                finder_forget(finder, &old);
        }
    }
    return remember(finder, place, error);
}

bool finder_begin(struct finder *finder, struct error *error)
{
    struct tables *tables = finder->tables;
    finder->marked_family = -1;
    /* Claims that another process released leave no trace, and never expire. */
    struct finder_memory *unsettled = &finder->memory[TABLE_UNSETTLED];
    if (unsettled->index.count > unsettled->reload_at)
        unload(unsettled);

    for (enum table table = 0; table < TABLE_COUNT; table++) {
        if (!finder->memory[table].loads) {
            if (finder->resident && !load(finder, table, 0, error))
                return false;
        } else if (finder->known_below < tables->next_id &&
                   !tables_list(tables, table, LIST_SINCE, finder->known_below, learn, finder,
                                error)) {
            return false;
        }
    }
    finder->known_below = tables->next_id;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        finder->memory[i].fresh = false;
    return true;
}

void finder_end(struct finder *finder, bool committed)
{
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        /* The load may have failed, or missed a row whose removal has now been undone. */
        if (finder->memory[i].fresh && !committed)
            unload(&finder->memory[i]);
        finder->memory[i].fresh = false;
    }
    if (committed) {
        const struct place *gone = (const void *)finder->gone.data;
        for (size_t i = 0; i < finder->gone.size / sizeof *gone; i++)
            tag_index_remove(&finder->memory[gone[i].table].index, gone[i].tag, gone[i].id);
        finder->known_below = finder->tables->next_id;
    }
    buffer_clear(&finder->gone);
}

static bool search_memory(struct finder *finder, enum table table, uint64_t tag,
                          struct error *error)
{
    struct finder_memory *memory = &finder->memory[table];
    if (!memory->holds[tag_shard_of(tag)] && !load(finder, table, tag, error))
        return false;
    struct place place = {.table = table, .tag = tag};
    size_t position = 0;
    while ((place.id = tag_index_next(&memory->index, tag, &position)))
        if (!place_collect(&finder->places, &place, error))
            return false;
    return true;
}

bool finder_search(struct finder *finder, enum table table, const struct digest *slot, uint64_t tag,
                   const struct place **places, size_t *count, struct error *error)
{
    bool in_memory = finder->memory[table].holds[tag_shard_of(tag)];
    if (!in_memory && !tables_is_family_marked(finder->tables, family_of(slot), &in_memory, error))
        return false;
    buffer_clear(&finder->places);
    bool searched = in_memory ? search_memory(finder, table, tag, error)
                              : tables_list(finder->tables, table, LIST_TAG, (int64_t)tag,
                                            place_collect, &finder->places, error);
    *places = (const void *)finder->places.data;
    *count = finder->places.size / sizeof **places;
    return searched;
}

bool finder_append(struct finder *finder, const struct row *row, uint64_t tag, struct error *error)
{
    if (finder->resident && finder->marked_family != family_of(&row->slot)) {
        finder->marked_family = family_of(&row->slot);
        if (!tables_mark_family(finder->tables, finder->marked_family, error))
            return false;
    }
    struct place place;
    return tables_append(finder->tables, row, tag, !finder->resident, &place, error) &&
           remember(finder, &place, error);
}

void finder_sweep(struct finder *finder)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        tag_index_sweep(&finder->memory[i].index, finder->tables->now);
}
