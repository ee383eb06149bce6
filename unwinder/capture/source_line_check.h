/** Whether a source could be the one that a code object was compiled from. */
#pragma once

#include "unwinder/cpython/code.h"

/**
 * `line` is that of the instruction at byte `offset`, which is negative if it is unknown. The
 * source must define the function where the code says, and have on that line only calls that the
 * code makes. From 3.11 the instruction's columns must fit too.
 */
bool source_line_fits(struct cpython *py, const struct code *code, int line, int64_t offset,
                      const struct strings *source);
