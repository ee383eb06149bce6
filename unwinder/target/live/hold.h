/**
 * Keeping the threads of a process still. A thread is stopped by ptrace unless it is blocked in a
 * system call that a stop would disturb. That one is left alone, and is checked afterwards.
 */
#pragma once

#include <signal.h>

#include "unwinder/support/address_map.h"
#include "unwinder/support/error.h"
#include "unwinder/target/live/system_call.h"

enum hold_tracer {
    HOLD_UNTRACED,
    HOLD_TRACED_BY_US,  // every thread is stopped, and is no longer traced after the release
    HOLD_TRACED_BY_RUN, // by the watcher of `pyframes run`, so no thread can be stopped
    HOLD_FORBIDDEN,     // by a seccomp filter: nor can one then
    HOLD_WE_ARE_RUN,    // we are that watcher: stops and exits are left for its own loop to handle
};

enum task_state {
    TASK_NEW,
    TASK_STOPPING,
    TASK_STOPPED,
    TASK_LEFT_ALONE,
    TASK_GONE,
};

struct task {
    int tid;
    enum task_state state;
    int signal; // one that it was about to take, and must still get
    bool write_was_cut;
    bool was_stopped; // with its whole process, by a signal such as SIGSTOP

    // What was last seen of it from outside.
    bool is_blocked, may_be_in_call;
    struct system_call call;
    long sleeps;        // how often it has blocked
    uint64_t time_used; // of the processor, in nanoseconds
    bool has_woken;     // while it was left alone
};

struct hold {
    int pid;
    enum hold_tracer tracer;
    struct arena arena;
    VECTOR(struct task) tasks;
    struct address_map seen;
    sigset_t old_signals;
    int first_released; // a thread whose signal is to end the process; 0 for none
    bool is_released;
    bool was_refused; // ptrace was not permitted, which may pass
    int rival;        // the tracer of a thread that was refused to us; 0 if it had none
};

/** Set `pid` and `tracer` first, and leave the rest zero. */
struct error *hold_start(struct hold *hold);

/** Set `has_woken` for the threads that were left alone and have run. Returns whether any has. */
bool hold_find_woken(struct hold *hold);

/** Look again at those that have woken, and stop them where that now does no harm. */
void hold_catch_woken(struct hold *hold);

/** Let the threads go, each with the signal that it was about to take. */
void hold_release(struct hold *hold);
void hold_deinit(struct hold *hold);

/**
 * Sleep between two holds. A thread that had not stopped by the release is let go as soon as it
 * does. The caller must have no children.
 */
void hold_rest(int64_t milliseconds);
