/** The arguments of a native call that is under way, by its debug information. */
#pragma once

#include "unwinder/image/stack.h"

/** The values of those that point to `struct tag`. Returns how many of `limit` it has found. */
size_t parameters_pointing_to(const struct native_frame *frame, const char *tag, uint64_t *ret,
                              size_t limit);
