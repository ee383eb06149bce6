/** PyTorch's tensors. Their layout is private, so what is read must agree with itself. */
#pragma once

#include "unwinder/cpython/cpython.h"
#include "unwinder/cpython/libraries/array_shape.h"

enum gradient { GRADIENT_UNKNOWN, GRADIENT_NOT_REQUIRED, GRADIENT_REQUIRED };

struct tensor {
    struct array array; // without `has_elements`, only its dtype and shape
    bool has_elements;  // it is on the CPU, and is just what its storage holds
    const char *device;
    int device_index; // -1 if it has none
    enum gradient gradient;
};

/** Fails for any other object, and if the layout does not fit. */
bool tensor_read(struct cpython *py, uint64_t object, struct tensor *ret);
