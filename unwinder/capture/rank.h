/** A process's place in a parallel job. */
#pragma once

#include "unwinder/cpython/frames.h"

struct rank {
    const char *source; // the variable that gave it, or RANK_FROM_TORCH; NULL if it has no rank
    long number;
    long world_size; // 0 if unknown
};

#define RANK_FROM_TORCH "torch.distributed"

/** The target's environment must have been read. `py` may be NULL. */
void rank_find(const struct target *target, struct cpython *py, bool is_launcher, struct rank *ret);

/** Whether the stack is inside a framework's function that starts workers and waits for them. */
bool rank_stack_is_launchers(const struct python_stack *stack);

/** Whether the source numbers the processes that compute, and not just those that a scheduler
 * started. */
bool rank_is_frameworks(const char *source);
