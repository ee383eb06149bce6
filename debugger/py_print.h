/** The py-print command. */
#pragma once

#include "debugger/values/subscript.h"
#include "unwinder/capture/state.h"

struct py_print {
    struct cpython *py;
    const struct frame *frame; // the Python or Numba frame that names are looked up in; may be NULL
    const char *expression;
    bool is_in_c; // the selected frame is a native one
    /** What the debugger made of it as C, and of its first name alone; 0 if nothing. */
    uint64_t whole_address, root_address;
};

/**
 * Fails, having written nothing, if the expression starts with no Python variable or address. In C,
 * a built-in does not count: `list` and `object` are common names there.
 */
bool py_print_as_python(const struct py_print *print, struct buffer *out);

/** By the debugger's values, or else as a built-in, or else say that it was not found. */
void py_print_as_c(const struct py_print *print, struct buffer *out);

/** What a path leads to from a variable of `print->frame`. */
struct error *py_print_find(const struct py_print *print, const struct path *path,
                            struct part *ret);
