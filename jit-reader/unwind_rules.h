/** The steps that splice Python frames into the stacks of one stop. */
#pragma once

#include <stddef.h>

#include "jit-reader/interface.h"
#include "jit-reader/wire.h"

/** Replace them all. */
void steps_set(const void *steps, size_t size);
bool steps_are_set(void);
const struct wire_step *steps_find(uint64_t pc, uint64_t sp);
/** Whether the frame is still the one that the step was made for. */
bool steps_still_holds(const struct wire_step *step, reader_read_memory *read_memory);
/**
 * Call when a virtual frame has become a thread's innermost. MI's -exec-return runs no hook, and
 * so can pop a frame into a virtual one. This gives the thread the pc that was meant.
 */
void steps_mend_return(const struct wire_step *step, uint64_t pc_offset);
