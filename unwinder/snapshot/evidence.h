/** What the target showed of its fatal signal. It is part of a snapshot; analysis/ weighs it. */
#pragma once

#include <signal.h>

#include "unwinder/snapshot/misuse.h"
#include "unwinder/support/fatal_signal.h"

/** Nothing is mapped below this. */
enum { NULL_PAGES_SIZE = 64 * 1024 };

/** What is at an address that an instruction tried to use. */
struct bad_place {
    uint64_t address;
    bool is_canonical, is_mapped;
    bool is_accessible, is_readable, is_writable;
    bool is_below_stack; // beside the stack pointer, and under the memory that has the frames
    const char *path;    // of the mapped file; may be NULL
    bool is_past_file;   // past the end of that file, which has `file_size` bytes
    uint64_t file_offset, file_size;
};

/** A memory operand, with the values of its registers. */
struct access {
    size_t size; // 0 if unknown
    bool writes;
    uint64_t address;
    const char *base_register, *index_register; // NULL for one that it lacks
    uint64_t base;
    int64_t index, displacement;
    int scale;
    bool is_summed; // the base register had the sum of `base` and of an index, made just before
};

enum trap_kind {
    TRAP_NONE, // no instruction faulted, or the registers are missing
    TRAP_ARITHMETIC,
    TRAP_ILLEGAL,        // the processor refused the instruction
    TRAP_JUMP,           // to `place`
    TRAP_ACCESS,         // by `access`, to `place`
    TRAP_VECTOR_ACCESS,  // as by a gather: `access` has only its direction and base
    TRAP_UNKNOWN_ACCESS, // by no operand that could be found
};

struct trap_evidence {
    enum trap_kind kind;
    const char *instruction; // NULL if it cannot be decoded
    bool is_deliberate;      // it exists to trap
    bool is_misaligned;      // for an instruction that needs alignment
    enum { DIVISOR_NONE, DIVISOR_UNKNOWN, DIVISOR_ZERO, DIVISOR_OTHER } divisor;
    struct access access;
    /** Where the kernel gives no address and none can be worked out, the page below the stack
     * pointer. */
    struct bad_place place;
    size_t native_depth; // of the stack
};

struct abort_evidence {
    const struct frame *abort;       // the call of abort(); NULL if there is none
    const struct frame *caller;      // may be NULL
    const char *glibc_message;       // each text may be NULL
    bool is_thread_exit;             // the interpreter was ending the thread
    const struct frame *exit_victim; // the first frame outside the interpreter then; may be NULL
    bool is_terminate;               // C++'s std::terminate() was called
    const char *exception_type, *exception_text;
    bool is_fatal_error; // Python's
    const char *fatal_text;
};

/** A call or a variable that the dynamic linker bound to another library than the one linked. */
struct clash {
    const char *symbol;                  // NULL if there is none
    const char *caller, *linked, *bound; // paths
    bool is_data;
};

/** A crash that has a well-known cause. */
struct known_cause {
    enum {
        KNOWN_NONE,
        KNOWN_LIBRARY_CHANGED,   // `name` is its path
        KNOWN_LIBRARY_UNLOADED,  // `address` is where it began
        KNOWN_TRUNCATED_POINTER, // `address` is the whole one
        KNOWN_NO_GIL,            // `name` is the function of the C API
        KNOWN_GPU_DUMP,          // the CUDA driver has written one; `other` may be in a call of it
        KNOWN_SHARED_WORK_QUEUE, // Numba's, which `other` is in
        KNOWN_PYTHON_HEAP,       // `name` is the part of the interpreter that met the damage
        KNOWN_TYPELESS_OBJECT,   // `address` is the object's
    } kind;

    bool is_uncertain; // chance could give the same evidence
    const char *name;
    uint64_t address;
    const struct stack *other;
};

struct evidence {
    /** The first one, where a handler raised another. Its number is 0 for a debugger's own stop. */
    struct fatal_signal signal;
    const struct stack *stack; // may be NULL
    const struct frame *frame; // the one that was interrupted; may be NULL
    bool was_raised_by_handler;
    /** A handler may yet mend the fault: later samples must find the same registers. */
    bool is_unconfirmed;
    uint64_t registers_hash;
    struct trap_evidence trap;
    struct abort_evidence abort;
    const char *freeing; // the type of the Python object that the thread was freeing; may be NULL
    bool is_guarded;
    struct misuse misuse;
    struct known_cause known;
    struct clash call_clash;   // on that stack or, with no signal, on the first thread's
    struct clash locale_clash; // of two C++ libraries, in the code that was interrupted
};

/** Whether the processor raised it. */
static inline bool evidence_is_trap(const struct fatal_signal *signal)
{
    int number = signal->number;
    return signal->code > 0 &&
           (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE);
}
