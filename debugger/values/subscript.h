/** Subscripts of sequences, dicts and arrays, with no code run. */
#pragma once

#include "debugger/values/path.h"
#include "unwinder/cpython/array.h"
#include "unwinder/support/error.h"

/** An object, or a part of one that is no object itself. */
struct part {
    uint64_t object;
    enum { PART_WHOLE, PART_RANGE, PART_ARRAY, PART_SHAPE } kind;
    uint64_t first, count; // of its items, its characters or its axes
    bool is_one_extent;    // of the shape
    struct array array;
};

/** `key` is the object that a STEP_PATH leads to. */
struct error *subscript_apply(struct cpython *py, const struct path_step *step, uint64_t key,
                              struct part *part);

void subscript_append_part(struct cpython *py, const struct part *part, struct buffer *out);
