/** Where asyncio keeps track of its tasks. */
#pragma once

#include "unwinder/cpython/object.h"
#include "unwinder/cpython/threads.h"

enum { TASK_LIST_LIMIT = 1000000 };

/**
 * The tasks of every interpreter, in the order of their addresses. Some may be done, and one may
 * come twice. What cannot be read is a warning.
 */
void task_list_read(struct cpython *py, struct modules *modules, const struct thread_states *states,
                    struct arena *arena, struct objects *ret);
