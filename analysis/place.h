/** Where in the user's own code a thread is. */
#pragma once

#include "unwinder/capture/snapshot.h"

/**
 * The first Python, Numba or Cython frame that is not a library's, from `first` or, if that is
 * NULL, from the innermost. Failing that, the first that is. NULL if there is none.
 */
const struct frame *place_of_user(const struct stack *stack, const struct frame *first);
/** The same among Python frames alone. */
const struct frame *place_of_python_caller(const struct stack *stack, const struct frame *first);
