/** Functions and methods, whether of Python, of C or of Cython. */
#pragma once

#include "unwinder/cpython/cpython.h"

struct callable {
    const char *name; // without its class
    uint64_t self;    // what it is bound to; 0 if it is not
};

/** Fails if `object` is no function or method. */
bool callable_read(struct cpython *py, uint64_t object, struct callable *ret);

/** The variable of that name that a Python function has from the one around it; or 0. */
uint64_t callable_free_variable(struct cpython *py, uint64_t function, const char *name);
