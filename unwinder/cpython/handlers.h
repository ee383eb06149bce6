/** What a frame that has caught an exception will do with it. */
#pragma once

#include "unwinder/cpython/frames.h"

/**
 * Whether the frame is in a `finally`, in the exit of a `with`, or in an `except` that must end in
 * a `raise`. The exception came to it at the instruction `raised_at`. Inside that handler,
 * it is handling `inner` later exceptions.
 */
bool handlers_pass_on(struct cpython *py, const struct python_frame *frame, int64_t raised_at,
                      int inner);
