/** A misuse of memory that the guard has caught. It is part of a snapshot's evidence. */
#pragma once

#include "unwinder/snapshot/stack.h"

enum misuse_kind {
    MISUSE_NONE,
    MISUSE_GUARD_PAGE,
    MISUSE_DEAD_CANARY, // the write came earlier
    MISUSE_BAD_INDEX,   // in Numba code; there is no block
    MISUSE_FREED_BLOCK,
    MISUSE_FREED_OBJECT,
    MISUSE_DOUBLE_FREE,
    MISUSE_INNER_FREE,
};

struct bad_index {
    int64_t index, length;
    int64_t axis; // -1 if unknown
    VECTOR(int64_t) shape;
};

struct misuse {
    enum misuse_kind kind;
    uint64_t size;
    int64_t offset; // of the access, from the block's start
    bool is_at_exit;
    bool can_be_placed; // another run can put the block where a page catches this write
    int32_t site;       // what tells its allocation from others of its size, in that run
    struct bad_index index;
    const char *type;                            // of a freed object; each pointer may be NULL
    const char *holder;                          // a variable's name
    const struct frame *holder_frame;            // which has that variable
    const struct stack *allocated_by, *freed_by; // only their innermost frames
};
