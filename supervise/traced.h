/** The processes that this one traces. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/memory.h"

struct traced {
    struct arena arena;
    VECTOR(int) pids;
};

/** Processes that have ended, and have yet to be waited for, are left out. */
void traced_list(struct traced *ret);

bool traced_includes(int pid);
