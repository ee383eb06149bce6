/** The `with` and `async with` blocks that tasks are inside, and so the locks that they hold. */
#pragma once

#include "unwinder/tasks/task_set.h"

enum { TASK_BLOCKS_MAX = 64 };

struct task_blocks {
    uint64_t managers[TASK_BLOCKS_MAX];
    size_t count, steps;
};

/**
 * The context managers that the frames have entered and not left. With those that they hold through
 * `@contextmanager`, an ExitStack, or a generator that they are iterating over.
 */
void task_blocks_list(struct cpython *py, const struct python_stack *stack,
                      struct task_blocks *ret);

/** Record that `holder`, whose frames are `python`, is inside these blocks. */
void task_blocks_note(struct task_set *set, const struct stack *holder,
                      const struct python_stack *python, const struct task_blocks *blocks);

/** NULL unless just one of those that were recorded is inside a block on the lock. */
const struct stack *task_blocks_holder(const struct task_set *set, uint64_t lock);
