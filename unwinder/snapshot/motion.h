/** What several samples of a thread have shown. It is part of a snapshot. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/memory.h"

/** What a thread was found doing. */
enum doing {
    DOING_UNSEEN,    // running, and it could not be held
    DOING_COMPUTING, // outside any system call
    DOING_YIELDING,  // giving the processor away, as a busy wait does
    DOING_NAPPING,   // in a sleep, a poll or a wait with a timeout
    DOING_BLOCKING,  // in any other system call, or stopped by a signal
    DOING_COUNT,
};

/** Whether a thread got to some instruction, by a hardware breakpoint. */
enum passage { PASSAGE_UNKNOWN, PASSAGE_NONE, PASSAGE_SEEN };

/** A line of the user's or, without one, a native function. */
struct haunt {
    const char *function, *file; // the file may be NULL
    int line;
    unsigned samples;
};

/** Each count is of samples. */
struct motion {
    double seconds; // as asked for: the samples took at least that
    unsigned samples;

    bool is_new;         // it started after the first sample
    bool has_run_python; // its Python frames or their variables changed, or it was in bytecode
    bool has_python;
    bool is_uncounted;        // the kernel does not say how often it has woken, as gVisor does not
    bool is_light;            // it has used next to no processor time
    bool naps_elsewhere;      // or with other variables, at some sample
    bool awaits_one_batch;    // of a DataLoader, from the first sample to the last
    enum passage into_python; // back from its native call, or into a callback
    enum passage out_of_wait; // back from the function that waits

    unsigned doing[DOING_COUNT];
    unsigned active;  // after it had run
    unsigned starved; // while it was ready to run, and had not
    unsigned states;  // different ones of its registers and native stack, at the active samples
    unsigned in_wait_loop;    // in native code that loops, and stores nothing outside its stack
    unsigned in_lock_wait;    // waiting for the GIL or another lock, which it can only be given
    unsigned in_group_wait;   // waiting for the GPU or for other ranks
    unsigned idle;            // waiting for new work
    unsigned polling;         // napping where it first did, with the user's variables as they were
    unsigned with_busy_peer;  // while a process at the other end of its wait was running
    unsigned with_busy_child; // while one under its own process was

    // Each of these is NULL unless it was the same at every sample.
    const char *call; // the outermost native function under Python
    const char *wait; // the function that waits

    VECTOR(struct haunt) haunts; // the commonest first
};
