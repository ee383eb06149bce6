/** The variables of a Cython function, under their own names, by its debug information. */
#pragma once

#include "unwinder/cpython/frames.h"
#include "unwinder/image/stack.h"

/**
 * A frame that expressions can be evaluated in, for the call of `function` in a native frame; NULL
 * without debug information. `earlier` says how many of its inlined calls further in to pass over.
 */
const struct python_frame *cython_variables_read(struct cpython *py,
                                                 const struct native_frame *frame,
                                                 const char *function, int earlier);
