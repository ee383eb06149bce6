/** The Python function that a Numba symbol was compiled from. */
#pragma once

#include "unwinder/capture/state/state.h"

/** The function's code object. NULL if it is gone, or if several functions could be meant. */
const struct code *numba_source_find(struct capture *capture, const struct numba_name *name);

/**
 * Python calls a jitclass's method through a function that Numba generates, with the code `caller`.
 * Gives the method's code and its name, or NULL if this is no such function.
 */
const struct code *numba_source_find_method(struct capture *capture, const struct numba_name *name,
                                            const struct code *caller, const char **function);
