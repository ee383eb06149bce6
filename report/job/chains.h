/** The waits that lead from one process to another, in words. They are not yet escaped. */
#pragma once

#include "analysis/job_graph.h"
#include "report/job/job.h"
#include "unwinder/support/buffer.h"

struct chain {
    VECTOR(struct job_stack *) stacks; // each waits for the next
    const char *text;
    const char *onward; // the same from where it leaves the first one's process; may be NULL
};

/** A cycle that crosses processes: a deadlock, or what keeps it from being called one. */
struct chain chains_of_cycle(struct arena *arena, const struct wait_cycle *cycle);

/** From the thread to the end of its waits. It has a text only if it leaves the process. */
struct chain chains_from(struct arena *arena, struct job_stack *first);

/** The ranks that the collective calls wait for in the end. NULL if there is nothing to add. */
const char *chains_of_calls(struct arena *arena, const struct wait_graph *graph);

/** "process 7 in main at a.py:3 waits for ...", or "process 7 is in main at a.py:3". */
void chains_tell_stack(const struct job_stack *stack, struct buffer *out);
