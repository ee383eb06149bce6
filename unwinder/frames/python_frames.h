/** The interpreter's frames as a snapshot has them. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Append them to the stack's frames, which must have been given their room. */
void python_frames_add(struct capture *capture, const struct python_stack *python, bool with_locals,
                       struct stack *stack);
