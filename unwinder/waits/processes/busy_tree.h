/** Whether other processes are at work. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/address_map.h"

/** The answers of one moment. A zeroed one has none. */
struct busy_trees {
    struct arena arena;
    struct address_map answers;
    size_t threads_seen;
};

/** Whether a thread of the process, or of any under it, is running or ready to. */
bool busy_tree_at(struct busy_trees *trees, int pid);
/** The same without the process's own threads. */
bool busy_tree_under(struct busy_trees *trees, int pid);
