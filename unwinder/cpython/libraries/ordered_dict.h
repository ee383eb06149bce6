/** An OrderedDict keeps its order in a list of its own, which move_to_end() changes alone. */
#pragma once

#include "unwinder/cpython/object.h"

struct ordered_item {
    uint64_t key, value; // the value is 0 if it was not found within the limits
};

struct ordered_items {
    VECTOR(struct ordered_item) list;
    bool is_cut;
};

/** Read the first `limit` items, into `arena`. Fails if the dict is no OrderedDict. */
bool ordered_dict_read(struct cpython *py, uint64_t dict, size_t limit, struct arena *arena,
                       struct ordered_items *ret);
