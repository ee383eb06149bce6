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

/**
 * For a thread that we have just stopped. If that made its call fail with EINTR, have the kernel
 * start the call again. Returns false if the stop cut a blocking write short, which cannot be
 * undone.
 */
bool system_call_undo_stop(int tid);

struct resumed_write {
    uint64_t data, size; // as the program gave them
    uint64_t done;
};

/**
 * For a thread that is stopped at a signal which it ignores, and gets only because it is traced. A
 * wait with no timeout is started again. So is the rest of a write, and then this returns true: the
 * thread must be resumed with PTRACE_SYSCALL, and system_call_finish_write() called at each stop.
 */
bool system_call_undo_signal(int tid, struct resumed_write *ret);

/** Make the two parts look like one write. Fails, and changes nothing, if the rest is just
 * starting. */
bool system_call_finish_write(int tid, const struct resumed_write *write);
