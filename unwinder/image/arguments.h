/** The arguments of a native call that is under way, without debug information. */
#pragma once

#include "unwinder/image/stack.h"

/**
 * Argument `number`, from 0, of the call that made `frame`. It is found where the function copied
 * it to a register that calls preserve, or where its caller loaded a constant.
 */
bool arguments_recover(struct modules *modules, const struct native_stack *stack,
                       const struct native_frame *frame, int number, uint64_t *ret);
