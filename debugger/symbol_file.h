/** The DWARF that gives each Python frame a function, a line and variables in a debugger. */
#pragma once

#include "unwinder/capture/snapshot.h"

/** Write the file, with the functions from `base` up. Returns the addresses that they take. */
uint64_t symbol_file_write(const struct snapshot *snapshot, uint64_t base, struct buffer *out);
