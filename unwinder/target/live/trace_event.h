/** The stops and exits of threads that this process traces. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum {
    TRACE_EVENT_CALL = SIGTRAP | 0x80, // the signal of a stop at a system call's start or end
    TRACE_EVENT_STOP = 128,            // PTRACE_EVENT_STOP, which glibc 2.17 lacks
};

/**
 * The event of thread `tid` or, if that is 0, of any, as waitid() gives it. `si_pid` is 0 if there
 * is none yet. It stays with the kernel, which so delivers a pending signal even if we are killed.
 * Fails if no such thread is traced.
 */
bool trace_event_peek(int tid, siginfo_t *ret);
