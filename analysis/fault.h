/** What a fatal signal's evidence says happened. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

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
    CAUSE_OUT_OF_BOUNDS,
    CAUSE_USE_AFTER_FREE,
    CAUSE_DOUBLE_FREE,
    CAUSE_FREED_OBJECT,
    CAUSE_NO_GIL,
    CAUSE_TRUNCATED_POINTER,
    CAUSE_LIBRARY_CHANGED,
    CAUSE_LIBRARY_UNLOADED,
};

/** What was wrong with the address of a bad access or jump. */
enum address_problem {
    ADDRESS_UNKNOWN,
    ADDRESS_NON_CANONICAL,
    ADDRESS_MISALIGNED,
    ADDRESS_NOT_SUPPLIED, // by its file, or by the kernel
    ADDRESS_NEAR_NULL,
    ADDRESS_BELOW_STACK,
    ADDRESS_UNMAPPED,
    ADDRESS_NO_ACCESS,
    ADDRESS_READ_ONLY,
    ADDRESS_FORBIDDEN, // in some other way, as when it is not executable
};

/** Where a signal came from, if no instruction or abort() accounts for it. */
enum signal_origin {
    ORIGIN_UNKNOWN,
    ORIGIN_UNSEEN_TRAP, // the thread's registers are missing
    ORIGIN_HANDLER,
    ORIGIN_TIME_LIMIT,
    ORIGIN_FILE_LIMIT_OR_SELF,
    ORIGIN_OTHER_PROCESS,
    ORIGIN_SELF,
    ORIGIN_TRAP_INSTRUCTION,
    ORIGIN_SECCOMP,
};

struct fault {
    struct fatal_signal signal; // the original one, where a handler raised it again
    enum fault_cause cause;
    const struct stack *stack;          // each of the pointers may be NULL
    const struct frame *frame;          // the one that was interrupted
    const struct trap_evidence *trap;   // if an instruction faulted
    const struct abort_evidence *abort; // if abort() was called
    const struct misuse *misuse;        // if the guard has caught one
    const struct known_cause *known;
    const struct strings *command; // that started the process
    const char *freeing;           // the type of the object that was being freed
    bool is_guarded;
    enum address_problem problem;
    enum signal_origin origin;

    const struct frame *user_frame;    // the innermost of the user's own code
    const struct frame *python_caller; // of that, if it is compiled; or that of its launcher
    const struct frame *arguments;     // the frame whose arguments a bad address may have come from
    const struct local *indexed_array; // the one of them that the instruction was indexing
    const char *message;               // glibc's, Python's, an exception's or the GPU's
    const char *exception;             // the type of an uncaught C++ one, or a GPU's
};

/** Fails if the target has taken no signal, and its GPU no exception. */
bool fault_find(const struct snapshot *snapshot, struct fault *ret);
