#include "unwinder/waits/locks/held_locks.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/generator.h"
#include "unwinder/cpython/libraries/deque.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/cpython/with_blocks.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

enum { MAX_VISITS = 256, MAX_CALLBACKS = 64, MAX_STEPS = 20000, MAX_ATTRIBUTES = 32 };
enum { MAX_SLOTS = 32 };

struct search {
    struct cpython *py;
    uint64_t lock;
    int visits; // damaged objects may lead round in a circle
    struct lock_block found;
};

static bool frame_holds(struct search *search, const struct python_frame *frame,
                        uint64_t generator);

static bool generator_holds(struct search *search, uint64_t object)
{
    struct generator generator;
    for (uint64_t link = object;
         search->visits++ < MAX_VISITS && generator_read(search->py, link, &generator) &&
         generator.state == GENERATOR_SUSPENDED;
         link = generator.awaited)
        if (frame_holds(search, &generator.frame, object))
            return true;
    return false;
}

static bool manager_holds(struct search *search, uint64_t manager);

/** From 3.8 an ExitStack has a deque of tuples, each of a flag and a bound `__exit__`. */
static bool exit_stack_holds(struct search *search, uint64_t deque)
{
    struct cpython *py = search->py;
    uint64_t callbacks[MAX_CALLBACKS], items, size;
    size_t count = deque_items(py, deque, 0, MAX_CALLBACKS, callbacks);
    for (size_t i = 0; i < count; i++) {
        uint64_t manager = object_items(py, callbacks[i], &items, &size) && size == 2
                               ? with_blocks_manager_of(py, target_pointer(py->target, items + 8))
                               : 0;
        if (manager && manager_holds(search, manager))
            return true;
    }
    return false;
}

static bool manager_holds(struct search *search, uint64_t manager)
{
    struct cpython *py = search->py;
    if (manager == search->lock)
        return true;
    const struct object_type *type = object_type_of(py, manager);
    if (!type || !(type->flags & TYPE_FLAG_HEAP) || search->visits++ >= MAX_VISITS)
        return false;
    if (text_matches_any(type->name, "Condition _Condition"))
        return manager_holds(search, dict_attribute(py, manager, "_lock")) ||
               dict_attribute(py, manager, "_Condition__lock") == search->lock;
    if (text_matches_any(type->name, "ExitStack AsyncExitStack"))
        return exit_stack_holds(search, dict_attribute(py, manager, "_exit_callbacks"));
    if (strstr(type->name, "GeneratorContextManager"))
        return generator_holds(search, dict_attribute(py, manager, "gen"));
    // multiprocessing's own classes.
    return strstr(type->name, "Lock") || strstr(type->name, "Semaphore")
               ? dict_attribute(py, manager, "_semlock") == search->lock
               : false;
}

static bool frame_holds(struct search *search, const struct python_frame *frame, uint64_t generator)
{
    uint64_t managers[WITH_BLOCKS_MAX];
    size_t count = with_blocks_managers(search->py, frame, managers);
    for (size_t i = 0; i < count; i++) {
        if (!manager_holds(search, managers[i]))
            continue;
        // The innermost block is found first, and is the one on the lock itself.
        if (!search->found.frame.code)
            search->found = (struct lock_block){*frame, generator};
        return true;
    }
    return false;
}

bool held_locks_in_frame(struct cpython *py, const struct python_frame *frame, uint64_t lock,
                         struct lock_block *ret)
{
    struct search search = {.py = py, .lock = lock};
    bool holds = frame_holds(&search, frame, 0);
    if (holds && ret)
        *ret = search.found;
    return holds;
}

/** A Condition lets its lock go while it waits, though the `with` block stays open. */
static bool has_lent(struct cpython *py, const struct python_stack *stack, uint64_t lock)
{
    const size_t max_frames = 3;
    for (size_t i = 0; i < stack->frames.count && i < max_frames; i++) {
        const struct python_frame *frame = &stack->frames.items[i];
        if (strcmp(frame->code->name, "wait") == 0 &&
            text_matches_any(text_basename(frame->code->file), "threading.py synchronize.py") &&
            manager_holds(&(struct search){.py = py, .lock = lock}, variables_self(py, frame)))
            return true;
    }
    return false;
}

bool held_locks_in_stack(struct cpython *py, const struct python_stack *stack, uint64_t lock,
                         struct lock_block *ret)
{
    vector_each (frame, &stack->frames)
        if (held_locks_in_frame(py, frame, lock, ret))
            return !has_lent(py, stack, lock);
    return false;
}

static bool is_holding_generator(struct search *search, uint64_t object, size_t *steps)
{
    search->visits = 0;
    // A slot of the value stack may still point to an object that has been freed.
    return ++*steps < MAX_STEPS && target_mapping(search->py->target, object) &&
           generator_holds(search, object);
}

static bool leads_to_holder(struct search *search, uint64_t object, size_t *steps)
{
    struct cpython *py = search->py;
    const struct object_type *type = object_type_of(py, object);
    if (!type || type->kind != OBJECT_OTHER)
        return false;
    if (is_holding_generator(search, object, steps))
        return true;
    struct dict_walk walk;
    dict_walk_attributes(py, object, &walk);
    for (uint64_t key, value; walk.index < MAX_ATTRIBUTES && dict_walk_next(&walk, &key, &value);)
        if (is_holding_generator(search, value, steps))
            return true;
    return false;
}

static bool frame_has_holder(struct search *search, const struct python_frame *frame, size_t *steps)
{
    struct cpython *py = search->py;
    uint64_t first;
    // The iterators of its `for` loops are at the bottom of the value stack.
    with_blocks_kept_slots(py, frame, &first);
    uint64_t slots = cpython_since(py, 3, 11)
                         ? cpython_small_field(py, frame->code->address, py->at.code_stack_size, 4)
                         : cpython_field(py, frame->address, py->at.object_size) -
                               (first - frame->address - py->at.frame_variables) / 8;
    for (uint64_t i = 0; i < slots && i < MAX_SLOTS; i++)
        if (is_holding_generator(
                search, target_pointer(py->target, first + 8 * i) & ~(uint64_t)FRAMES_TAG_BITS,
                steps))
            return true;
    struct variables variables = {0};
    if (!source_path_is_in_library(frame->code->file))
        variables_read(py, frame, &variables);
    vector_each (variable, &variables.list)
        if (*steps < MAX_STEPS && leads_to_holder(search, variable->object, steps))
            return true;
    return false;
}

bool held_locks_in_variables(struct cpython *py, const struct python_stack *stack, uint64_t lock,
                             size_t *steps, struct lock_block *ret)
{
    struct search search = {.py = py, .lock = lock};
    vector_each (frame, &stack->frames) {
        if (*steps < MAX_STEPS && frame_has_holder(&search, frame, steps)) {
            *ret = search.found;
            return true;
        }
    }
    return false;
}
