/** Which of the libraries' classes, if any, an object is an instance of. */
#pragma once

#include "unwinder/cpython/object.h"

enum library_kind {
    LIBRARY_NONE,
    LIBRARY_METHOD,
    LIBRARY_METHOD_WRAPPER,
    LIBRARY_DEQUE,
    LIBRARY_NAMED_TUPLE,
    LIBRARY_STRUCT_SEQUENCE, // a named tuple made in C
    LIBRARY_ENUM,
    LIBRARY_DATE,
    LIBRARY_DATETIME,
    LIBRARY_TIME,
    LIBRARY_TIMEDELTA,
    LIBRARY_TIMEZONE,
    LIBRARY_ZONE_INFO,
    LIBRARY_C_DECIMAL,
    LIBRARY_PYTHON_DECIMAL,
    LIBRARY_PATH,
    LIBRARY_NUMPY_ARRAY,
    LIBRARY_NUMPY_SCALAR,
    LIBRARY_TENSOR,
    LIBRARY_DATA_FRAME,
    LIBRARY_KIND_COUNT,
};

struct library_class {
    enum library_kind kind;
    const struct object_type *base; // the library's own class
    uint64_t fields;                // a namedtuple's tuple of names; a struct sequence's members
    const char *version;            // PyTorch's, for a tensor; may be NULL
    bool has_own_repr;              // a subclass has replaced the library's
};

/** Never NULL. Each type is looked into once. A reader must still check the object's layout. */
const struct library_class *library_class_of(struct cpython *py, uint64_t object);
