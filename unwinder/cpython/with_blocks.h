/** The `with` blocks that a frame is inside. */
#pragma once

#include "unwinder/cpython/frames.h"

/** Whether the frame has entered `manager`, an object of a built-in type, and has yet to leave it.
 */
bool with_blocks_hold(struct cpython *py, const struct python_frame *frame, uint64_t manager);

/**
 * How many slots of the value stack, from `*first`, an exception here would keep. They hold the
 * `__exit__` of each block that has been entered, and not that of one which is still waiting to be.
 */
uint64_t with_blocks_kept_slots(struct cpython *py, const struct python_frame *frame,
                                uint64_t *first);
