/** A running process as a target. */
#pragma once

#include "unwinder/target/target.h"

/** What `pyframes run` calls its tracer. A process under that one is read without being held. */
#define LIVE_TRACER_NAME "pyframes-run"

/**
 * Hold every thread of `pid` until target_release(). No signal is sent, so a process is left as it
 * was, running or stopped, even if we are killed. Only one process can be held at a time.
 */
struct error *live_open(int pid, const struct target_paths *paths, struct target **ret);

/** For a process that we already trace, with thread `tid` first. Its stops are left to be waited
 * for. */
struct error *live_open_traced(int tid, const struct target_paths *paths, struct target **ret);
