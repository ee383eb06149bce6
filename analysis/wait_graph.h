/**
 * Who waits for whom. A node is a thread, a task, a process or a collective call; the graph does
 * not care which. Deadlocks and root causes both come from it, in time that is linear in its size.
 */
#pragma once

#include <stdbool.h>

#include "unwinder/support/memory.h"

struct wait_edge {
    struct wait_node *node;
    bool is_aside; // that node could end the wait, but no chain is followed through it
};

/** As the root of a chain, each of these explains less than the one before. */
enum wait_activity {
    ACTIVITY_RUNS,
    ACTIVITY_BLOCKED, // it waits, if only for what is not in the graph
    ACTIVITY_IDLE,    // it waits for new work
};

struct wait_node {
    // What it stands for. With neither of these, it is a collective call.
    struct job_stack *stack;
    struct job_process *process; // as a whole: any of its threads may end a wait for it
    /** Any one of the blockers can end the wait. Otherwise it needs them all. */
    bool needs_any;
    /** The wait can end without them: it has a timeout, or they may not all be known. */
    bool may_end;
    enum wait_activity activity;
    VECTOR(struct wait_edge) blockers, waiters;

    // The rest are set by wait_graph_solve().
    bool is_stuck;          // it waits, in the end, only for nodes that can never run
    struct wait_node *next; // the blocker that best explains its wait; NULL at a root
    /** Where following `next` leads: to a node that waits for no other, or into a cycle. */
    struct wait_node *root;
    const struct wait_cycle *cycle; // the one that it is in; may be NULL

    size_t missing, walk; // the solver's own
};

struct wait_cycle {
    VECTOR(struct wait_node *) nodes; // each waits for the next, and the last for the first
    bool is_deadlock;                 // its nodes are stuck
};

/** Set `arena`, and leave the rest zero. */
struct wait_graph {
    struct arena *arena;
    VECTOR(struct wait_node *) nodes;
    VECTOR(struct wait_cycle *) cycles; // no two share a node
};

struct wait_node *wait_graph_add(struct wait_graph *graph);
void wait_graph_link(struct wait_graph *graph, struct wait_node *waiter, struct wait_edge edge);

/** Call this once, when the graph is complete. */
void wait_graph_solve(struct wait_graph *graph);
