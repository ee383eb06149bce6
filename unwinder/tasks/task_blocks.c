#include "unwinder/tasks/task_blocks.h"

#include <string.h>

#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/generator.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/cpython/with_blocks.h"
#include "unwinder/support/text.h"

enum { MAX_STEPS = 1024, MAX_NESTING = 8 };

static struct stack several;

static void add_frame(struct cpython *py, const struct python_frame *frame, int depth,
                      struct task_blocks *ret);
static void add_manager(struct cpython *py, uint64_t manager, int depth, struct task_blocks *ret);

static bool is_exit(struct cpython *py, uint64_t object, struct callable *ret)
{
    return callable_read(py, object, ret) && text_matches_any(ret->name, "__exit__ __aexit__");
}

/** A generator that awaits something is part of its task's own chain. */
static void add_generator(struct cpython *py, uint64_t object, int depth, struct task_blocks *ret)
{
    struct generator generator;
    if (generator_read(py, object, &generator) && generator.state == GENERATOR_SUSPENDED &&
        !generator.awaited)
        add_frame(py, &generator.frame, depth + 1, ret);
}

static void add_exit_stack(struct cpython *py, uint64_t manager, int depth, struct task_blocks *ret)
{
    uint64_t pairs[TASK_BLOCKS_MAX], items, length;
    size_t count =
        deque_items(py, dict_attribute(py, manager, "_exit_callbacks"), 0, TASK_BLOCKS_MAX, pairs);
    struct callable callback;
    for (size_t i = 0; i < count && ret->steps++ < MAX_STEPS; i++)
        if (object_items(py, pairs[i], &items, &length) && length == 2 &&
            is_exit(py, target_pointer(py->target, items + 8), &callback))
            add_manager(py, callback.self, depth + 1, ret);
}

static void add_manager(struct cpython *py, uint64_t manager, int depth, struct task_blocks *ret)
{
    const struct object_type *type = object_type_of(py, manager);
    if (!type || depth > MAX_NESTING)
        return;
    if (text_ends_with(type->name, "GeneratorContextManager"))
        add_generator(py, dict_attribute(py, manager, "gen"), depth, ret);
    else if (text_ends_with(type->name, "ExitStack"))
        add_exit_stack(py, manager, depth, ret);
    else if (ret->count < TASK_BLOCKS_MAX)
        ret->managers[ret->count++] = manager;
}

/** In 3.12 an `await` has a handler of its own, which keeps the block that is yet to be entered. */
static bool is_entering(struct cpython *py, uint64_t awaited)
{
    struct generator coroutine;
    return generator_read(py, awaited, &coroutine) && coroutine.frame.code &&
           strcmp(coroutine.frame.code->name, "__aenter__") == 0;
}

static void add_frame(struct cpython *py, const struct python_frame *frame, int depth,
                      struct task_blocks *ret)
{
    uint64_t first, count = depth > MAX_NESTING ? 0 : with_blocks_kept_slots(py, frame, &first);
    for (uint64_t i = 0; i < count && ret->steps++ < MAX_STEPS; i++) {
        uint64_t object = with_blocks_slot(py, first, i);
        struct callable callback;
        if (!is_exit(py, object, &callback)) {
            add_generator(py, object, depth, ret);
            continue;
        }
        // From 3.14 the method is not bound: its object has the next slot.
        uint64_t manager = callback.self ? callback.self : with_blocks_slot(py, first, i + 1);
        i += cpython_since(py, 3, 14);
        if (i + 1 >= count || !is_entering(py, with_blocks_slot(py, first, i + 1)))
            add_manager(py, manager, depth, ret);
    }
}

void task_blocks_list(struct cpython *py, const struct python_stack *stack, struct task_blocks *ret)
{
    ret->count = ret->steps = 0;
    vector_each (frame, &stack->frames)
        add_frame(py, frame, 0, ret);
}

static uint64_t lock_of(struct cpython *py, uint64_t manager)
{
    uint64_t lock =
        object_is_a(py, manager, "Condition") ? dict_attribute(py, manager, "_lock") : 0;
    return lock ? lock : manager;
}

/** A Condition lets its lock go while it waits, though the block stays open. */
static uint64_t lent_lock(struct cpython *py, const struct python_stack *python)
{
    vector_each (frame, &python->frames)
        if ((task_set_frame_is(frame, "/asyncio/locks.py", "wait") ||
             task_set_frame_is(frame, "/threading.py", "wait")) &&
            object_is_a(py, variables_local(py, frame, "self"), "Condition"))
            return lock_of(py, variables_local(py, frame, "self"));
    return 0;
}

void task_blocks_note(struct task_set *set, const struct stack *holder,
                      const struct python_stack *python, const struct task_blocks *blocks)
{
    uint64_t lent = blocks->count ? lent_lock(set->py, python) : 0;
    for (size_t i = 0; i < blocks->count; i++) {
        uint64_t lock = lock_of(set->py, blocks->managers[i]);
        const struct stack *known = address_map_get(&set->holders, lock);
        if (lock != lent)
            address_map_put(set->arena, &set->holders, lock,
                            known && known != holder ? &several : (void *)holder);
    }
}

const struct stack *task_blocks_holder(const struct task_set *set, uint64_t lock)
{
    const struct stack *holder = address_map_get(&set->holders, lock);
    return holder == &several ? NULL : holder;
}
