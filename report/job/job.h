/** The stacks of many processes, with the same ones put together. It is made from JSON reports. */
#pragma once

#include <stdbool.h>

#include "unwinder/capture/snapshot.h"
#include "unwinder/support/address_map.h"

/** A frame without its addresses and values. Equal ones are the same object. */
struct site {
    const char *kind, *function, *file, *module; // all but the first may be NULL
    int line;
    bool is_source; // Python, Numba, Cython, GPU code, or a kind that we do not know
    bool inlined, line_is_definition;
    uint64_t call_key; // of its function and module alone
};

/** A report's `waits_for`. Its texts may be NULL. */
struct job_wait {
    const char *kind, *type, *summary;
    int holder;     // a thread of its own process; 0 for none
    int holder_tid; // one of its only peer; 0 for none
    VECTOR(int) peers;
    bool peers_are_complete, needs_all, has_timeout, has_alarm;
    struct collective collective;
};

/** What the job keeps of a thread. */
struct job_stack {
    struct job_process *process;
    int tid;                     // -1 if it has none
    const char *name;            // may be NULL
    const struct job_wait *wait; // likewise
    const struct job_group *group;
    struct stillness stillness;
    struct wait_node *node; // NULL unless it is in the job's graph
    bool is_idle;           // it waits for new work
    bool is_told;           // a sentence of the job's has its wait
};

/** A sentence of a process's own report. */
struct job_note {
    const char *text;
    int tid; // of the first thread that it is about; 0 for none
    bool is_idle;
};

struct job_process {
    int pid, parent, world_size;
    int rank;            // -1 if it has none, or has only inherited one
    const char *host;    // may be NULL
    const char *program; // likewise; without its folder
    bool has_python, has_frameworks_rank, is_parent_of_rank, is_stopped;
    bool is_followed;           // it was read only because another led to it
    VECTOR(const char *) notes; // its fault, its symbol clash and its deadlocks
    VECTOR(struct job_note) waits;
    VECTOR(const char *) warnings;
    struct job_progress *progress; // NULL unless it was read with --for

    VECTOR(struct job_stack) stacks;
    struct job_stack *main;
    struct wait_node *node; // NULL unless it is in the job's graph
};

struct job_thread {
    struct job_stack stack;    // its texts are in the job's arena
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
    bool has_python;
    // For main threads, after variants_split():
    bool is_stopped;
    struct collective collective; // each text is NULL unless all that have it agree

    bool waits_for_gpu;
    const char *thread_name; // NULL unless they all have the same
    size_t order;
};

struct job_failure {
    const char *message, *host;
    int rank;
    bool is_followed;
};

struct job {
    struct arena arena;
    VECTOR(struct job_process *) processes;
    VECTOR(struct job_group *) groups; // see job_sort()
    VECTOR(struct job_failure) failures;
    int world_size; // 0 if unknown
    VECTOR(int) missing_ranks;
    struct address_map sites_by_text, sites, groups_by_key;
    struct address_map by_pid; // after job_find_ranks()
};

/** A key for an address_map, made of another and a value. `text` may be NULL. */
uint64_t job_mix(uint64_t hash, uint64_t value);
uint64_t job_mix_text(uint64_t hash, const char *text);

/** The job's own site for these fields. It sets `is_source` and `call_key`. */
const struct site *job_site(struct job *job, struct site site);

void job_add_process(struct job *job, const struct job_entry *entry);
/** One that has no message is passed over. */
void job_add_failure(struct job *job, struct job_failure failure);

/** Once every process has been added: settle who has which rank, and which ranks are missing. */
void job_find_ranks(struct job *job);
/** Put the largest group first, and each group's members in order. */
void job_sort(struct job *job);

/** After job_find_ranks(): the process with that pid on the host of `near`, or NULL. */
struct job_process *job_process_at(const struct job *job, const struct job_process *near, int pid);

/** `wait` may be NULL. `kinds` is separated by spaces. */
bool job_wait_is(const struct job_wait *wait, const char *kinds);

bool job_has_ranks(const struct job *job);
