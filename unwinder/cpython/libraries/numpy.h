/** NumPy's arrays and scalars. */
#pragma once

#include "unwinder/cpython/cpython.h"
#include "unwinder/cpython/libraries/array_shape.h"

/** A scalar reads as an array of rank 0. Fails for any other object, and for a damaged one. */
bool numpy_read(struct cpython *py, uint64_t object, struct array *ret);
