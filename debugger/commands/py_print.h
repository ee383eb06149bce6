/** The py-print command. */
#pragma once

#include "unwinder/capture/state/state.h"
#include "unwinder/cpython/cpython.h"
#include "unwinder/support/buffer.h"

struct py_print {
    struct cpython *py;
    struct arena *arena;
    const struct frame *frame; // the Python or Numba frame that names are looked up in; may be NULL
    const char *expression;
    bool is_in_c; // the selected frame is a native one
    /** What the debugger made of it as C, and of its first name alone; 0 if nothing. */
    uint64_t whole_address, root_address;
};

/**
 * Fails, having written nothing, if the expression is for the debugger to evaluate as C. In C,
 * a built-in does not count: `list` and `object` are common names there.
 */
bool py_print_as_python(const struct py_print *print, struct buffer *out);

/** By the debugger's values, or else as a built-in, or else say that it was not found. */
void py_print_as_c(const struct py_print *print, struct buffer *out);

/** The name that a path of attributes and subscripts starts from; NULL if it is no path. */
const char *py_print_root(const struct py_print *print);
