/**
 * A ptrace stop, and even an ignored signal, interrupts a traced thread. Its tracer can hide that:
 * it makes the thread do the rest of the call, and then gives it the result that the whole would
 * have.
 */
#pragma once

#include "unwinder/target/live/stopped_call.h"

struct resumed_call {
    struct stopped_call whole; // as the program made it, with the result so far
    uint64_t piece;            // the bytes that are now being moved; 0 for a wait
    uint64_t message;          // the `struct mmsghdr` whose rest they are, or 0
    int64_t deadline;          // of its timeout, by process_now_ms(); 0 if it has none
    int64_t result_at_deadline;
};

/** Whether the call writes, in one of the ways that can be resumed. */
bool resumed_call_is_write(const struct system_call *call);

/**
 * For a thread that is stopped in that way, in a call that began at `start` or just before.
 * Fails if the call needs no help. Otherwise resume the thread with PTRACE_SYSCALL, and interrupt
 * it at the deadline. With `start` 0, `call` is the same one, interrupted again, and keeps its
 * deadline.
 */
bool resumed_call_begin(int tid, int64_t start, struct resumed_call *call);

enum resumed_state {
    RESUMED_RUNS,        // resume it as before
    RESUMED_INTERRUPTED, // it has the result of an interrupted call, and may be stopped at the
                         // signal
    RESUMED_ENDED,
};

/** For each stop of the thread after that. */
enum resumed_state resumed_call_follow(int tid, struct resumed_call *call);
