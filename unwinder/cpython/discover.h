/** Finding the CPython in a target. */
#pragma once

#include "unwinder/cpython/cpython.h"

/** Search the target. `ret->state` says what was found; an unknown version also gives a warning. */
void cpython_find(struct modules *modules, struct arena *arena, struct cpython *ret);
/** Start afresh from where an earlier search led. Fails unless that was and still is running. */
bool cpython_reopen(const struct cpython *earlier, struct arena *arena, struct cpython *ret);
