/** What the guard has caught, in words. Each appends one sentence, or nothing. */
#pragma once

#include "analysis/fault.h"
#include "unwinder/support/buffer.h"

/** The fault must have a misuse. */
void misuse_tell(const struct fault *fault, struct buffer *out);
void misuse_tell_allocation(const struct fault *fault, struct buffer *out);
void misuse_tell_release(const struct fault *fault, struct buffer *out);
/** The command that would catch the write that did the damage. */
void misuse_advise(const struct fault *fault, struct buffer *out);
