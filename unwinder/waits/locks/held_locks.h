/** The `with` blocks that show who holds a lock which records no owner. */
#pragma once

#include "unwinder/cpython/frames.h"

struct lock_block {
    struct python_frame frame; // that has the block
    uint64_t generator;        // the suspended generator or coroutine of that frame; else 0
};

/**
 * Whether the frame is inside a block on `lock`: directly, through a Condition or an ExitStack, or
 * through a generator that it has entered as a context manager. `ret` may be NULL.
 */
bool held_locks_in_frame(struct cpython *py, const struct python_frame *frame, uint64_t lock,
                         struct lock_block *ret);
/** The same for any frame of a stack, unless the stack has let the lock go to wait on a Condition.
 */
bool held_locks_in_stack(struct cpython *py, const struct python_stack *stack, uint64_t lock,
                         struct lock_block *ret);

/**
 * Whether a suspended generator that the stack iterates over, or has in a variable or in a
 * variable's attribute, is inside such a block. `*steps` is shared by the searches, and limits
 * them.
 */
bool held_locks_in_variables(struct cpython *py, const struct python_stack *stack, uint64_t lock,
                             size_t *steps, struct lock_block *ret);
