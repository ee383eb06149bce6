/** Threads of frames: what every output is made from. All of it lives in the target's arena. */
#pragma once

#include "unwinder/capture/rank.h"
#include "unwinder/cpython/frames.h"
#include "unwinder/cpython/repr.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/image/stack.h"
#include "unwinder/image/symbols.h"
#include "unwinder/jit/list.h"
#include "unwinder/jit/numba_name.h"

enum frame_kind { FRAME_NATIVE, FRAME_PYTHON, FRAME_NUMBA, FRAME_JIT, FRAME_CUDA };

enum frame_role {
    ROLE_SHOWN,
    ROLE_PLUMBING, // of the interpreter or the dispatcher; the brief view drops it
    ROLE_START,    // main() and what leads to it, or to a thread's function
};

struct local {
    const char *name, *text;
    bool is_argument;
    enum { LOCAL_TEXT, LOCAL_INTEGER, LOCAL_FLOAT, LOCAL_BOOL } type;
    int64_t integer;
    uint64_t object;
};

struct frame {
    enum frame_kind kind;
    enum frame_role role;
    const char *function; // NULL if unknown
    const char *module;   // a Python module's name, or a library's path; NULL if unknown
    const char *file;     // NULL if unknown
    int line;             // 0 if unknown
    bool inlined;         // into the next frame
    enum numba_wrapper wrapper;
    bool line_is_definition;
    const struct numba_name *numba;    // for a Numba frame
    const struct code *source;         // the Python function that it was compiled from; may be NULL
    const struct native_frame *native; // NULL for a Python frame
    const struct python_frame *python;
    uint64_t device_pc; // of a GPU frame
    uint64_t entry;     // where code that has no symbol starts, by its CFI; 0 if unknown
    VECTOR(struct local) locals;
    VECTOR(struct local) arguments; // what Python passed to a Numba function
};

enum gil_state { GIL_UNKNOWN, GIL_HOLDS, GIL_WAITS };

enum wait_kind {
    WAIT_NONE,
    WAIT_LOCK,
    WAIT_RLOCK,
    WAIT_MUTEX,
    WAIT_IMPORT,
    WAIT_THREAD, // for it to end
    WAIT_SIGNAL, // on an Event, a Queue or the like, which no thread owns
    WAIT_GIL,
    WAIT_GPU,
};

struct wait {
    enum wait_kind kind;
    uint64_t object;  // the lock or the like; 0 if unknown
    const char *type; // of that object, for WAIT_SIGNAL
    const char *name; // a variable, the module that is being imported, or the GPU call; may be NULL
    const struct thread *holder; // NULL if unknown
    /** For a plain Lock in a cycle of waits: a thread outside it that may yet release the lock. */
    const struct thread *releaser;
    bool holder_is_gone;
    bool has_timeout;
};

/** The thread without which the wait will not end. One with a timeout ends by itself. */
static inline const struct thread *wait_blocker(const struct wait *wait)
{
    return wait->has_timeout ? NULL : wait->holder;
}

/** The first of a GPU's threads that have one stack. */
struct gpu_thread {
    uint32_t device, block[3], thread[3];
    const char *device_name, *kernel; // each of these may be NULL
    const char *exception, *detail;
    bool has_exited;   // only its SM's record is left, with no block or thread
    uint64_t entry;    // the kernel's address
    uint32_t host_tid; // of the owner of its context; 0 if unknown
    size_t threads, warps, order;
};

struct thread {
    struct target_thread os;
    struct gpu_thread *gpu; // NULL for one of the host's
    const char *name;       // in `threading`; NULL if it has none
    enum gil_state gil;
    bool is_collecting;
    struct wait wait;
    bool is_stray;                 // Python knows it, but the system does not
    const struct thread *launcher; // whose parallel region or kernel it works on; may be NULL
    VECTOR(struct frame) frames;   // innermost first

    // What the frames were made from.
    struct native_stack native;
    struct python_stack python;
    const struct thread_state *state; // the innermost; NULL if Python does not know the thread
    size_t *hosts;                    // for each Python frame, the native one that it follows
};

struct snapshot_options {
    const struct repr_limits *locals, *arguments; // NULL: do not read variables
    bool thread_names, rank;
    bool waits;           // find what blocked threads wait for
    bool native_lines;    // and inlined calls; JIT code always has them
    bool native_plumbing; // look those up even for frames that the brief view drops
    void (*progress)(void);
};

struct snapshot {
    struct target *target;
    struct snapshot_options options;
    struct modules modules;
    struct jit_list jit;
    struct cpython python;
    struct symbol eval_loop; // its size is 0 if it is not known
    const char *main_module; // what `__main__` is called; NULL if unknown
    struct rank rank;
    VECTOR(struct thread) threads, gpu_threads;
    struct address_map descriptions;  // of native code, by address
    struct address_map numba_sources; // by the hash of a symbol
};
