/** What the frames of subprocess, multiprocessing and filelock say of a wait in a system call. */
#pragma once

#include "unwinder/cpython/frames.h"

/** The pid of the child that the stack waits for, in the target's own namespace; or 0. */
int library_waits_child(struct cpython *py, const struct python_stack *stack);

/** The Queue, Lock or the like of multiprocessing whose method the stack is in; or 0. */
uint64_t library_waits_shared_object(struct cpython *py, const struct python_stack *stack,
                                     const char **type);

/** The path, as it was given, of the file that the `filelock` package tries to flock; or NULL. */
const char *library_waits_locked_file(struct cpython *py, const struct python_stack *stack,
                                      bool *has_timeout);
