#include "unwinder/cpython/set.h"

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"

enum { ENTRY_SIZE = 16 };

struct set_walk set_walk_start(struct cpython *py, uint64_t set)
{
    return (struct set_walk){.py = py,
                             .table = cpython_field(py, set, py->at.set_table),
                             .mask = cpython_field(py, set, py->at.set_mask),
                             .left = cpython_field(py, set, py->at.set_used)};
}

bool set_walk_next(struct set_walk *walk, uint64_t *ret)
{
    struct cpython *py = walk->py;
    while (walk->left && walk->slot <= walk->mask && !walk->is_cut) {
        uint64_t entry = walk->table + walk->slot++ * ENTRY_SIZE;
        if (!target_read_integer(py->target, entry + py->at.set_entry_key, 8, ret))
            return false;
        // A removed key leaves a marker: a hash of -1 or, in 2.7, a certain string.
        if (*ret && cpython_field(py, entry, py->at.set_entry_hash) != UINT64_MAX &&
            (cpython_since(py, 3, 0) || !object_equals_text(py, *ret, "<dummy key>"))) {
            walk->left--;
            return true;
        }
        walk->is_cut = !dict_may_skip(py, &walk->skipped);
    }
    return false;
}
