/** Recording who calls the allocator. No lock is taken, and the GIL need not be held. */
#pragma once

#include "guard/state.h"

struct caller {
    uintptr_t pc, sp, frame_pointer;
};

/** The caller of the function that this is in. */
#define CALLER                                                                                     \
    (&(struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),    \
                      *(uintptr_t *)__builtin_frame_address(0)})

struct interpreter {
    int minor; // of its version; 0 if its frames cannot be read
    bool is_free_threaded;
};

/** Fails if the program has no CPython. */
bool traces_find_interpreter(struct interpreter *ret);

/** The innermost Python frames. A frame without code ends them, if there are fewer. */
void traces_read_frames(struct guard_frame *ret, size_t count);
/** The two below are quicker, for a thread that holds the GIL. The second fails in a
 * subinterpreter. */
struct guard_frame traces_frame_with_gil(void);
bool traces_read_in_main_interpreter(struct guard_frame ret[static GUARD_FREEING_FRAMES]);
void traces_record(const struct caller *caller, struct guard_trace *ret);
