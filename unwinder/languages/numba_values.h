/** The values of Numba frames that can be trusted. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Fill in `arguments` for each function that Python called and, if asked for, `locals`. */
void numba_values_read(struct capture *capture, struct thread *thread);

/**
 * Whether the types in a Numba frame's signature are those of its Python function's parameters. A
 * part that Numba has lifted out, such as a prange loop, takes other things.
 */
bool numba_values_has_parameters(struct capture *capture, const struct frame *frame);
/** "argument 1" and so on, if its Python function was not found. */
const char *numba_values_parameter_name(struct capture *capture, const struct frame *frame,
                                        size_t index);

/** Whether Numba is set to optimise, which leaves its debug information wrong about values. */
bool numba_values_are_optimised(struct cpython *py);
