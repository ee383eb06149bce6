/** A stopped thread of a local process, which the module reads and writes for us. */
#pragma once

#include "jit-reader/wire.h"
#include "unwinder/target/target.h"

/** Fails for a thread that is running, or that the debugger does not trace. */
bool traced_thread_read(const struct target *target, int tid, struct target_thread *ret);

/** Give it another pc and sp. The debugger must then drop the registers that it has cached. */
bool traced_thread_move(const struct target *target, int tid, uint64_t pc, uint64_t sp);

/** Write to its process. */
bool traced_thread_write(int tid, uint64_t address, const void *data, size_t size);
