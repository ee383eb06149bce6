/**
 * A process at one instant, as a plain value: what every finding and every report is made from. It
 * owns all that it points to, and outlives its target.
 */
#pragma once

#include <string.h>

#include "unwinder/snapshot/evidence.h"

struct rank {
    const char *source; // the variable that gave it, or RANK_FROM_TORCH; NULL if it has no rank
    long number;
    long world_size;  // 0 if unknown
    bool is_launcher; // it starts ranks, and waits for them
};

#define RANK_FROM_TORCH "torch.distributed"

/** Whether the source numbers the processes that compute, not just those that a scheduler started.
 */
static inline bool rank_is_frameworks(const char *source)
{
    return strcmp(source, "RANK") == 0 || strcmp(source, RANK_FROM_TORCH) == 0;
}

/** A worker process that has ended before its work did. */
struct dead_worker {
    const struct stack *waiter; // a thread that waits for workers; NULL if none has died
    int pid;                    // 0 if a pool has replaced it, and has lost its task
    const char *name;           // may be NULL
    int signal, status;         // that it died of, or exited with; each may be 0
    bool is_certain;            // for a lost task: the living workers were seen to be idle
    bool is_collector;          // it is no worker, but the thread by which a Pool takes results
    long memory_kills;          // that its cgroup has counted
};

/** An entry of PyTorch's Flight Recorder. */
struct recorded_call {
    const char *backend, *group, *call;
    int64_t sequence; // among the group's collective calls, from 1
    bool is_done, is_point_to_point;
    const struct stack *stack;
};

struct snapshot {
    struct arena arena;
    int pid, parent;
    bool is_local;   // the process is on this machine
    bool is_stopped; // by a signal such as SIGSTOP, before we came
    struct strings command;
    const char *directory;      // may be NULL
    const char *python_version; // may be NULL
    const char *architecture;   // as `uname -m` prints it; NULL if there is no host
    struct rank rank;
    bool has_locals;               // they were asked for
    bool has_tasks;                // they were looked for
    VECTOR(struct stack *) stacks; // in the order of a report

    const char *test; // that pytest is running; may be NULL
    struct dead_worker dead_worker;
    VECTOR(struct recorded_call) collectives; // oldest first

    struct fatal_signal signal; // as the kernel gave it
    bool signal_is_unknown;     // there may have been one
    struct evidence evidence;
    struct strings warnings;
};

/** Put `count` stacks before the one at `index`. They must be in its arena. */
void snapshot_insert_stacks(struct snapshot *snapshot, size_t index, struct stack *const *stacks,
                            size_t count);

void snapshot_destroy(struct snapshot *snapshot);
