/** The stacks of many processes, with the same ones put together. It is made from JSON reports. */
#pragma once

#include <stdbool.h>

#include "analysis/job_process.h"
#include "report/view.h"

/** A frame without its addresses and values. Equal ones are the same object. */
struct site {
    const char *kind, *function, *file, *module; // all but the first may be NULL
    int line;
    bool is_source; // Python, Numba, Cython, GPU code, or a kind that we do not know
    bool inlined, line_is_definition;
    uint64_t call_key; // of its function and module alone
};

struct job_thread {
    struct job_stack stack;    // its texts are in the job's arena
    const struct site **sites; // outermost first
    size_t depth;
    int holder; // the tid for `stack.holder`; 0 for none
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

/** The crashes that have one signature. The texts and the stack are those of the first read. */
struct job_crash {
    const char *signature, *headline;
    struct strings sentences;
    const struct stack *stack; // may be NULL
    VECTOR(struct job_process *) members;
};

struct job_failure {
    const char *message, *host;
    int rank;
    bool is_followed;
};

struct job {
    struct arena arena;
    struct view view;
    VECTOR(struct job_process *) processes;
    VECTOR(struct job_group *) groups; // see job_sort()
    VECTOR(struct job_failure) failures;
    int world_size; // 0 if unknown
    VECTOR(int) missing_ranks;
    VECTOR(struct job_crash *) crashes; // some may have no members
    struct job_source source;           // of what is being added
    struct address_map frames_by_text, sites_by_code, sites, groups_by_key;
    struct address_map crashes_by_signature, crashed;
    struct address_map by_pid; // after job_find_ranks()
};

/** The job's own site for a frame of a saved report. */
const struct site *job_site(struct job *job, const struct frame *frame);

void job_add_process(struct job *job, const struct job_entry *entry);
/** A failure that has no message is passed over. */
void job_add_failure(struct job *job, struct job_failure failure);

/** Once every process has been added: settle who has which rank, and which ranks are missing. */
void job_find_ranks(struct job *job);
/** Put the largest group first, and each group's members in order. */
void job_sort(struct job *job);

bool job_has_ranks(const struct job *job);
