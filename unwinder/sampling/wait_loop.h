/** Telling the code of a busy wait from that of a loop which does some work. */
#pragma once

#include "unwinder/image/stack.h"

enum loop_kind {
    LOOP_NONE,
    LOOP_WORKS, // each way round it stores something outside the stack
    LOOP_WAITS,
};

/**
 * Whether the frame's function can come round to the frame's pc again. An attempt to take a lock is
 * no store, and calls are passed over.
 */
enum loop_kind wait_loop_around(struct target *target, const struct native_frame *frame);

/** Whether the instruction at `pc`, or the one before, tells the processor of a busy wait. */
bool wait_loop_is_pausing(struct target *target, uint64_t pc);
