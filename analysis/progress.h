/** Stuck, or only slow: what the samples of each thread add up to. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

enum pace {
    PACE_MOVES,
    PACE_BEHIND,  // it waits for a thread or a process that moves
    PACE_STILL,   // it has been in one wait all the time
    PACE_SPINS,   // the same, but it runs there
    PACE_IDLE,    // it waits for new work
    PACE_POLLS,   // it wakes, and goes back to sleep at the same line
    PACE_UNCLEAR, // it runs, and nothing says whether it gets anywhere
};

/** Set `progress` in each stack that has a `motion`. */
void progress_judge(struct snapshot *snapshot);

/** For such a stack, after that. */
enum pace progress_pace(const struct stack *stack);

/** Whether the thread worked for a fair part of the time, and did not just wake now and then. */
bool progress_computes(const struct motion *motion);
/** Whether it waits for another process, and that was running. */
bool progress_has_busy_peer(const struct stack *stack);

/** The main thread or, if that has ended, the first; NULL unless it has a `motion`. */
const struct stack *progress_main(const struct snapshot *snapshot);

/** Whether the process is stuck: no work is being done, and it does not just wait for some. A
 * library's thread that wakes now and then does none. */
bool progress_has_ceased(const struct snapshot *snapshot);

/** The frame at which a thread is said to spend its time; NULL if it has none. */
const struct frame *progress_place(const struct stack *stack);
