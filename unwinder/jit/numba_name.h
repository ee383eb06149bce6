/** Numba's mangled names. */
#pragma once

#include <stdbool.h>

#include "unwinder/jit/numba_signature.h"

/** Numba makes a function of the body of each prange loop, and names it so. */
#define NUMBA_PRANGE_MARK "__numba_parfor_gufunc_"

enum numba_wrapper {
    NUMBA_BODY,
    NUMBA_CPYTHON_WRAPPER, // unboxes the arguments of a call from Python
    NUMBA_CFUNC_WRAPPER,   // gives the function a C calling convention
    NUMBA_METHOD_WRAPPER,  // calls a method of a jitclass for Python
    NUMBA_GUFUNC_WRAPPER,  // loops over arrays, for vectorize and prange
};

struct numba_name {
    enum numba_wrapper wrapper;
    const char *function; // "sim.scatter"
    const char *symbol;   // for a debugger: the same, with "cpython::" or the like for a wrapper
    bool in_main;         // its module is __main__
    const char *path;     // as `function`, but always with `__main__`
    const char *body;     // the mangled name, without a wrapper's prefix
    struct numba_signature signature;
    bool is_prange;
};

/** Fails for a name that is not Numba's. `main_module`, unless NULL, stands for `__main__`. */
bool numba_name_parse(struct arena *arena, const char *mangled, const char *main_module,
                      struct numba_name *ret);

/** Name a prange loop after the function that it is in, whose symbol is `owner`; that may be NULL.
 */
void numba_name_adopt(struct arena *arena, struct numba_name *loop, const char *owner,
                      const char *main_module);
