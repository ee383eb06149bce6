/** Groups as one tree of calls. */
#pragma once

#include "report/job/job.h"
#include "unwinder/support/memory.h"

/** A run of frames that some groups share, from where they parted from the others. */
struct branch {
    struct job_group **groups;
    size_t count;
    size_t from, to; // in their sites
    size_t level;    // the number of branches outside it
    size_t parent;   // the index of the nearest, unless the level is 0
};

struct call_tree {
    VECTOR(struct branch) branches; // each before those inside it, and the larger first
};

/** This reorders `groups`. */
void call_tree_build(struct arena *arena, struct job_group **groups, size_t count,
                     struct call_tree *ret);
