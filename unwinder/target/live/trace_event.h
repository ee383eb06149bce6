/** The stops and exits of threads that this process traces. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/**
 * The event of thread `tid` or, if that is 0, of any, as waitid() gives it. `si_pid` is 0 if there
 * is none yet. It stays with the kernel, which so delivers a pending signal even if we are killed.
 * Fails if no such thread is traced.
 */
bool trace_event_peek(int tid, siginfo_t *ret);
