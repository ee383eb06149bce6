/** Sets and frozensets. */
#pragma once

#include "unwinder/cpython/cpython.h"

struct set_walk {
    struct cpython *py;
    uint64_t table, mask, slot;
    uint64_t left;    // of its items; some are if it ends at damage
    uint64_t skipped; // empty entries
    bool is_cut;      // it gave up, at a limit
};

struct set_walk set_walk_start(struct cpython *py, uint64_t set);
/** The next item, in the set's own order. */
bool set_walk_next(struct set_walk *walk, uint64_t *ret);
