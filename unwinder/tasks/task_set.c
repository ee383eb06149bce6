#include "unwinder/tasks/task_set.h"

#include <string.h>

#include "unwinder/support/text.h"

enum { USUAL_FRAMES = 4 };

struct task_entry *task_set_add(struct task_set *set, enum task_kind kind, uint64_t object)
{
    if (task_set_find(set, object))
        return NULL;
    struct task_entry *entry = arena_alloc(set->arena, sizeof(*entry));
    entry->stack.kind = STACK_TASK;
    entry->stack.task_kind = kind;
    entry->stack.task = &entry->task;
    entry->task.object = object;
    vector_reserve(set->arena, &entry->python.frames, USUAL_FRAMES);
    *vector_push(set->arena, &set->entries) = entry;
    address_map_put(set->arena, &set->by_object, object, entry);
    if (set->capture->options.progress && set->entries.count % 1024 == 0)
        set->capture->options.progress();
    return entry;
}

struct task_entry *task_set_find(const struct task_set *set, uint64_t object)
{
    return address_map_get(&set->by_object, object);
}

void task_set_await(struct task_set *set, struct task_entry *task, struct task_entry *awaited)
{
    task->stack.wait.kind = WAIT_TASK;
    // gather() may be given one task twice.
    if (awaited->awaiter != task)
        *vector_push(set->arena, &task->stack.wait.awaited) = &awaited->stack;
    awaited->awaiter = task;
}

bool task_set_frame_is(const struct python_frame *frame, const char *file, const char *functions)
{
    return text_matches_any(frame->code->name, functions) &&
           text_ends_with(frame->code->file, file);
}

enum wait_action task_set_socket_action(const struct python_frame *frame)
{
    const char *name = frame->code->name;
    return strstr(name, "recv")      ? ACTION_READ
           : strstr(name, "send")    ? ACTION_WRITE
           : strstr(name, "accept")  ? ACTION_ACCEPT
           : strstr(name, "connect") ? ACTION_CONNECT
                                     : ACTION_UNKNOWN;
}
