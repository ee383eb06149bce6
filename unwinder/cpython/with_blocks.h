/** The `with` blocks that a frame is inside. */
#pragma once

#include "unwinder/cpython/frames.h"

/**
 * How many slots of the value stack, from `*first`, an exception here would keep. They hold the
 * `__exit__` of each block that has been entered, and not that of one which is still waiting to be.
 */
uint64_t with_blocks_kept_slots(struct cpython *py, const struct python_frame *frame,
                                uint64_t *first);

enum { WITH_BLOCKS_MAX = 32 };

/** The context managers that the frame has entered and has yet to leave. Returns how many. */
size_t with_blocks_managers(struct cpython *py, const struct python_frame *frame,
                            uint64_t ret[static WITH_BLOCKS_MAX]);
/** The object whose bound `__exit__` or `__aexit__` this is; or 0. */
uint64_t with_blocks_manager_of(struct cpython *py, uint64_t method);

/** The object in a slot of the value stack that starts at `first`. */
uint64_t with_blocks_slot(struct cpython *py, uint64_t first, uint64_t index);

/** How many handlers an exception here could pass: those of `except`, `finally` and `with`. */
size_t with_blocks_count_handlers(struct cpython *py, const struct python_frame *frame);
