/** Frames from what the guard has recorded of a call of the allocator. */
#pragma once

#include "guard/record.h"
#include "unwinder/capture/state/state.h"

/** From the `struct guard_trace` at `address`. NULL if it has no frames. */
const struct stack *guard_traces_read(struct capture *capture, uint64_t address);
/** From a return address, which may be 0, and the Python frames outside it. */
const struct stack *guard_traces_of_frames(struct capture *capture, uint64_t pc,
                                           const struct guard_frame *frames, size_t count);
