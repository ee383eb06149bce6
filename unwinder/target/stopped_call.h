/** Undoing what a ptrace stop has done to a thread's system call. */
#pragma once

#include "unwinder/target/system_call.h"

/**
 * For a thread that we have just stopped, or that `has_signal` and stopped for that. If that made
 * its call fail with EINTR, have the kernel start the call again. Returns false if the stop cut a
 * blocking write short, which cannot be undone.
 */
bool stopped_call_undo_stop(int tid, bool has_signal);

struct resumed_write {
    uint64_t data, size; // as the program gave them
    uint64_t done;
    uint64_t pc; // after the call
};

/**
 * For a thread that is stopped at a signal which it ignores, and gets only because it is traced. A
 * wait with no timeout is started again. So is the rest of a write, and then this returns true: the
 * thread must be resumed with PTRACE_SYSCALL, and stopped_call_finish_write() called at each stop.
 */
bool stopped_call_undo_signal(int tid, struct resumed_write *ret);

/**
 * For a thread that is about to run a signal handler. Where the kernel forgets calls, the return
 * from that handler looks like the end of the call that it interrupted, and must not be undone. It
 * is known by this hash of the thread's registers, which is 0 if there is no such risk.
 */
uint64_t stopped_call_hash(int tid);

/** Make the two parts look like one write. Fails, and changes nothing, if the rest is just
 * starting. */
bool stopped_call_finish_write(int tid, const struct resumed_write *write);
