/** Files in memory at fixed descriptors, which is how a gdb script can reach the module. */
#pragma once

#include <stddef.h>

#include "jit-reader/wire.h"

/** Put a new file at `slot`. Fails if the debugger uses that descriptor for something else. */
bool slots_fill(int slot, const void *data, size_t size);
/** Take all that are free. Fails unless those before SLOT_FIRST_OBJECT are. */
bool slots_reserve(void);
/** The whole file, to be freed; NULL on failure. */
void *slots_read(int slot, size_t *size);
