/** The driver's codes, by the names that they have in cudadebugger.h. */
#pragma once

#include "unwinder/image/modules.h"

/** "CUDBG_ERROR_OS_RESOURCES". Only the low half of an internal error's code says which it is. */
const char *codes_error_name(struct arena *arena, uint64_t code);

/** "CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS". */
const char *codes_exception_name(struct arena *arena, uint32_t code);

/** Warn of the error, if any, that the driver in the target has recorded for a debugger. */
void codes_warn_of_driver_error(struct modules *modules);
