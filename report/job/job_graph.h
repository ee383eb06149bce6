/**
 * A job's graph of waits. Its processes were read at different instants, so a wait counts toward a
 * deadlock only if its thread slept from an instant that they all share until it was read.
 */
#pragma once

#include "analysis/wait_graph.h"
#include "report/job/job.h"

/** The subject of a node. With neither of these, it is a collective call. */
struct job_subject {
    struct job_stack *stack;
    struct job_process *process; // as a whole: any of its threads may end a wait for it
};

/** Make and solve the graph of the waits that leave their process, and of all that those lead to.
 */
void job_graph_make(struct job *job, struct wait_graph *ret);

/** NULL unless the node is a thread. */
static inline struct job_stack *job_graph_stack(const struct wait_node *node)
{
    return ((struct job_subject *)node->subject)->stack;
}

static inline bool job_graph_is_call(const struct wait_node *node)
{
    const struct job_subject *subject = node->subject;
    return !subject->stack && !subject->process;
}

static inline bool job_graph_waits_in_call(const struct wait_node *node)
{
    return node->next && job_graph_is_call(node->next);
}

/** Whether the cycle has only collective calls, and threads that are in them. */
bool job_graph_is_mismatch(const struct wait_cycle *cycle);

/** Whether the cycle has threads of several processes, and no collective call. */
bool job_graph_crosses(const struct wait_cycle *cycle);
