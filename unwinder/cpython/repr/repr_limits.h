/** How much of an object a repr shows, and in which spelling. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { REPR_MAX_DEPTH = 16 };

struct repr_limits {
    size_t length; // in bytes; near it the text is cut, with "..."
    int depth;
    bool attributes; // of instances, and the elements of arrays
    bool is_remote;  // spell as CPython's gdb extension does: `<Foo(x=1) at remote 0x7f00>`
};
