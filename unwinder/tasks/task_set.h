/** A capture's tasks while they are being read, with what they are made from. */
#pragma once

#include "unwinder/capture/state/state.h"
#include "unwinder/cpython/libraries/future.h"
#include "unwinder/snapshot/task.h"

struct task_entry {
    struct stack stack;
    struct task task;
    struct python_stack python;
    struct future future;             // for asyncio's
    const struct task_entry *awaiter; // one that waits for it to end; may be NULL

    /** The tasks that are cancelled along with this one. */
    VECTOR(struct task_entry *) dependents;
    bool has_deadline; // a timer is set to cancel it
    size_t wakers;     // how many objects a greenlet waits on
};

struct thread_wait {
    struct thread *thread;
    const struct stack *task;
};

struct task_set {
    struct capture *capture;
    struct cpython *py;
    struct arena *arena;
    VECTOR(struct task_entry *) entries;
    struct address_map by_object;
    struct address_map holders;   // of locks: see task_blocks_holder()
    struct address_map executors; // for a concurrent future, the stack of the thread that runs it
    struct address_map busy_threads; // the stacks of those that are running one of asyncio's tasks
    VECTOR(struct thread_wait) thread_waits;
    size_t visits;          // to the parts of gathers and the like, which have a limit in all
    bool has_all_greenlets; // and all of the timers that may wake them
};

/** NULL if there is one for that object already. */
struct task_entry *task_set_add(struct task_set *set, enum task_kind kind, uint64_t object);

/** NULL if the object is not among the tasks, as one that has ended is not. */
struct task_entry *task_set_find(const struct task_set *set, uint64_t object);

/** Add `awaited` to those that the task waits for the end of. */
void task_set_await(struct task_set *set, struct task_entry *task, struct task_entry *awaited);

/** Whether a frame is of one of `functions`, in a file whose path ends in `file`. */
bool task_set_frame_is(const struct python_frame *frame, const char *file, const char *functions);

/** What a socket's method does, by its name. */
enum wait_action task_set_socket_action(const struct python_frame *frame);
