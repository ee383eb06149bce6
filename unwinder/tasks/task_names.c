#include "unwinder/tasks/task_names.h"

#include <sys/param.h>

#include "unwinder/cpython/repr/object_name.h"
#include "unwinder/support/text.h"

enum { MAX_NAMED_OBJECTS = 64, MAX_OWN_FRAMES = 16, MAX_AWAITERS_FRAMES = 8 };

static void add_outermost_first(struct task_set *set, const struct python_stack *from, size_t limit,
                                struct python_stack *ret)
{
    for (size_t i = MIN(from->frames.count, limit); i--;)
        *vector_push(set->arena, &ret->frames) = from->frames.items[i];
}

/**
 * Tasks that run one function have the same parameter for different objects. So the name that the
 * caller has, or the task that awaits this one, or else the program's first, is the better.
 */
static const char *name_of(struct task_set *set, const struct task_entry *task,
                           const struct task_entry *first)
{
    struct python_stack frames = {0};
    const struct task_entry *owner = task->awaiter ? task->awaiter : first;
    if (owner)
        add_outermost_first(set, &owner->python, MAX_AWAITERS_FRAMES, &frames);
    add_outermost_first(set, &task->python, MAX_OWN_FRAMES, &frames);
    return object_name_find(set->py, &frames, task->stack.wait.object);
}

void task_names_find(struct task_set *set)
{
    const struct task_entry *main = NULL;
    vector_each (task, &set->entries)
        if (!main && (*task)->stack.name && text_matches_any((*task)->stack.name, "Task-1 main"))
            main = *task;
    struct address_map first_waiters = {0};
    for (int round = 0; round < 3; round++) {
        vector_each (entry, &set->entries) {
            struct wait_record *wait = &(*entry)->stack.wait;
            const struct wait_record *first = address_map_get(&first_waiters, wait->object);
            bool is_due = round == 2 || (round ? (*entry)->task.alike > 0 : wait->holder != NULL);
            if (first) {
                wait->name = first->name;
            } else if (wait->object && is_due && first_waiters.count < MAX_NAMED_OBJECTS) {
                wait->name = name_of(set, *entry, main);
                address_map_put(set->arena, &first_waiters, wait->object, wait);
            }
        }
    }
}
