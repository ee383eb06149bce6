/** A process's place in a parallel job. */
#pragma once

#include "unwinder/cpython/cpython.h"

struct rank {
    const char *source; // the variable that gave it, or RANK_FROM_TORCH; NULL if it has no rank
    long number;
    long world_size; // 0 if unknown
};

#define RANK_FROM_TORCH "torch.distributed"

/** `py` may be NULL, and then only the environment that the process started with is read. */
void rank_find(struct modules *modules, struct cpython *py, struct rank *ret);

/** Whether the source numbers the processes that compute, and not just those that a scheduler
 * started. */
bool rank_is_frameworks(const char *source);
