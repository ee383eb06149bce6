/**
 * Under `run`, following a thread through the handler of its fault. A handler may recover, and that
 * is no crash. It may also exit, hang, or return to the same fault for ever, and each of those is
 * one.
 */
#pragma once

#include <signal.h>

#include "cli/arguments/options.h"

/** Set `options`, and leave the rest zero. */
struct crash_handlers {
    const struct options *options;
    struct arena arena;
    VECTOR(struct followed_fault) followed;
};

/** The thread is about to run its handler for this fault. */
void crash_handlers_note_fault(struct crash_handlers *handlers, int tid, const siginfo_t *info);

/** The thread has stopped at the start or the end of a system call. */
void crash_handlers_note_call(struct crash_handlers *handlers, int tid);

/** Whether to resume the thread with PTRACE_SYSCALL. */
bool crash_handlers_follow(const struct crash_handlers *handlers, int tid);

void crash_handlers_forget(struct crash_handlers *handlers, int tid);

/** Report the handlers that have been running for too long. */
void crash_handlers_check(struct crash_handlers *handlers);
