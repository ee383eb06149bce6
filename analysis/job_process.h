/** A process and its stacks, as far as waits connect them. It is from a snapshot or a report. */
#pragma once

#include "unwinder/snapshot/snapshot.h"
#include "unwinder/support/address_map.h"

struct job_stack {
    struct job_process *process;
    int tid;                        // -1 if it has none
    const char *name;               // may be NULL
    const struct wait_record *wait; // likewise
    struct job_stack *holder;       // of what it waits for, in its own process; likewise
    struct job_stack *runner;       // for a task: the thread that must go on before the task can
    const struct stack *source;     // NULL if it is from a report
    const struct job_group *group;
    struct quiescence quiescence;
    struct wait_node *node; // NULL unless it is in the graph
    bool is_idle;           // it waits for new work
    bool is_told;           // a sentence of the job's has its wait
};

/** A sentence of a process's own report. */
struct job_note {
    const char *text;
    int tid; // of the first thread that it is about; 0 for none
    bool is_idle;
};

struct job_notes {
    struct job_note *items;
    size_t count, capacity;
};

/** An entry of a rank's Flight Recorder. */
struct job_call {
    const char *backend, *group, *call;
    const struct site *place; // the user's line that made it; may be NULL
    int sequence;
    bool is_done;
};

/** Where a process was read from. */
struct job_source {
    const char *name; // a file's, or a pid; may be NULL
    int64_t time;     // when a core was written, in microseconds; else 0
    bool is_report;
};

struct job_process {
    int pid, parent, world_size;
    int rank;            // -1 if it has none, or has only inherited one
    const char *host;    // may be NULL
    const char *program; // likewise; without its folder
    bool has_python, has_frameworks_rank, is_parent_of_rank, is_stopped;
    bool is_snapshot;           // all its stacks are of one instant, and are in the graph
    bool is_followed;           // it was read only because another led to it
    VECTOR(const char *) notes; // its fault, its symbol clash and its deadlocks
    struct job_notes causes, waits;
    VECTOR(struct job_call) calls; // collective ones, oldest first
    VECTOR(const char *) warnings;
    struct job_source source;
    struct job_crash *crash; // NULL unless it has crashed; its first note is then of that
    int crashed_tid;
    int64_t crash_time;            // in microseconds; 0 unless `run` saw it
    const char *twin;              // another file that has the same crash; may be NULL
    struct job_progress *progress; // NULL unless it was read with --for

    VECTOR(struct job_stack) stacks;
    struct job_stack *main;
    struct wait_node *node; // NULL unless it is in the job's graph
};

/** The process with that pid on the host of `near`, or NULL. */
static inline struct job_process *job_process_at(const struct address_map *by_pid,
                                                 const struct job_process *near, int pid)
{
    return address_map_get(by_pid, address_map_mix(pid, address_map_text(near->host)));
}

static inline bool job_waits_for(const struct job_stack *stack, enum wait_kind kind)
{
    return stack->wait && stack->wait->kind == kind;
}
