/** A capture: a snapshot that is still tied to the program and the target that it is read from. */
#pragma once

#include "unwinder/capture/state/program.h"
#include "unwinder/cpython/frames.h"
#include "unwinder/cpython/repr/repr.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/image/stack.h"
#include "unwinder/image/symbols.h"
#include "unwinder/jit/list.h"
#include "unwinder/snapshot/snapshot.h"

/** A thread's stack, and what that was made from. */
struct thread {
    struct stack stack;
    struct target_thread os;
    bool is_stray; // Python knows it, but the system does not
    struct native_stack native;
    struct python_stack python;
    const struct thread_state *state;     // the innermost; NULL if Python does not know the thread
    const struct native_frame *collector; // the innermost that collects garbage; may be NULL
    size_t *hosts;                        // for each Python frame, the native one that it follows
};

/** `stack` must be a thread's, or NULL. */
static inline const struct thread *thread_of_stack(const struct stack *stack)
{
    return (const struct thread *)stack;
}

/** `thread` may be NULL. */
static inline const struct stack *stack_of_thread(const struct thread *thread)
{
    return (const struct stack *)thread;
}

struct capture;

struct capture_options {
    const struct repr_limits *locals, *arguments; // NULL: do not read variables
    bool thread_names, rank;
    bool waits;            // find what blocked threads wait for
    bool listeners;        // and which of them wait for clients, however they do
    bool tasks;            // asyncio's, and greenlets
    bool collectives;      // those that PyTorch has recorded
    bool models;           // the lines that torch.compile has made code from
    bool source_lines;     // the text of the user's own Python frames
    bool native_lines;     // and inlined calls; JIT code always has them
    bool native_plumbing;  // look those up even for frames that the brief view drops
    bool evidence;         // of a fatal signal, and of a symbol clash
    bool may_sample_again; // to confirm a fault that a handler has
    void (*progress)(void);
    /** Called at the end of each reading, while the target is held. May be NULL. */
    void (*while_held)(struct capture *capture, void *context);
    void *context;
};

struct capture {
    struct snapshot *snapshot;
    struct arena *arena; // the snapshot's
    struct program *program;
    struct target *target; // the program's
    struct modules *modules;
    struct capture_options options;
    struct jit_list jit; // a JIT may free its code at any time, so the program does not keep that
    struct cpython python;
    struct symbol eval_loop; // its size is 0 if it is not known
    const char *main_module; // what `__main__` is called; NULL if unknown
    struct thread_states states;
    VECTOR(struct thread) threads;
    struct task_set *tasks;               // NULL until they have been read
    struct source_search *sources;        // with the option `source_lines`
    struct inductor_call *inductor_calls; // with the option `models`
    struct address_map value_texts[2];    // of locals, and of arguments, by object
    size_t values_size;
    uint64_t gpu_dump_key;           // of the debugger's GPU dump, once the snapshot has its stacks
    struct address_map descriptions; // of native code, by address
    struct address_map numba_sources; // by the hash of a symbol
};

static inline bool thread_has_jit_code(const struct thread *thread)
{
    vector_each (frame, &thread->native.frames)
        if (frame->module && frame->module->jit)
            return true;
    return false;
}
