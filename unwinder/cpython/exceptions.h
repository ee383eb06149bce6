/** The exceptions of Python 3 that a thread raises or handles, and their tracebacks. */
#pragma once

#include "unwinder/cpython/frames.h"

struct raised {
    uint64_t type;
    uint64_t value;     // before 3.12, it may still be only the arguments, or 0
    uint64_t traceback; // of the frames that it has left; 0 if there are none
};

/** `type` is 0 if the thread is raising none, and before 3.10. */
struct raised exceptions_raised(struct cpython *py, uint64_t thread_state);
struct raised exceptions_from_object(struct cpython *py, uint64_t exception);
/** What sys.exc_info() would give in that thread. */
struct raised exceptions_handled(struct cpython *py, uint64_t thread_state);
/** The exception that a traceback would show before this one. */
struct raised exceptions_cause(struct cpython *py, const struct raised *raised, bool *is_direct);

/** Whether its class or a base has one of `names`, without a module, as for text_matches_any(). */
bool exceptions_is_a(struct cpython *py, const struct raised *raised, const char *names);

/** Without its module. */
const char *exceptions_class_name(struct cpython *py, uint64_t address);

/** The frames that have code of their own, innermost first, each where the exception passed. */
struct python_stack exceptions_frames(struct cpython *py, uint64_t traceback);
