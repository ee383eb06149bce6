/** Whether other processes are at work. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/address_map.h"

/** A zeroed one has seen nothing. */
struct busy_trees {
    struct arena arena;
    struct address_map uses; // of the processor, by each thread as it was last seen
    struct {
        struct arena arena;
        struct address_map answers;
        size_t threads_seen;
    } moment;
};

/** Whether a thread of the process, or of any under it, is at work or waits for a processor. */
bool busy_tree_at(struct busy_trees *trees, int pid);
/** The same without the process's own threads. */
bool busy_tree_under(struct busy_trees *trees, int pid);
/** Forget the answers, which hold for one moment. */
void busy_trees_end_moment(struct busy_trees *trees);
