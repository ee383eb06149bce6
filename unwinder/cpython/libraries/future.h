/** asyncio's futures and tasks: those written in C, and those written in Python. */
#pragma once

#include "unwinder/cpython/cpython.h"

struct future {
    bool is_task, is_done;
    uint64_t loop;
    uint64_t callback; // the first of those that run when it is done; may be 0

    // For a task.
    uint64_t coroutine;
    uint64_t waiter; // the future that it is suspended on; 0 if there is none
    uint64_t name;
};

/** Fails if `object` is no future. */
bool future_read(struct cpython *py, uint64_t object, struct future *ret);

/** A task's name, in the arena; NULL if it has none. */
const char *future_task_name(struct cpython *py, const struct future *task);
