/** The driver's codes, by the names that they have in cudadebugger.h. */
#pragma once

#include "unwinder/image/modules.h"

/** "CUDBG_ERROR_OS_RESOURCES". Only the low half of an internal error's code says which it is. */
const char *codes_error_name(struct arena *arena, uint64_t code);

/** "CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS", or "exception 99" for one that is newer than we are. */
const char *codes_exception_name(struct arena *arena, uint32_t code);

/** "block", for the threads that a barrier waits for. NULL for no barrier, or an unknown kind. */
const char *codes_barrier_scope(uint32_t code);

/** Warn of the error, if any, that the driver in the target has recorded for a debugger. */
void codes_warn_of_driver_error(struct modules *modules);
