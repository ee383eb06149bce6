/** The part of repr.h for objects that hold no others. Each function fails on a damaged one. */
#pragma once

#include "unwinder/cpython/object.h"

/** None, a number or a string. A string is cut, with "...", where `out` reaches the size `end`. */
bool repr_scalar(struct cpython *py, uint64_t object, enum object_kind kind, size_t end,
                 struct buffer *out);
/** Characters as a str or a bytes would read, by `kind`. */
bool repr_scalar_string(struct cpython *py, struct characters text, enum object_kind kind,
                        size_t end, struct buffer *out);

struct code_points {
    const uint32_t *items;
    size_t count;
    bool is_cut; // the string goes on
};

/** The same for a string that is not in the target as such. */
void repr_scalar_code_points(const struct cpython *py, const struct code_points *text,
                             enum object_kind kind, size_t end, struct buffer *out);

/** The address of a NumPy array's first element; 0 for any other object. */
uint64_t repr_array_data(struct cpython *py, uint64_t object);
