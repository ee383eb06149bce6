/** Exceptions that are on their way out of a frame, from 3.10, and their tracebacks. */
#pragma once

#include "unwinder/cpython/frames.h"

struct raised {
    uint64_t type;
    uint64_t value;     // before 3.12, it may still be only the arguments, or 0
    uint64_t traceback; // of the frames that it has left; 0 if there are none
};

/** `type` is 0 if the thread is raising none. */
struct raised exceptions_raised(struct cpython *py, uint64_t thread_state);
struct raised exceptions_from_object(struct cpython *py, uint64_t exception);

/** Whether its class or a base has one of `names`, without a module, as for text_matches_any(). */
bool exceptions_is_a(struct cpython *py, const struct raised *raised, const char *names);

/** Without its module. */
const char *exceptions_class_name(struct cpython *py, uint64_t address);

/** The frames that have code of their own, innermost first, each where the exception passed. */
struct python_stack exceptions_frames(struct cpython *py, uint64_t traceback);
