/** The argument types at the end of a mangled name, in Numba's own notation. */
#pragma once

#include "unwinder/support/memory.h"

struct numba_signature {
    const char *text; // "(array(float64, 1d, C), int64)"; NULL if it cannot be read
    VECTOR(const char *) types;
};

void numba_signature_parse(struct arena *arena, const char *mangled, struct numba_signature *ret);
