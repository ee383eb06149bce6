/** Finding the CPython in a target. */
#pragma once

#include "unwinder/cpython/cpython.h"

/** Search the target. `ret->state` says what was found; an unknown version also gives a warning. */
void cpython_find(struct modules *modules, struct cpython *ret);
/** As cpython_find(), in one module. */
void cpython_open(struct module *module, struct cpython *ret);
