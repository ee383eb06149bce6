/** The target's memory, read through the debugger. */
#pragma once

#include "jit-reader/wire.h"
#include "unwinder/target/target.h"

/** For a target's `read_page`. */
bool pages_read(struct target *target, uint64_t address, uint8_t *page);

/** The pages that one kind of work has last read. */
struct pages_habit {
    uint64_t used[WIRE_MAX_PAGES];
    size_t count;
};

/**
 * A stop needs nearly the same pages as the last, and each question to the module wakes both
 * processes. So ask at once for those that were read between the last two of these calls.
 */
void pages_start_stop(const struct target *target, struct pages_habit *own);
void pages_end_stop(void);

/** The target has been written to. */
void pages_note_write(uint64_t address, const void *data, size_t size);
