#include "unwinder/waits/processes/busy_tree.h"

#include <unistd.h>

#include "unwinder/target/proc/procfs.h"

enum { MAX_THREADS = 1000 };

/** More than a thread needs to stop for another of our readers, and to go back to sleep. */
enum { LEAST_WORK_NS = 200000 };

struct thread_use {
    bool is_known, was_ready;
    uint64_t time_used;
};

/** On a loaded machine, a thread that we have woken may be ready to run for a long while. */
static bool is_at_work(struct busy_trees *trees, int tid)
{
    struct thread_use *use = address_map_at(&trees->arena, &trees->uses, tid, sizeof(*use));
    struct thread_use last = *use;
    *use = (struct thread_use){true, procfs_state(tid) == 'R', procfs_time_used(tid)};
    uint64_t used = use->time_used - last.time_used;
    return use->was_ready && (!last.is_known || used >= LEAST_WORK_NS || (!used && last.was_ready));
}

static bool has_busy_child(struct busy_trees *trees, int tid)
{
    struct numbers children = {0};
    procfs_children(&trees->moment.arena, tid, &children);
    vector_each (child, &children)
        if (busy_tree_at(trees, *child))
            return true;
    return false;
}

static bool is_busy(struct busy_trees *trees, int pid, bool counts_own_threads)
{
    procfs_each (task, "/proc/%d/task", pid)
        if (trees->moment.threads_seen++ < MAX_THREADS &&
            ((counts_own_threads && is_at_work(trees, task.number)) ||
             has_busy_child(trees, task.number)))
            return true;
    return false;
}

bool busy_tree_at(struct busy_trees *trees, int pid)
{
    static const bool answers[] = {false, true};
    const bool *answer = address_map_get(&trees->moment.answers, pid);
    if (!answer) {
        // This reader may itself be under the process.
        answer = &answers[pid != getpid() && pid != getppid() && is_busy(trees, pid, true)];
        address_map_put(&trees->moment.arena, &trees->moment.answers, pid, (void *)answer);
    }
    return *answer;
}

bool busy_tree_under(struct busy_trees *trees, int pid)
{
    return is_busy(trees, pid, false);
}

void busy_trees_end_moment(struct busy_trees *trees)
{
    arena_deinit(&trees->moment.arena);
    trees->moment = (__typeof__(trees->moment)){0};
}
