#include "unwinder/tasks/task_timeouts.h"

#include <string.h>

#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/generator.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/libraries/task_list.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/cpython/with_blocks.h"
#include "unwinder/support/text.h"
#include "unwinder/tasks/task_asyncio.h"

enum { MAX_ATTRIBUTES = 64, MAX_TEMPORARIES = 8, MAX_HANDLES = 4 * TASK_LIST_LIMIT };

static void add_dependent(struct task_set *set, struct task_entry *task, struct task_entry *found)
{
    *vector_push(set->arena, &task->dependents) = found;
}

static void give_deadline(struct task_set *set, struct task_entry *task, struct task_entry *found)
{
    (void)set, (void)task;
    found->has_deadline = true;
}

static bool is_timer(struct cpython *py, const char *name, uint64_t value)
{
    // `_when` stays set after the timer has fired, while the cancellation is on its way.
    return object_is_a(py, value, "TimerHandle uvloop.loop.TimerHandle") ||
           (name && strcmp(name, "_when") == 0 && object_or_null(py, value));
}

/** The timeouts of asyncio, async_timeout and anyio keep their timers. aiohttp's has it elsewhere.
 */
static bool is_timeout(struct cpython *py, uint64_t manager)
{
    if (object_is_a(py, manager, "TimerContext"))
        return true;
    if (!object_is_a(py, manager, "Timeout timeout CancelScope"))
        return false;
    struct slot_walk slots = {.py = py, .object = manager};
    const char *name;
    for (uint64_t value; dict_next_slot(&slots, &name, &value);)
        if (is_timer(py, name, value))
            return true;
    struct dict_walk walk;
    dict_walk_attributes(py, manager, &walk);
    for (uint64_t key, value; walk.index < MAX_ATTRIBUTES && dict_walk_next(&walk, &key, &value);)
        if (is_timer(py, object_text(py, key), value))
            return true;
    return false;
}

static void add_group(struct task_set *set, struct task_entry *task, uint64_t group)
{
    if (object_is_a(set->py, group, "TaskGroup"))
        task_asyncio_visit(set, task, dict_attribute(set->py, group, "_tasks"), add_dependent);
}

static void note_frames(struct task_set *set, struct task_entry *task,
                        const struct python_stack *python, const struct task_blocks *blocks)
{
    struct cpython *py = set->py;
    for (size_t i = 0; i < blocks->count; i++) {
        task->has_deadline |= is_timeout(py, blocks->managers[i]);
        add_group(set, task, blocks->managers[i]);
    }
    vector_each (frame, &python->frames) {
        if (text_matches_any(frame->code->name, "__aexit__"))
            add_group(set, task, variables_local(py, frame, "self"));
        if (!task_set_frame_is(frame, "/asyncio/tasks.py", "wait_for"))
            continue;
        uint64_t future = variables_local(py, frame, "fut");
        task_asyncio_visit(set, task, future, add_dependent);
        task->has_deadline |= object_or_null(py, variables_local(py, frame, "timeout")) != 0;
    }
}

/**
 * A task is resumed from the outside in, so the coroutines that it has yet to reach are on no
 * thread's stack. The first is on the innermost frame's value stack, at a depth that is not kept.
 */
static void note_resumed(struct task_set *set, struct task_entry *task)
{
    uint64_t first = 0, kept = with_blocks_kept_slots(set->py, task->python.frames.items, &first);
    struct python_stack rest = {0};
    for (uint64_t i = kept; i < kept + MAX_TEMPORARIES && !rest.frames.count; i++)
        generator_read_chain(set->py, set->arena, with_blocks_slot(set->py, first, i), &rest);
    struct task_blocks blocks;
    task_blocks_list(set->py, &rest, &blocks);
    note_frames(set, task, &rest, &blocks);
}

void task_timeouts_note(struct task_set *set, struct task_entry *task,
                        const struct task_blocks *blocks)
{
    note_frames(set, task, &task->python, blocks);
    if (!task->future.waiter && task->task.state != TASK_READY && task->python.frames.count)
        note_resumed(set, task);
    if (task->future.waiter)
        task_asyncio_visit(set, task, task->future.waiter, add_dependent);
}

static void note_handle(struct task_set *set, uint64_t handle)
{
    struct cpython *py = set->py;
    int member = dict_member_offset(py, cpython_field(py, handle, py->at.object_type), "_callback");
    struct callable callback;
    if (callable_read(py, cpython_field(py, handle, member), &callback) &&
        strcmp(callback.name, "cancel") == 0)
        task_asyncio_visit(set, NULL, callback.self, give_deadline);
}

/** As after `loop.call_later(5, task.cancel)`. A timer that is due waits among the ready calls. */
static void note_loop(struct task_set *set, uint64_t loop, size_t *handles)
{
    struct cpython *py = set->py;
    uint64_t items = 0, count, ready = dict_attribute(py, loop, "_ready"), batch[4096];
    object_items(py, dict_attribute(py, loop, "_scheduled"), &items, &count);
    for (uint64_t i = 0; i < count && ++*handles < MAX_HANDLES; i++)
        note_handle(set, target_pointer(py->target, items + 8 * i));
    for (uint64_t first = 0;
         *handles < MAX_HANDLES && (count = deque_items(py, ready, first, COUNT_OF(batch), batch));
         first += count, *handles += count)
        for (uint64_t i = 0; i < count; i++)
            note_handle(set, batch[i]);
}

void task_timeouts_spread(struct task_set *set)
{
    struct address_map loops = {0};
    size_t handles = 0;
    vector_each (task, &set->entries) {
        uint64_t loop = (*task)->future.loop;
        if (loop && !address_map_get(&loops, loop)) {
            address_map_put(set->arena, &loops, loop, set);
            note_loop(set, loop, &handles);
        }
    }
    // The call that a loop is making has left its queue.
    vector_each (thread, &set->capture->threads)
        vector_each (frame, &thread->python.frames)
            if (task_set_frame_is(frame, "/asyncio/base_events.py", "_run_once"))
                note_handle(set, variables_local(set->py, frame, "handle"));
    VECTOR(struct task_entry *) reached = {0};
    vector_each (task, &set->entries)
        if ((*task)->has_deadline)
            *vector_push(set->arena, &reached) = *task;
    for (size_t i = 0; i < reached.count; i++) {
        struct task_entry *task = reached.items[i];
        task->stack.wait.has_timeout = task->stack.wait.kind;
        vector_each (dependent, &task->dependents) {
            if (!(*dependent)->has_deadline)
                *vector_push(set->arena, &reached) = *dependent;
            (*dependent)->has_deadline = true;
        }
    }
}
