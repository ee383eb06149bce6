/** The system call that a thread of any target waits in, from its registers. */
#pragma once

#include "unwinder/arch/calls.h"
#include "unwinder/target/target.h"

struct blocked_call {
    enum call_kind kind; // CALL_RESUMED only where the arguments do not show which call it is
    const char *name;
    uint64_t arguments[ARCH_ARGUMENT_REGISTERS];
};

/** Fails if the thread is in no known call, or was stopped just as its call had ended. */
bool blocked_call_of(struct target *target, const struct target_thread *thread,
                     struct blocked_call *ret);
