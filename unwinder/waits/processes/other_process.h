/**
 * The Python threads of a process other than the target. It is not stopped, so what is read may be
 * changing.
 */
#pragma once

#include "unwinder/capture/state/program.h"
#include "unwinder/cpython/frames.h"

struct other_thread {
    uint64_t ident;
    const char *name; // may be NULL
    struct python_stack python;
};

struct other_process {
    struct program *program;
    struct arena arena;
    struct cpython python;
    VECTOR(struct other_thread) threads;
};

/** Takes over the target. The result has no threads unless Python is running there. */
struct other_process *other_process_read(struct target *target);
/** `process` may be NULL. */
void other_process_destroy(struct other_process *process);

/** The id, as our /proc has it, of the thread with that pthread_t; 0 if unknown. */
int other_process_tid(struct other_process *process, uint64_t ident);
