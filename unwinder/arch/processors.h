/** The processors that have a table. */
#pragma once

#include "unwinder/arch/arch.h"

/** NULL ends the list. */
extern const struct arch *const processors[];

/** Each of these gives NULL for one that has no table. */
const struct arch *processors_by_machine(uint64_t elf_machine);
const struct arch *processors_by_name(const char *name);

/** The one that this program runs on, and so that of a local process. */
const struct arch *processors_host(void);
