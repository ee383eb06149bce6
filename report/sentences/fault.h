/** A fault, in words. */
#pragma once

#include "analysis/fault.h"
#include "unwinder/support/buffer.h"

/** "SIGSEGV in thread 7, at address 0x8: null-dereference". */
void fault_tell_headline(const struct fault *fault, struct buffer *out);

/** Each appends a sentence without its full stop, or nothing. NULL ends the list. */
extern void (*const fault_tellers[])(const struct fault *fault, struct buffer *out);
