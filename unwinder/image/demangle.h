/** Symbols as people read them. */
#pragma once

#include "unwinder/support/memory.h"

/** Demangled, and without a version or a suffix such as `.cold`. */
const char *demangle_symbol(struct arena *arena, const char *name);
/** A C++ type, from the name in its type_info. */
const char *demangle_type(struct arena *arena, const char *mangled);
