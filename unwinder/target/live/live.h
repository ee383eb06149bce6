/** A running process as a target. */
#pragma once

#include "unwinder/target/target.h"

/** What `pyframes run` calls its tracer. A process under that one is read without being held. */
#define LIVE_TRACER_NAME "pyframes-run"

/**
 * Hold the threads of `pid` until target_release(). No signal is sent, so a process is left as it
 * was, running or stopped, even if we are killed. Only one process can be held at a time.
 */
struct error *live_open(int pid, const struct target_paths *paths, struct target **ret);

/**
 * For a process that we trace, whose thread `tid` is about to take a fatal signal. That thread is
 * listed first. After target_release() the process is no longer traced.
 */
struct error *live_open_traced(int tid, const struct target_paths *paths, struct target **ret);

/**
 * For the watcher of `pyframes run`, which may hold any number of its processes, and have them read
 * by a child. A thread stays stopped until the watcher handles its stop.
 */
struct error *live_open_watched(int pid, const struct target_paths *paths, struct target **ret);

/** The process with no threads, and left running. What we may not read of it is absent. */
struct target *live_open_running(int pid);

/** Whether the target is a process that live_open() has stopped, and can stop again. */
bool live_can_be_held_again(const struct target *target);
