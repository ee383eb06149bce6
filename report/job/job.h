/** The stacks of many processes, with the same ones put together. It is made from JSON reports. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/address_map.h"

/** A frame without its addresses and values. Equal ones are the same object. */
struct site {
    const char *kind, *function, *file, *module; // all but the first may be NULL
    int line;
    bool is_source; // Python, Numba, Cython, GPU code, or a kind that we do not know
    bool inlined, line_is_definition;
    uint64_t call_key; // of its function and module alone
};

struct job_process {
    int pid, parent, world_size;
    int rank;         // -1 if it has none, or has only inherited one
    const char *host; // may be NULL
    bool has_python, has_frameworks_rank;
    VECTOR(const char *) notes; // its fault and its deadlocks
    VECTOR(const char *) warnings;
};

struct job_thread {
    int tid;          // -1 if it has none
    const char *name; // may be NULL
    bool waits_for_gpu;
    const struct site **sites; // outermost first
    size_t depth;
};

/** A process that has yet to join the job. */
struct job_entry {
    struct job_process process; // its texts are in the job's arena
    VECTOR(struct job_thread) threads;
};

struct job_group {
    VECTOR(struct job_process *) members; // one for each thread
    const struct site **sites;            // outermost first
    size_t depth;                         // of those that the members share
    size_t key_depth;                     // of those that make them a group
    bool is_main, differs_further_in;
    bool waits_for_gpu;
    const char *thread_name; // NULL unless they all have the same
    size_t order;
};

struct job_failure {
    const char *message, *host;
    int rank;
};

struct job {
    struct arena arena;
    VECTOR(struct job_process *) processes;
    VECTOR(struct job_group *) groups; // after job_finish(), the largest first
    VECTOR(struct job_failure) failures;
    int world_size; // 0 if unknown
    VECTOR(int) missing_ranks;
    struct address_map sites_by_text, sites, groups_by_key;
};

/** The job's own site for these fields. It sets `is_source` and `call_key`. */
const struct site *job_site(struct job *job, struct site site);

void job_add_process(struct job *job, const struct job_entry *entry);
/** One that has no message is passed over. */
void job_add_failure(struct job *job, struct job_failure failure);

void job_finish(struct job *job);
