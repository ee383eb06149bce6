/** The system call of a thread that ptrace has stopped, and undoing what the stop did to it. */
#pragma once

#include "unwinder/target/live/system_call.h"

/** The kernel's ERESTARTNOHAND: run the call again, unless a signal handler runs first. */
enum { STOPPED_CALL_RESTART_UNLESS_HANDLED = 514 };

/** The call that a stopped thread is in or has just left. */
struct stopped_call {
    struct system_call call;
    int64_t result;
    bool is_starting;
    uint8_t set[ARCH_MAX_RECORD_SIZE]; // NT_PRSTATUS
};

bool stopped_call_read(int tid, struct stopped_call *ret);

/** Change a register in `set`. */
void stopped_call_set(struct stopped_call *stopped, int number, uint64_t value);

/** Change `set`, so that the thread runs its instruction again, for the call of that number. */
void stopped_call_rewind(struct stopped_call *stopped, int number);

/** Give the thread the registers of `set`. */
void stopped_call_write(int tid, struct stopped_call *stopped);

/** Whether the call's first argument is a descriptor without O_NONBLOCK. */
bool stopped_call_may_block(int tid, const struct system_call *call);

/**
 * For a thread that we have just stopped, or that `has_signal` and stopped for that. If that made
 * its call fail with EINTR, have the kernel start the call again. Returns whether a call has just
 * given a count, which the stop may have cut short: resumed_call.h can undo that.
 */
bool stopped_call_undo_stop(int tid, bool has_signal);

/**
 * For a thread that is about to run a signal handler. Where the kernel forgets calls, the return
 * from that handler looks like the end of the call that it interrupted, and must not be undone. It
 * is known by this hash of the thread's registers, which is 0 if there is no such risk.
 */
uint64_t stopped_call_hash(int tid);
