/** The values of Numba frames that can be trusted. */
#pragma once

#include "unwinder/capture/state.h"

/** Fill in `arguments` for each function that Python called and, if asked for, `locals`. */
void numba_values_read(struct capture *capture, struct thread *thread);

/** Whether Numba is set to optimise, which leaves its debug information wrong about values. */
bool numba_values_are_optimised(struct cpython *py);
