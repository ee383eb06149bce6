#include "unwinder/waits/locks/lock_holders.h"

#include "unwinder/tasks/task_set.h"
#include "unwinder/waits/locks/held_locks.h"
#include "unwinder/waits/locks/lent_locks.h"
#include "unwinder/waits/locks/releasers.h"

enum { MAX_LOCKS = 64, MAX_TASK_STEPS = 200000 };

static void set_suspended(struct capture *capture, struct wait_record *wait,
                          const struct python_frame *frame, uint64_t generator)
{
    enum { CODE_GENERATOR = 0x20, CODE_COROUTINE = 0x80, CODE_ASYNC_GENERATOR = 0x200 };
    const struct code *code = frame->code;
    struct lock_place place = {.kind = code->flags & (CODE_GENERATOR | CODE_ASYNC_GENERATOR)
                                           ? "generator"
                                       : code->flags & CODE_COROUTINE ? "coroutine"
                                                                      : "call",
                               .function = code->qualified_name,
                               .file = code->file,
                               .line = frame->line,
                               .generator = generator};
    wait->suspended = arena_copy(capture->arena, &place, sizeof(place));
}

/** Returns how many threads are inside a block on the lock. The holder is set if that is one. */
static size_t find_in_blocks(struct capture *capture, struct wait_record *wait)
{
    struct lock_block block;
    size_t count = 0;
    const struct thread *holder = NULL;
    vector_each (thread, &capture->threads) {
        struct lock_block found;
        if (count < 2 &&
            held_locks_in_stack(&capture->python, &thread->python, wait->object, &found)) {
            count++;
            holder = thread;
            block = found;
        }
    }
    if (count == 1 && !lent_locks_may_include(&capture->python, &holder->python, wait->object)) {
        wait->holder = &holder->stack;
        // Only the thread that has entered a context manager will resume its generator.
        if (block.generator)
            set_suspended(capture, wait, &block.frame, 0);
    }
    return count;
}

static void find_in_variables(struct capture *capture, struct wait_record *wait, size_t *steps)
{
    vector_each (thread, &capture->threads) {
        struct lock_block block;
        if (!held_locks_in_variables(&capture->python, &thread->python, wait->object, steps,
                                     &block))
            continue;
        // If several threads have the generator, any of them may resume it.
        wait->holder = wait->suspended ? NULL : &thread->stack;
        set_suspended(capture, wait, &block.frame, block.generator);
    }
}

/** Calls `find` for the first waiter on each lock that has no holder yet. The others get a copy.
 * Returns whether any holder was found. */
static bool for_each_lock(struct capture *capture,
                          void (*find)(struct capture *, struct wait_record *, size_t *steps))
{
    struct address_map first_waiters = {0};
    size_t steps = 0;
    bool has_any = false;
    vector_each (thread, &capture->threads) {
        struct wait_record *wait = &thread->stack.wait;
        if (wait->kind != WAIT_LOCK || wait->holder || wait->suspended)
            continue;
        const struct wait_record *first = address_map_get(&first_waiters, wait->object);
        if (first) {
            wait->holder = first->holder;
            wait->suspended = first->suspended;
        } else if (first_waiters.count < MAX_LOCKS) {
            find(capture, wait, &steps);
            address_map_put(capture->arena, &first_waiters, wait->object, wait);
        }
        has_any |= wait->holder != NULL;
        wait->may_be_inherited &= !wait->suspended;
    }
    return has_any;
}

static void find_in_threads(struct capture *capture, struct wait_record *wait, size_t *steps)
{
    if (!find_in_blocks(capture, wait))
        find_in_variables(capture, wait, steps);
}

void lock_holders_find(struct capture *capture)
{
    for_each_lock(capture, find_in_threads);
}

static void find_in_tasks(struct capture *capture, struct wait_record *wait, size_t *steps)
{
    const struct task_entry *holder = NULL;
    struct lock_block block, found;
    vector_each (entry, &capture->tasks->entries) {
        if ((*entry)->task.state == TASK_RUNNING || ++*steps > MAX_TASK_STEPS ||
            !held_locks_in_stack(&capture->python, &(*entry)->python, wait->object, &found))
            continue;
        if (holder)
            return;
        holder = *entry;
        block = found;
    }
    if (holder) {
        wait->holder = holder->task.thread;
        set_suspended(capture, wait, &block.frame, 0);
    }
}

void lock_holders_find_in_tasks(struct capture *capture)
{
    if (capture->tasks && for_each_lock(capture, find_in_tasks))
        releasers_find(capture);
}
