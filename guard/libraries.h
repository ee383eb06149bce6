/** What the guard knows of the loaded libraries, and what it changes in them. */
#pragma once

#include "guard/state.h"

struct range {
    uintptr_t start, size;
};

enum { RANGE_GUARD, RANGE_INTERPRETER, RANGE_LIBC, RANGE_LOADER, RANGE_CTYPES, RANGES };

extern __attribute__((visibility("hidden"))) struct range libraries_ranges[RANGES];

/** As NumPy's PyDataMemAllocator. */
struct array_allocator {
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *pointer, size_t size);
    void (*release)(void *context, void *pointer, size_t size);
};

/** NumPy is given `arrays` when it is loaded, in the place of its cache of small blocks. */
void libraries_start(const struct array_allocator *arrays);
/** Look for those of the few that matter which have yet to be found. */
void libraries_scan(void);

struct redirection {
    const char *name;
    uintptr_t function;
};

/** Make a look-up of each name in libc itself, as by CDLL("libc.so.6"), give its function. */
void libraries_redirect(const struct redirection *list, size_t count);

static inline bool libraries_has(int which, uintptr_t pc)
{
    return pc - libraries_ranges[which].start < libraries_ranges[which].size;
}

/** Whether the code is the interpreter's or the C library's, whose blocks are not the suspects. */
static inline bool libraries_is_runtime(uintptr_t pc)
{
    return libraries_has(RANGE_INTERPRETER, pc) || libraries_has(RANGE_GUARD, pc) ||
           libraries_has(RANGE_LIBC, pc) || libraries_has(RANGE_LOADER, pc);
}

static inline bool libraries_is_ctypes(uintptr_t pc)
{
    return libraries_has(RANGE_CTYPES, pc);
}
