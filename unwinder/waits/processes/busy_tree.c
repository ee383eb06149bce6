#include "unwinder/waits/processes/busy_tree.h"

#include <unistd.h>

#include "unwinder/target/proc/procfs.h"

enum { MAX_THREADS = 1000 };

static bool has_busy_child(struct busy_trees *trees, int tid)
{
    struct numbers children = {0};
    procfs_children(&trees->arena, tid, &children);
    vector_each (child, &children)
        if (busy_tree_at(trees, *child))
            return true;
    return false;
}

static bool is_busy(struct busy_trees *trees, int pid, bool counts_own_threads)
{
    procfs_each (task, "/proc/%d/task", pid)
        if (trees->threads_seen++ < MAX_THREADS &&
            ((counts_own_threads && procfs_state(task.number) == 'R') ||
             has_busy_child(trees, task.number)))
            return true;
    return false;
}

bool busy_tree_at(struct busy_trees *trees, int pid)
{
    static const bool answers[] = {false, true};
    const bool *answer = address_map_get(&trees->answers, pid);
    if (!answer) {
        // This reader may itself be under the process.
        answer = &answers[pid != getpid() && pid != getppid() && is_busy(trees, pid, true)];
        address_map_put(&trees->arena, &trees->answers, pid, (void *)answer);
    }
    return *answer;
}

bool busy_tree_under(struct busy_trees *trees, int pid)
{
    return is_busy(trees, pid, false);
}
