/** The native stack of one thread. */
#pragma once

#include "unwinder/image/modules.h"

enum { STACK_MAX_FRAMES = 1000000 };

struct native_frame {
    struct registers registers;
    uint64_t instruction;  // an address in the instruction being run: pc, or pc - 1 after a call
    uint64_t cfa;          // the frame owns the stack from its sp up to here; 0 if unknown
    uint64_t return_place; // where it has saved its return address; 0 if that is not known
    struct module *module;
    bool is_signal; // the kernel's frame between a handler and the code that it interrupted
    bool lacks_cfi;
    bool is_signed; // its return address has a signature
};

struct native_stack {
    VECTOR(struct native_frame) frames; // innermost first
    bool complete;                      // it reaches the thread's first frame
};

void stack_unwind(struct modules *modules, const struct target_thread *thread, struct arena *arena,
                  struct native_stack *ret);
/** One frame by itself. Fails if it is the thread's first, or if its caller cannot be found. */
bool stack_find_caller(struct modules *modules, const struct registers *registers,
                       bool is_interrupted, struct native_frame *ret, struct registers *caller);

/** Whether `address` is in the frame's own part of the stack. */
bool stack_frame_holds(const struct native_frame *frame, uint64_t address);

/** The next word that the frame holds, in a register or in its stack. `*at` starts as 0. */
bool stack_next_word(struct target *target, const struct native_frame *frame, size_t *at,
                     uint64_t *ret);

static inline uint64_t stack_frame_size(const struct native_frame *frame)
{
    return frame->cfa - frame->registers.value[REGISTER_SP];
}

static inline bool stack_has_word(struct target *target, const struct native_frame *frame,
                                  uint64_t wanted)
{
    uint64_t word;
    for (size_t at = 0; stack_next_word(target, frame, &at, &word);)
        if (word == wanted)
            return true;
    return false;
}
