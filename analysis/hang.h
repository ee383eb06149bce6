/** What a process's waits add up to. */
#pragma once

#include "unwinder/capture/snapshot.h"

struct cycle {
    VECTOR(const struct stack *) stacks; // each waits for the next, and the last for the first
    /** A wait for a lock that a thread outside may release. With none, this is a deadlock. */
    const struct blockage *way_out;
};

/** Those that wait for the same thing. */
struct waiters {
    VECTOR(const struct stack *) stacks;
    bool are_in_one_place;
};

struct hang {
    VECTOR(struct cycle) deadlocks;
    VECTOR(struct cycle) open_cycles; // those with a way out
    VECTOR(struct waiters) waiters;   // in no cycle; the idle ones come last
    size_t other_waiters;             // past the limit of those
};

/** With `only_deadlocks`, other waits are left out. */
void hang_find(struct arena *arena, const struct snapshot *snapshot, bool only_deadlocks,
               struct hang *ret);
