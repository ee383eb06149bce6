/** A fault that the processor raised, in words. */
#pragma once

#include "analysis/fault.h"
#include "unwinder/support/buffer.h"

/** Append a sentence without its full stop. */
void trap_tell(const struct fault *fault, struct buffer *out);
