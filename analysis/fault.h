/** What a fatal signal's evidence says happened. */
#pragma once

#include "unwinder/capture/snapshot.h"

enum fault_cause {
    CAUSE_UNKNOWN,
    CAUSE_NULL_DEREFERENCE,
    CAUSE_NULL_CALL,
    CAUSE_BAD_ADDRESS,
    CAUSE_STACK_OVERFLOW,
    CAUSE_HEAP_CORRUPTION,
    CAUSE_ABORT,
    CAUSE_ILLEGAL_INSTRUCTION,
    CAUSE_ARITHMETIC,
    CAUSE_BUS_ERROR,
    CAUSE_GPU_EXCEPTION,
};

struct fault {
    struct target_signal signal; // the original one, where a handler raised it again
    enum fault_cause cause;
    const struct thread *thread;    // may be NULL
    const struct frame *frame;      // the one that was interrupted; may be NULL
    const struct frame *user_frame; // the innermost of the user's own code; may be NULL
    const char *instruction;        // each of these may be NULL
    const char *message;            // glibc's, Python's or an exception's
    const char *exception;          // the type of an uncaught C++ one
    uint64_t base;                  // of the memory operand; 0 if unknown
    VECTOR(const char *) sentences;
};

/** NULL if the target has taken no signal. */
const struct fault *fault_explain(struct snapshot *snapshot);

const char *fault_cause_name(enum fault_cause cause);
/** "SIGSEGV"; in `arena` for a signal that has no name. */
const char *fault_signal_name(struct arena *arena, int number);

// The parts of fault_explain(). Each sets the cause, and appends a sentence without its full stop.

/** For a signal that the processor raised in `fault->frame`. */
void fault_explain_trap(struct snapshot *snapshot, struct fault *fault, struct buffer *out);
/** Whether `frame`, which a handler has interrupted, really had that trap. */
bool fault_confirm_trap(struct target *target, const struct native_frame *frame,
                        const struct target_signal *signal);
/** For the snapshot's first GPU thread, which has an exception. This one adds whole sentences. */
void fault_explain_gpu(struct snapshot *snapshot, struct fault *fault);

/** "block (1, 0, 0), thread (5, 0, 0)". */
void fault_append_gpu_thread(const struct gpu_thread *thread, struct buffer *out);

void fault_explain_abort(struct snapshot *snapshot, struct fault *fault, struct buffer *out);
