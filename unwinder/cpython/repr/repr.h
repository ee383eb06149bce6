/** Objects as repr() gives them, for the types that are known. No code runs in the target. */
#pragma once

#include "unwinder/cpython/cpython.h"
#include "unwinder/cpython/repr/repr_limits.h"

/** For a value that was asked for, for a debugger's variables, and for arguments in a backtrace. */
extern const struct repr_limits repr_whole, repr_variable, repr_argument;

/** Append valid UTF-8 without control characters. A damaged object reads `<unreadable at 0x...>`.
 */
void repr_append(struct cpython *py, uint64_t object, const struct repr_limits *limits,
                 struct buffer *out);

/** Whether it reads as one value, as a date or a path does, so that its attributes are of no use.
 */
bool repr_is_value(struct cpython *py, uint64_t object);
