/** A stack of a snapshot: a thread's, a task's, or that of a GPU's threads. */
#pragma once

#include <stdint.h>

#include "unwinder/jit/numba_name.h"
#include "unwinder/snapshot/gpu_thread.h"
#include "unwinder/snapshot/motion.h"
#include "unwinder/snapshot/wait.h"

enum frame_kind { FRAME_NATIVE, FRAME_PYTHON, FRAME_NUMBA, FRAME_JIT, FRAME_CUDA };

enum frame_role {
    ROLE_SHOWN,
    ROLE_PLUMBING, // of the interpreter or the dispatcher; the brief view drops it
    ROLE_CARRIER,  // plumbing that shown code was inlined into; a debugger cannot drop it alone
    ROLE_START,    // main() and what leads to it, or to a thread's function
};

struct local {
    const char *name, *text;
    bool is_argument;
    uint64_t object;
    uint64_t array_data; // where a NumPy array has its items; 0 for anything else
};

/** Where compiled or generated code is in the language that it was made from. */
struct frame_source {
    const char *language;
    const char *function; // with its module: "kernel.store"
    const char *file;     // absolute where that is known; may be NULL
    int line;             // 0 if unknown
    bool is_fused;        // the code may do the work of earlier lines too
};

/** Why a Python function runs that the frame before it did not call. */
enum interruption { INTERRUPTION_NONE, INTERRUPTION_FINALIZER, INTERRUPTION_SIGNAL };

struct frame {
    enum frame_kind kind;
    enum frame_role role;
    const char *function;    // NULL if unknown
    const char *module;      // a Python module's name, or a library's path; NULL if unknown
    const char *file;        // NULL if unknown
    int line;                // 0 if unknown
    const char *source_text; // that line as it was written; NULL if it was not read
    enum numba_wrapper wrapper;
    enum interruption interruption; // sought only in threads that wait for a known holder
    bool inlined;                   // into the next frame
    bool line_is_definition;
    bool is_at_entry; // DWARF puts it on the line that opens its function
    bool is_in_image; // `module` is a loaded ELF file, and `bias` is known
    uint64_t bias;    // what was added to that file's addresses
    uint64_t pc;      // 0 for a Python frame
    uint64_t code;    // the address of its instruction or code object; if saved, a hash
    uint64_t entry;   // where code that has no symbol starts, by its CFI; 0 if unknown
    const struct numba_name *numba; // for a Numba frame
    /** On the one frame that stands for a call of a Cython function, and on a compiled model's. */
    const struct frame_source *origin;
    VECTOR(struct local) locals;
    VECTOR(struct local) arguments; // what Python passed to a Numba function

    // What it was made from. These mean nothing once the capture has ended.
    const struct native_frame *native; // NULL for a Python frame or a GPU's
    const struct python_frame *python;
    const struct code *source; // the Python function that it was compiled from; may be NULL
    const struct cython_name *cython;
    const struct python_frame *compiled; // the variables of Cython code, in a debugger; may be NULL
};

/** In which its expressions are evaluated; NULL if it has none. */
static inline const struct python_frame *frame_scope(const struct frame *frame)
{
    return frame->python ? frame->python : frame->compiled;
}

/** Whether it runs on the host's processor. */
static inline bool frame_is_native(const struct frame *frame)
{
    return frame->kind != FRAME_PYTHON && frame->kind != FRAME_CUDA;
}

/** Whether it is a function to a Python programmer: Python's, Numba's, Cython's or a kernel. */
static inline bool frame_is_high_level(const struct frame *frame)
{
    return frame->kind == FRAME_PYTHON || frame->kind == FRAME_NUMBA || frame->kind == FRAME_CUDA ||
           frame->origin;
}

/** The frame's place as it was written. `language` is NULL unless it has an origin. */
static inline struct frame_source frame_as_written(const struct frame *frame)
{
    return frame->origin ? *frame->origin
                         : (struct frame_source){.function = frame->function,
                                                 .file = frame->file,
                                                 .line = frame->line};
}

enum gil_state { GIL_UNKNOWN, GIL_HOLDS, GIL_WAITS };

enum stack_kind { STACK_THREAD, STACK_GPU, STACK_TASK };

enum task_kind { TASK_ASYNCIO, TASK_GREENLET };

/** What several samples of a thread have shown. */
enum progress {
    PROGRESS_UNKNOWN,
    PROGRESS_STUCK,
    PROGRESS_MOVING,
    PROGRESS_IDLE,
    PROGRESS_POLLING
};

/** The new work that a thread waits for. */
enum idleness { IDLE_NOT, IDLE_FOR_TASK, IDLE_FOR_CLIENT };

/** What a live thread did from an instant before its process was held, until it was. */
struct quiescence {
    int64_t since;   // that instant, in microseconds of the machine's own clock; 0 if there is none
    bool is_settled; // what was on its way through a local socket then has had time to arrive
    bool has_slept;  // all that time, in one call
    bool is_parked;  // with no timeout, on a futex that only its own process can wake
};

/** An exception that a thread is handling or unwinding. */
struct thread_exception {
    const char *type, *message;
    struct stack *traceback;
    /** The one that it was raised from or, without `is_direct`, while handling; may be NULL. */
    struct thread_exception *cause;
    bool is_direct;
    bool is_error;      // and not one such as SystemExit, by which Python ends things
    bool may_be_caught; // after that clean-up: it is inside some other block
    bool is_unhandled;  // only clean-up code runs for it, and it then goes on or has ended the
                        // program
};

struct stack {
    enum stack_kind kind;
    size_t index;        // in its snapshot
    int tid;             // 0 if unknown, or if it is not a thread's
    const char *name;    // in `threading`, or a task's; NULL if it has none
    const char *os_name; // may be NULL
    enum gil_state gil;
    bool is_collecting;
    bool is_blocked;                    // in a system call
    bool is_exiting;                    // it runs what comes after the program's last line
    struct thread_exception *exception; // may be NULL
    enum idleness idleness;
    const char *idle_pool; // only from a saved report: see analysis/idle_pool.h
    bool awaits_server;    // it waits for a child that listens for clients, and so need never end
    enum progress progress;
    const struct motion *motion; // the evidence for that; NULL after a single sample
    struct wait_record wait;
    const struct collective *collective; // the call that it is in, waiting or not; may be NULL
    struct quiescence quiescence;
    const char
        *gpu_call; // the entry point of CUDA or NCCL that it is in, waiting or not; may be NULL
    const struct stack *launcher; // whose parallel region or kernel it works on; may be NULL
    VECTOR(struct frame) frames;  // innermost first
    struct gpu_thread *gpu;       // for STACK_GPU
    enum task_kind task_kind;     // for STACK_TASK
    struct task *task;            // for STACK_TASK: see task.h
};
