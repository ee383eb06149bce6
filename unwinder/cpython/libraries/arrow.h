/** PyArrow's arrays of strings, in which pandas keeps its labels if PyArrow is installed. */
#pragma once

#include "unwinder/cpython/object.h"

struct arrow_strings {
    uint64_t chunks, chunk_count, length;
};

/** Fails unless it is a pyarrow.ChunkedArray that holds together. It may be of any type. */
bool arrow_read(struct cpython *py, uint64_t object, struct arrow_strings *ret);
/** Where string `index` has its UTF-8. Fails if the array is of another type, or has nulls. */
bool arrow_string(struct cpython *py, const struct arrow_strings *array, uint64_t index,
                  struct characters *ret);
