/** Which of asyncio's tasks a timer will cancel. Their waits end by themselves. */
#pragma once

#include "unwinder/tasks/task_blocks.h"

/** Note the task's own deadline, and the tasks that its cancellation would reach. */
void task_timeouts_note(struct task_set *set, struct task_entry *task,
                        const struct task_blocks *blocks);

/** Once all are noted, and their waits found: give each wait that a deadline reaches its timeout.
 */
void task_timeouts_spread(struct task_set *set);
