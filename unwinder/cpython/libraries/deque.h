/** collections.deque, which keeps its items in a chain of blocks. */
#pragma once

#include "unwinder/cpython/cpython.h"

/** Fails if it is no deque, or does not hold together. */
bool deque_length(struct cpython *py, uint64_t object, uint64_t *ret);
/** Fails as well if the deque has no `maxlen`. */
bool deque_max_length(struct cpython *py, uint64_t object, uint64_t *ret);
/** Put up to `limit` objects in `ret`, from index `first` on. Returns how many. */
size_t deque_items(struct cpython *py, uint64_t object, uint64_t first, size_t limit,
                   uint64_t *ret);
