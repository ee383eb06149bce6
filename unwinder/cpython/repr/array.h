/** Arrays of numbers, whichever library made them. */
#pragma once

#include "unwinder/cpython/cpython.h"
#include "unwinder/cpython/libraries/array_shape.h"

/** Read a NumPy array, a NumPy scalar, whose rank is 0, or a dense tensor on the CPU. */
bool array_read(struct cpython *py, uint64_t object, struct array *ret);

/**
 * Append the item at `address` as Python writes such a value. Fails for ITEM_OTHER and ITEM_OBJECT,
 * and if it cannot be read.
 */
bool array_append_item(struct cpython *py, const struct array *array, uint64_t address,
                       struct buffer *out);
/** A number of `size` bytes at `address`, in the array's byte order. */
bool array_read_bits(struct cpython *py, const struct array *array, uint64_t address, size_t size,
                     uint64_t *ret);
