/** The arrays among the variables of Numba code that was built with debug information. */
#pragma once

#include "unwinder/capture/state/state.h"

/**
 * Add them to `frame->locals`. `depth` counts the frames that were inlined into this one.
 * Optimised code may not keep a variable where its debug information says, so an array is given
 * only if its parts agree with each other, and a number, which cannot be checked, never is.
 */
void numba_arrays_read(struct arena *arena, struct frame *frame, int depth);
