/** What glibc's loader has left in memory of a library that is no longer as it was loaded. */
#pragma once

#include "unwinder/image/modules.h"

/** Overwriting a mapped file drops the process's own copies of its pages, relocations and all. */
bool loader_traces_lost_relocations(struct modules *modules, struct module *module);
/** Whether the heap has the freed record of a library that held `address`, and where that began. */
bool loader_traces_find_unloaded(struct target *target, uint64_t address, uint64_t *start);
