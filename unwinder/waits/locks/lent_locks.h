/** A plain Lock may be released by hand inside its `with` block, and then be taken by another
 * thread. */
#pragma once

#include "unwinder/cpython/frames.h"

/** For a stack that is inside a block on the lock: whether its code there may have done that. */
bool lent_locks_may_include(struct cpython *py, const struct python_stack *stack, uint64_t lock);
