/** The part of repr.h for the classes of library_class.h. */
#pragma once

#include "unwinder/cpython/repr/printer.h"

/** Fails, with nothing written, for any other object and for one whose layout does not fit. */
bool repr_library(struct printer *printer, uint64_t object, const struct object_type *type);
bool repr_library_is_value(struct cpython *py, uint64_t object);
