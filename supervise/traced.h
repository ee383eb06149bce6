/** The processes that this one traces. */
#pragma once

#include "unwinder/target/proc/procfs.h"

/** Processes that have ended, and have yet to be waited for, are left out. */
struct numbers traced_list(struct arena *arena);
bool traced_includes(int pid);
