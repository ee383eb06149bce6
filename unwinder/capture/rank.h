/** A process's place in a parallel job. */
#pragma once

#include "unwinder/cpython/frames.h"
#include "unwinder/snapshot/snapshot.h"

/** The target's environment must have been read. `py` may be NULL. */
void rank_find(const struct target *target, struct cpython *py, bool is_launcher, struct rank *ret);

/** Whether the stack is inside a framework's function that starts workers and waits for them. */
bool rank_stack_is_launchers(const struct python_stack *stack);
