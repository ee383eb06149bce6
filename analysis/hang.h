/** What a process's waits add up to. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

struct cycle {
    VECTOR(const struct stack *) stacks; // each waits for the next, and the last for the first
    /** A wait that a thread outside, or an alarm, may end. With none, this is a deadlock. */
    const struct wait_record *way_out;
};

/** Threads or tasks that wait for the same thing, or tasks that wait alike. */
struct waiters {
    VECTOR(const struct stack *) stacks;
    bool are_in_one_place;
    bool have_own_objects; // they wait for several things of one kind
    bool are_idle;         // healthy programs wait so, for long
    /** The end of the first one's chain of waits; NULL if no holder is known. */
    const struct stack *root;
    bool root_is_next, root_is_in_cycle;
};

/** A task that is on its thread's stack, while other tasks of that thread wait for their turn. */
struct busy_loop {
    const struct stack *task;
    size_t ready, suspended;
};

struct hang {
    bool is_stopped; // by a signal
    VECTOR(struct cycle) deadlocks;
    size_t other_deadlocks;           // of tasks, past the limit of those
    VECTOR(struct cycle) open_cycles; // those with a way out
    VECTOR(struct busy_loop) busy_loops;
    VECTOR(struct waiters) waiters;    // in no cycle; those nearest to a cause come first
    size_t other_threads, other_tasks; // that wait, past the limit of those
};

/** With `only_deadlocks`, other waits are left out. */
void hang_find(struct arena *arena, const struct snapshot *snapshot, bool only_deadlocks,
               struct hang *ret);
