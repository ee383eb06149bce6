/** The DWARF that gives each Python frame a function, a line and variables in a debugger. */
#pragma once

#include "unwinder/snapshot.h"

/**
 * Write the file, with the functions from `base` up. Returns the addresses that they take. Without
 * `has_rules` it has no unwind rules, which would come before an overlay's.
 */
uint64_t symbol_file_write(const struct snapshot *snapshot, uint64_t base, bool has_rules,
                           struct buffer *out);
