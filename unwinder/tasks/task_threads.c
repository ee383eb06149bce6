#include "unwinder/tasks/task_threads.h"

#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"

struct place {
    const struct thread *thread;
    size_t frame;
};

/** Map each frame of a thread to its place, and each event loop that a thread runs to its stack. */
static void read_threads(struct task_set *set, struct address_map *frames,
                         struct address_map *loops)
{
    struct cpython *py = set->py;
    vector_each (thread, &set->capture->threads) {
        vector_each (frame, &thread->python.frames) {
            struct place place = {thread, frame - thread->python.frames.items};
            address_map_put(set->arena, frames, frame->address,
                            arena_copy(set->arena, &place, sizeof(place)));
            uint64_t loop = 0, call = 0;
            if (task_set_frame_is(frame, "/asyncio/base_events.py", "run_forever"))
                loop = variables_local(py, frame, "self");
            // A loop that is written in C has no frames, but its caller has.
            else if (task_set_frame_is(frame, "/asyncio/runners.py", "run"))
                loop = cpython_since(py, 3, 11)
                           ? dict_attribute(py, variables_local(py, frame, "self"), "_loop")
                           : variables_local(py, frame, "loop");
            else if (task_set_frame_is(frame, "/concurrent/futures/thread.py", "run"))
                call = dict_attribute(py, variables_local(py, frame, "self"), "future");
            if (loop)
                address_map_put(set->arena, loops, loop, &thread->stack);
            if (call)
                address_map_put(set->arena, &set->executors, call, &thread->stack);
        }
    }
}

void task_threads_place(struct task_set *set)
{
    struct address_map frames = {0}, loops = {0};
    if (set->entries.count)
        read_threads(set, &frames, &loops);
    vector_each (entry, &set->entries) {
        struct task_entry *task = *entry;
        const struct place *place =
            task->task.state == TASK_RUNNING && task->python.frames.count
                ? address_map_get(&frames, task->python.frames.items[0].address)
                : NULL;
        if (place) {
            task->python.frames.items = place->thread->python.frames.items;
            task->python.frames.count = task->python.frames.capacity = place->frame + 1;
            address_map_put(set->arena, &loops, task->future.loop, (void *)&place->thread->stack);
            address_map_put(set->arena, &set->busy_threads, (uintptr_t)&place->thread->stack, set);
        } else if (task->task.state == TASK_RUNNING) {
            // The task has switched to another greenlet, or is being entered or left.
            task->task.state = TASK_SUSPENDED;
        }
    }
    vector_each (task, &set->entries)
        (*task)->task.thread = address_map_get(&loops, (*task)->future.loop);
}

/** The future that run_coroutine_threadsafe() gives has a callback that cancels the task. */
static const struct stack *task_behind(struct task_set *set, uint64_t future)
{
    struct cpython *py = set->py;
    uint64_t items, count;
    if (!object_items(py, dict_attribute(py, future, "_done_callbacks"), &items, &count) || !count)
        return NULL;
    uint64_t callback = target_pointer(py->target, items + 8 * (count - 1));
    const struct task_entry *task =
        task_set_find(set, callable_free_variable(py, callback, "source"));
    return task && callable_free_variable(py, callback, "source_loop") ? &task->stack : NULL;
}

void task_threads_find_waits(struct task_set *set)
{
    vector_each (thread, &set->capture->threads) {
        const struct wait_record *wait = &thread->stack.wait;
        const struct stack *task =
            wait->kind == WAIT_SIGNAL ? task_behind(set, wait->object) : NULL;
        if (task)
            *vector_push(set->arena, &set->thread_waits) = (struct thread_wait){thread, task};
    }
}

void task_threads_complete(struct task_set *set)
{
    vector_each (found, &set->thread_waits) {
        struct wait_record *wait = &found->thread->stack.wait;
        if (wait->kind == WAIT_SIGNAL)
            *wait = (struct wait_record){
                .kind = WAIT_TASK, .holder = found->task, .has_timeout = wait->has_timeout};
    }
}
