/** Where tasks and threads meet. */
#pragma once

#include "unwinder/tasks/task_set.h"

/**
 * Find the thread of each of asyncio's tasks, and the calls that executors are running. A task that
 * is running gets the rest of its frames from its thread.
 */
void task_threads_place(struct task_set *set);

/** Find the threads that wait for the result of a task. */
void task_threads_find_waits(struct task_set *set);

/** Put those in the threads' waits. This reads nothing of the target. */
void task_threads_complete(struct task_set *set);
