/**
 * Pages for single blocks, between guard pages. Page faults are what cost time, so the pages of a
 * freed block are mostly used again. The caller serialises all of these.
 */
#pragma once

#include "guard/state.h"

struct link {
    struct block *older, *newer;
};

struct block {
    struct guard_block record;
    struct link by_age, by_size;
    uint16_t site, line; // whose shares it counts towards
    uint8_t reallocations;
    bool is_object;
};

extern __attribute__((visibility("hidden"))) size_t slots_page_size, slots_limit;

/** Fails if there is no room for any. */
bool slots_start(void);
/** With a mapping of at least `size` accessible bytes; NULL if there is none. */
struct block *slots_take(size_t size, bool *is_zeroed);
/** With `seals`, the pages stay inaccessible for as long as there is room. */
void slots_give_back(struct block *block, bool seals);
/** Unmap all that are not live. Returns whether there were any. */
bool slots_release_spare(void);

static inline struct block *slots_at(size_t index)
{
    return (struct block *)pyframes_guard.blocks + index; // NOLINT(performance-no-int-to-ptr)
}

static inline uint64_t slots_first_byte(const struct block *block)
{
    return block->record.mapping + slots_page_size;
}

static inline uint64_t slots_room(const struct block *block)
{
    return block->record.mapping_size - 2 * slots_page_size;
}
