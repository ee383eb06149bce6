/** The report of `run` on a process that a fault is about to kill. */
#pragma once

#include <signal.h>

#include "cli/arguments/options.h"

/**
 * For the tracer of thread `tid`, which is stopped at that signal. The process is let go after the
 * report. A tracer could cut its core short by touching it again, and the kernel does not let a
 * fault kill a pid 1 that is traced.
 */
void crash_report(const struct options *options, int tid, const siginfo_t *info);

/**
 * The same for a fault at `pc` that the program's handler has swallowed. The process stays traced.
 * Nothing is said if the thread turns out to have left the handler, as by longjmp().
 */
void crash_report_handled(const struct options *options, int tid, const siginfo_t *info,
                          enum handling handling, uint64_t pc);

/** Whether either of those has met a crash. */
bool crash_report_has_seen_any(void);
