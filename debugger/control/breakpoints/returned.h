/** The value that a `finish` shows. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** The step's frame is returning this object, which may be 0. */
void returned_by_frame(struct control *control, uint64_t object);

/** What the frame returns at `unit`, which is such an instruction, and has begun. */
uint64_t returned_find(struct cpython *py, uint64_t frame, const struct bytecode *bytecode,
                       int unit);

/**
 * Native code's result is a Python object only once the frame that called it has it. No frame
 * records how deep its value stack is, so that is copied: the first slot to change has the result.
 */
void returned_await_call(struct control *control, const struct python_frame *caller);
/** The step is ending. */
void returned_by_call(struct control *control, const struct arrival *arrival);
