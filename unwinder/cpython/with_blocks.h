/** The `with` blocks that a frame is inside. */
#pragma once

#include "unwinder/cpython/frames.h"

/** Whether the frame has entered `manager`, an object of a built-in type, and has yet to leave it.
 */
bool with_blocks_hold(struct cpython *py, const struct python_frame *frame, uint64_t manager);
