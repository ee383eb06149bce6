/** Tuples whose items have names: collections.namedtuple, and C's struct sequences. */
#pragma once

#include "unwinder/cpython/cpython.h"

/** The attribute that gives item `index`. NULL if there is none, or it is no such tuple. */
const char *named_tuple_field(struct cpython *py, uint64_t object, size_t index);
/** What repr() calls the item. os.stat_result has three that only repr() names. */
const char *named_tuple_label(struct cpython *py, uint64_t object, size_t index);
