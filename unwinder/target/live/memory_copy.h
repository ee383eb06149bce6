/** A copy of all that a process can write privately, so that it may run on while that is read. */
#pragma once

#include "unwinder/target/target.h"

struct copied_range {
    uint64_t start, end;
    uint8_t *bytes; // NULL for pages that were never touched
};

struct memory_copy {
    struct arena arena;
    VECTOR(struct copied_range) ranges; // in order
    uint8_t *block;
    size_t size, room;
    bool is_taken;
};

/** About how long a copy would take. */
int64_t memory_copy_cost_ms(int pid);

/** Fails if there is not memory to spare for a copy. */
bool memory_copy_is_possible(struct memory_copy *copy, const struct target *target);
/** Then get that memory, which takes longer than to fill it. The process may run meanwhile. */
void memory_copy_prepare(struct memory_copy *copy);
/** The process must stand still. */
bool memory_copy_take(struct memory_copy *copy, const struct target *target, int memory);

/** Fails if the page is not of the kind that is copied. */
bool memory_copy_read_page(const struct memory_copy *copy, uint64_t address, uint8_t *page);

void memory_copy_deinit(struct memory_copy *copy);
