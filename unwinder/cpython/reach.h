/** The objects that threads can get at, from their variables and by the names in their code. */
#pragma once

#include "unwinder/cpython/frames.h"

/** Set `py`, and leave the rest zero. The caller frees the arena. */
struct reach {
    struct cpython *py;
    struct arena arena;
    struct address_map held;  // objects that variables lead to
    struct address_map named; // those that only a global's name leads to
    VECTOR(struct reached) pending;
    size_t steps;
    bool calls_release; // some code of the user's that was reached has that name in it
};

void reach_add_stack(struct reach *reach, const struct python_stack *stack);

/**
 * Whether one of those stacks may release the lock: it has it through a variable, or it names it
 * and has code that releases something. Also true if there was too much to search.
 */
bool reach_may_release(const struct reach *reach, uint64_t lock);
