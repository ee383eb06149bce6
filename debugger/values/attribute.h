/** Looking an attribute up as Python would, as far as that takes no code. */
#pragma once

#include "unwinder/cpython/cpython.h"

/** 0 if it has none that is stored. `*is_computed` then says whether code might give one. */
uint64_t attribute_find(struct cpython *py, uint64_t object, const char *name, bool *is_computed);

/** Whether the object's class defines that method in Python. */
bool attribute_is_python_method(struct cpython *py, uint64_t object, const char *name);
