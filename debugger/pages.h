/** The target's memory, read through the debugger. */
#pragma once

#include "unwinder/target/target.h"

/** For a target's `read_page`. */
bool pages_read(struct target *target, uint64_t address, uint8_t *page);

/**
 * One stop needs nearly the same pages as the last, and each question to the module wakes both
 * processes. So ask at once for those that were read between the last two of these calls.
 */
void pages_start_stop(const struct target *target);
void pages_end_stop(void);

/** The target has been written to. */
void pages_forget(void);
