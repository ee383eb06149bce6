#include "unwinder/tasks/tasks.h"

#include <string.h>

#include "unwinder/frames/python_frames.h"
#include "unwinder/tasks/task_asyncio.h"
#include "unwinder/tasks/task_gevent.h"
#include "unwinder/tasks/task_greenlets.h"
#include "unwinder/tasks/task_names.h"
#include "unwinder/tasks/task_threads.h"
#include "unwinder/tasks/task_timeouts.h"

/** In one pass, as the tasks of a large program do not all fit in the cache of pages. */
static void read_blocks_and_waits(struct task_set *set, bool has_greenlets)
{
    struct task_blocks blocks;
    vector_each (entry, &set->entries) {
        struct task_entry *task = *entry;
        task_blocks_list(set->py, &task->python, &blocks);
        task_blocks_note(set, &task->stack, &task->python, &blocks);
        if (task->stack.task_kind == TASK_ASYNCIO)
            task_timeouts_note(set, task, &blocks);
        if (task->future.waiter && task->task.state == TASK_SUSPENDED)
            task_asyncio_find_wait(set, task);
    }
    // The greenlet that is running is on its thread's stack, and is no entry of its own.
    vector_each (thread, &set->capture->threads) {
        if (!has_greenlets || address_map_get(&set->busy_threads, (uintptr_t)&thread->stack))
            continue;
        task_blocks_list(set->py, &thread->python, &blocks);
        task_blocks_note(set, &thread->stack, &thread->python, &blocks);
    }
}

/** The same from one run to the next, as the order of addresses is not. */
static int compare_entries(const void *left, const void *right)
{
    const struct task_entry *a = *(struct task_entry *const *)left,
                            *b = *(struct task_entry *const *)right;
    int order =
        a->stack.task_kind != b->stack.task_kind
            ? (int)a->stack.task_kind - (int)b->stack.task_kind
            : strverscmp(a->stack.name ? a->stack.name : "", b->stack.name ? b->stack.name : "");
    return order ? order : (a->task.object > b->task.object) - (a->task.object < b->task.object);
}

static int compare_ids(const void *left, const void *right)
{
    size_t a = (*(const struct stack *const *)left)->task->id,
           b = (*(const struct stack *const *)right)->task->id;
    return (a > b) - (a < b);
}

static uint64_t hash_of_frames(const struct python_stack *python)
{
    uint64_t hash = 0;
    vector_each (frame, &python->frames) {
        hash = address_map_mix(hash, frame->code->address, frame->line);
    }
    return hash;
}

static void make_stacks(struct task_set *set, bool with_locals)
{
    struct address_map first_with_frames = {0}, last_alike = {0};
    vector_sort(&set->entries, compare_entries);
    vector_each (entry, &set->entries) {
        struct task_entry *task = *entry;
        task->task.id = entry - set->entries.items + 1;
        uint64_t frames = hash_of_frames(&task->python);
        const struct stack *equal =
            with_locals ? NULL : address_map_get(&first_with_frames, frames);
        if (equal) {
            task->stack.frames = equal->frames;
            task->task.shares_frames = true;
        } else {
            vector_reserve(set->arena, &task->stack.frames, task->python.frames.count);
            python_frames_add(set->capture, &task->python, with_locals, &task->stack);
            address_map_put(set->arena, &first_with_frames, frames, &task->stack);
        }
        task_join_alike(set->arena, &last_alike, &task->stack, frames);
        if (task->python.damaged)
            target_warn(set->py->target,
                        "the frames of some tasks cannot be read to the end: some may be missing");
    }
    vector_each (entry, &set->entries)
        vector_sort(&(*entry)->stack.wait.awaited, compare_ids);
}

void tasks_read(struct capture *capture, bool with_locals)
{
    if (capture->tasks)
        return;
    struct task_set *set = capture->tasks = arena_alloc(capture->arena, sizeof(*set));
    *set = (struct task_set){.capture = capture, .py = &capture->python, .arena = capture->arena};
    task_asyncio_read(set);
    task_threads_place(set);
    struct objects wakers = {0};
    task_greenlets_read(set, &wakers);
    if (!set->entries.count)
        return;
    read_blocks_and_waits(set, wakers.count);
    vector_each (task, &set->entries)
        task_asyncio_find_holder(set, *task);
    task_timeouts_spread(set);
    task_gevent_find_waits(set, &wakers);
    task_threads_find_waits(set);
    make_stacks(set, with_locals);
    task_names_find(set);
}

void tasks_complete(struct capture *capture)
{
    struct task_set *set = capture->tasks;
    struct snapshot *snapshot = capture->snapshot;
    if (snapshot->has_tasks)
        return;
    snapshot->has_tasks = true;
    task_threads_complete(set);
    vector_each (task, &set->entries)
        snapshot_insert_stacks(snapshot, snapshot->stacks.count, &(struct stack *){&(*task)->stack},
                               1);
}
