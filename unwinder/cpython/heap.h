/** The objects that the garbage collector tracks. */
#pragma once

#include "unwinder/cpython/object.h"
#include "unwinder/cpython/threads.h"

enum { HEAP_MAX_OBJECTS = 10000000 };

enum heap_outcome {
    HEAP_WHOLE,
    HEAP_BROKEN, // by damage, or by a change that was under way
    HEAP_TOO_LARGE,
    HEAP_MISFIT, // the lists are not where the layout has them
};

/** Append those of one interpreter whose type is wanted. `is_wanted` is asked once for each type.
 */
enum heap_outcome heap_find(struct cpython *py, const struct thread_states *states,
                            uint64_t interpreter,
                            bool (*is_wanted)(struct cpython *py, const struct object_type *type),
                            struct arena *arena, struct objects *ret);
/** Why objects may be missing; NULL for HEAP_WHOLE. */
const char *heap_explain(enum heap_outcome outcome);
