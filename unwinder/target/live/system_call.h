/** What a ptrace stop does to the system call that a thread is in. */
#pragma once

#include "unwinder/arch/arch.h"

/** A blocked thread, as /proc shows it without stopping it. */
struct system_call {
    int number;                 // ARCH_NO_SYSTEM_CALL if it is blocked in none, as in a page fault
    struct registers registers; // the call's arguments, sp and pc
};

enum stop_effect {
    STOP_IS_HARMLESS, // the kernel resumes the call where it was
    STOP_GIVES_EINTR, // the call fails having done nothing, so it can be started again
    STOP_MAY_CUT,     // the call may return with a part of its work done, or is not known
};

/** Fails if the thread is running, or if the kernel does not say. */
bool system_call_read(int tid, struct system_call *ret);

uint64_t system_call_argument(const struct system_call *call, int index);

enum stop_effect system_call_stop_effect(int tid, const struct system_call *call);
