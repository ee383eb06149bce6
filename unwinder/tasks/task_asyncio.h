/** asyncio's tasks, and what they wait for. */
#pragma once

#include "unwinder/tasks/task_set.h"

/** Add those that are not done, with their frames, names and states. */
void task_asyncio_read(struct task_set *set);

/** Find what a suspended one waits for. */
void task_asyncio_find_wait(struct task_set *set, struct task_entry *task);
/** If that is a lock, find who holds it. The blocks of all tasks must have been noted. */
void task_asyncio_find_holder(struct task_set *set, struct task_entry *task);

typedef void task_visitor(struct task_set *set, struct task_entry *task, struct task_entry *found);

/**
 * Visit the unfinished tasks that `object` stands for: it is a task, a gather, or a set or a list
 * of those. Returns whether there was nothing else in it that is yet to be done.
 */
bool task_asyncio_visit(struct task_set *set, struct task_entry *task, uint64_t object,
                        task_visitor *visit);
