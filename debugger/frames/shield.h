/** Unwinding for a module that claims every frame, to keep the debugger's Python unwinder from
 * running. */
#pragma once

#include "unwinder/support/buffer.h"

/** Turn the shield on if PYFRAMES_SHIELD says so or, where that is not set, if `is_asked_for`. */
void shield_start(bool is_asked_for);

/** Answer WIRE_FRAME. Nothing is sent for a target that cannot be found. */
void shield_unwind(const struct buffer *payload);
