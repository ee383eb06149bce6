/** What the program calls an object. */
#pragma once

#include "unwinder/cpython/frames.h"

/** Such as "journal", "self.lock" or "locks[1]", as seen from these frames. NULL if none leads to
 * it. */
const char *object_name_find(struct cpython *py, const struct python_stack *stack, uint64_t object);
