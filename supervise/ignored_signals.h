/** Under `run`, keeping a signal that the program ignores from changing the result of any call. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/address_map.h"

/** A zeroed one knows no thread. */
struct ignored_signals {
    struct arena arena;
    struct address_map by_tid;
    VECTOR(struct signalled_thread *) threads;
    struct address_map handled; // for each stopped_call_hash(), whether a handler has had it
    int64_t next_sample;
};

/** The thread leads a process or has a child, and so is one that such signals go to. */
void ignored_signals_expect(struct ignored_signals *signals, int tid);

void ignored_signals_forget(struct ignored_signals *signals, int tid);

/**
 * For each stop of a thread. `number` is the signal that it is about to take, or 0; `is_dropped`
 * says that it will not get it. Returns whether to resume the thread with PTRACE_SYSCALL.
 */
bool ignored_signals_note_stop(struct ignored_signals *signals, int tid, int number,
                               bool is_dropped);

/**
 * Call this just before resuming a thread. It may take a signal that has woken another thread,
 * whose call would then end early with no stop to show that. So each thread that is awake is
 * stopped.
 */
void ignored_signals_stop_woken(struct ignored_signals *signals, int tid);

/** Do what is due, and give the time at which to call this again. */
int64_t ignored_signals_check(struct ignored_signals *signals);
