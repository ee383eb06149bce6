/** The Python function that a Numba symbol was compiled from. */
#pragma once

#include "unwinder/cpython/code.h"
#include "unwinder/jit/numba_name.h"

struct snapshot;

/** Its code object. NULL if it is gone, or if several functions could be meant. */
const struct code *numba_source_find(struct snapshot *snapshot, const struct numba_name *name);
