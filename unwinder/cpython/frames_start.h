/**
 * Where a thread's list of frames starts. From 3.11 the eval loop may publish a new frame, or its
 * _PyCFrame (a record on the C stack), a few instructions before it links that to the rest. A
 * thread that is caught there has its older frames found through its native stack.
 */
#pragma once

#include "unwinder/cpython/frames.h"
#include "unwinder/image/stack.h"

struct frames_start frames_start_find(struct cpython *py, const struct native_stack *stack,
                                      uint64_t thread_state);
