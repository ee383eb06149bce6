/** The instructions at which the lines of a .pyx file start, for breakpoints and steps. */
#pragma once

#include "unwinder/capture/state/program.h"

struct cython_start {
    uint64_t address;
    const char *function, *file;
    int line;
    int depth;     // of the inlined calls that it is in
    bool is_first; // it is the line's first statement of C, and not a later part of it
};

struct cython_starts {
    VECTOR(struct cython_start) list;
};

/** Which to look for. Each field may be 0. */
struct cython_wish {
    uint64_t low, high; // addresses
    int line;           // the first that has code, from this one on, in a file of that name
    const char *file;
};

/** Append them, by address within a function. The program owns their strings. */
void cython_starts_find(struct program *program, struct module *module, struct cython_wish wish,
                        struct arena *arena, struct cython_starts *ret);
