/** What lets a process outlive a debugger that is killed at a stop. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/**
 * The debugger leaves its watchpoints in the processor until it next resumes, and likewise the trap
 * flag of a thread that it was single-stepping. With no debugger, either trap kills the process.
 */
void orphan_clear_traps(const struct control *control, struct request *request);

/**
 * A thread that hits a breakpoint while the debugger is stopping it keeps the debugger's SIGSTOP
 * pending. So resume this process if the debugger ends during its stop. 0 for no process.
 */
void orphan_watch(int pid);
