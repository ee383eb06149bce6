/** Interpreters and their thread states. */
#pragma once

#include "unwinder/cpython/frames.h"

struct thread_state {
    uint64_t address, interpreter;
    uint64_t ident; // its pthread_t, which is the thread pointer
    int native_id;  // 0 before 3.11
    bool holds_gil;
    uint64_t gil; // the address of its interpreter's GIL; 0 before 3.7
};

struct thread_states {
    VECTOR(struct thread_state) list; // of the newest interpreter first
};

void threads_read(struct cpython *py, struct thread_states *ret);
/** Map each thread's ident to the name that `threading` has for it. */
void threads_read_names(struct cpython *py, const struct thread_states *states,
                        struct address_map *ret);
/** Whether the interpreter is collecting garbage. Before 3.7 that is not known: it says true. */
bool threads_may_be_collecting(struct cpython *py, uint64_t interpreter);
/** The globals of the main interpreter's module of that name, or 0. */
uint64_t threads_module_globals(struct cpython *py, const char *name);
/** The same for any interpreter. */
uint64_t threads_module_globals_in(struct cpython *py, uint64_t interpreter, const char *name);
/** Whether it runs the main module, or is the frame from which `python -m` does. */
bool threads_is_main_frame(struct cpython *py, const struct python_frame *frame);
