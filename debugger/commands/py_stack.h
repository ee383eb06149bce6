/** A thread's stack as the py-* commands show it. */
#pragma once

#include "unwinder/capture/state/state.h"

struct py_entry {
    enum {
        ENTRY_PYTHON,
        ENTRY_CYTHON,
        ENTRY_NUMBA,
        ENTRY_GPU,
        ENTRY_BUILTIN,
        ENTRY_NOTE, // what the interpreter is doing
    } kind;
    const struct frame *frame;
    uint64_t callable;
    const char *note;
};

struct py_stack {
    VECTOR(struct py_entry) entries; // innermost first
};

void py_stack_make(struct capture *capture, const struct thread *thread, struct arena *arena,
                   struct py_stack *ret);
