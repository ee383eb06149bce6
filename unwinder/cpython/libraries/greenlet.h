/** Greenlets, from version 0.4 of their library on. */
#pragma once

#include "unwinder/cpython/frames.h"
#include "unwinder/cpython/object.h"

struct greenlet {
    uint64_t frame; // the innermost
    struct moved_stack stack;
    bool is_main; // it stands for its thread
};

bool greenlet_is_type(struct cpython *py, const struct object_type *type);

/** Fails unless it is suspended, and has a Python frame. */
bool greenlet_read(struct cpython *py, uint64_t object, struct greenlet *ret);
