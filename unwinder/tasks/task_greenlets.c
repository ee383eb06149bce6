#include "unwinder/tasks/task_greenlets.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/heap.h"
#include "unwinder/cpython/libraries/greenlet.h"
#include "unwinder/tasks/task_gevent.h"

static bool is_wanted(struct cpython *py, const struct object_type *type)
{
    return greenlet_is_type(py, type) || task_gevent_is_waker(py, type);
}

static const char *name_of(struct cpython *py, uint64_t object, const struct greenlet *greenlet)
{
    const char *name = object_text(py, dict_attribute(py, object, "name"));
    if (name || greenlet->is_main)
        return name ? name : "main";
    const char *type = object_type_of(py, object)->name, *dot = strrchr(type, '.');
    type = dot ? dot + 1 : type;
    return strcasecmp(type, "greenlet") == 0
               ? arena_printf(py->arena, "0x%" PRIx64, object)
               : arena_printf(py->arena, "%s at 0x%" PRIx64, type, object);
}

/** A greenlet runs on its thread's own stack. The map is by the start of that stack's mapping. */
static struct address_map threads_by_stack(struct task_set *set)
{
    struct address_map threads = {0};
    vector_each (thread, &set->capture->threads) {
        const struct mapping *stack =
            target_mapping(set->py->target, thread->os.registers.value[REGISTER_SP]);
        if (stack && thread->state)
            address_map_put(set->arena, &threads, stack->start, &thread->stack);
    }
    return threads;
}

static void find_objects(struct task_set *set, uint64_t interpreter, struct objects *ret)
{
    struct cpython *py = set->py;
    uint64_t class =
        dict_lookup(py, threads_module_globals_in(py, interpreter, "greenlet"), "greenlet");
    if (!class)
        return;
    if (!cpython_since(py, 3, 7) || !greenlet_is_type(py, object_type_at(py, class))) {
        target_warn(py->target, "greenlets are missing: %s",
                    cpython_since(py, 3, 7) ? "their class cannot be read"
                                            : "they are read from Python 3.7 on");
        return;
    }
    enum heap_outcome outcome =
        heap_find(py, &set->capture->states, interpreter, is_wanted, set->arena, ret);
    set->has_all_greenlets &= outcome == HEAP_WHOLE;
    if (outcome != HEAP_WHOLE)
        target_warn(py->target, "greenlets may be missing: %s", heap_explain(outcome));
}

void task_greenlets_read(struct task_set *set, struct objects *wakers)
{
    const struct thread_states *states = &set->capture->states;
    set->has_all_greenlets = true;
    vector_each (state, &states->list)
        if (state == states->list.items || state[-1].interpreter != state->interpreter)
            find_objects(set, state->interpreter, wakers);
    objects_sort(wakers);
    struct address_map threads = threads_by_stack(set);
    vector_each (object, wakers) {
        struct greenlet greenlet;
        struct task_entry *task = greenlet_read(set->py, *object, &greenlet)
                                      ? task_set_add(set, TASK_GREENLET, *object)
                                      : NULL;
        if (!task)
            continue;
        frames_read_suspended(set->py, set->arena, greenlet.frame, &greenlet.stack, &task->python);
        task->stack.name = name_of(set->py, *object, &greenlet);
        const struct mapping *stack = target_mapping(set->py->target, greenlet.stack.start);
        task->task.thread = stack ? address_map_get(&threads, stack->start) : NULL;
    }
}
