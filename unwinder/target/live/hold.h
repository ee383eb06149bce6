/**
 * Keeping the threads of a process still. A thread is stopped by ptrace unless it is blocked in a
 * system call that a stop would disturb. That one is left alone, and is checked afterwards.
 */
#pragma once

#include <signal.h>

#include "unwinder/support/address_map.h"
#include "unwinder/support/buffer.h"
#include "unwinder/target/live/system_call.h"

/** What a holder calls itself once it stays only to finish a call. */
#define HOLD_FINISHER_NAME "pyframes-write"

enum hold_tracer {
    HOLD_UNTRACED,     // we seize its threads, and those that are left alone go free at our exit
    HOLD_TRACED_BY_US, // every thread is stopped, and is no longer traced after the release
    HOLD_WE_ARE_RUN,   // the watcher of `pyframes run`, whose own loop handles stops and exits
    // For these reasons, no thread can be stopped.
    HOLD_TRACED_BY_RUN,
    HOLD_FORBIDDEN,  // by a seccomp filter
    HOLD_NO_PROCESS, // could be started to hold it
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
    bool is_seized;
    int signal;       // one that it was about to take, and must still get
    bool may_be_cut;  // its call may have returned early, for no reason of the program's own
    bool was_stopped; // with its whole process, by a signal such as SIGSTOP
    size_t registers, registers_end; // its part of the hold's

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
    struct buffer registers; // each set's type and size, in 4 bytes each, and then its bytes
    struct address_map seen;
    sigset_t old_signals;
    int first_released; // a thread whose signal is to end the process; 0 for none
    bool is_released;
    int refusal; // the errno value with which the hold has failed
    int rival;   // the tracer of a thread that was refused to us; 0 if it had none
};

/** Set `pid` and `tracer` first, and leave the rest zero. It may set `refusal`. */
void hold_start(struct hold *hold);

/** Until the release: Ctrl-Z must not freeze us with the target held, and SIGCHLD is waited for. */
void hold_block_signals(struct hold *hold);

/** Set `has_woken` for the threads that were left alone and have run. Returns whether any has. */
bool hold_find_woken(struct hold *hold);

/** Look again at those that have woken, and stop them where that now does no harm. */
void hold_catch_woken(struct hold *hold);

/** Update `task` from the event that the kernel has for it, if there is one. */
void hold_poll(const struct hold *hold, struct task *task);

/**
 * Let the threads go, each with the signal that it was about to take. With HOLD_UNTRACED, one whose
 * call `may_be_cut` stays stopped.
 */
void hold_release(struct hold *hold);

/** This releases nothing. */
void hold_deinit(struct hold *hold);
