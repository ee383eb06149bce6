#pragma once

#include "unwinder/snapshot/snapshot.h"

/** "OpenBLAS", "OpenMP" or "TBB", if the thread only waits for that library's work; else NULL. */
const char *idle_pool_of(const struct stack *stack);
