/**
 * Building the graph of waits, for one process or for a job. A job's processes were read at
 * different instants, so there a wait counts toward a deadlock only if its thread slept from an
 * instant that they all share until it was read.
 */
#pragma once

#include "analysis/job_process.h"
#include "analysis/wait_graph.h"

/**
 * Make and solve the graph of all waits of a snapshot's process, or of the waits that leave their
 * process and of all that those lead to. `by_pid` is for job_process_at().
 */
struct wait_graph job_graph_make(struct arena *arena, struct job_process *const *processes,
                                 size_t count, const struct address_map *by_pid);

static inline bool job_graph_is_call(const struct wait_node *node)
{
    return !node->stack && !node->process;
}

static inline bool job_graph_waits_in_call(const struct wait_node *node)
{
    return node->next && job_graph_is_call(node->next);
}

/** Whether the cycle has only collective calls, and threads that are in them. */
bool job_graph_is_mismatch(const struct wait_cycle *cycle);

/** Whether the cycle has threads of several processes, and no collective call. */
bool job_graph_crosses(const struct wait_cycle *cycle);
