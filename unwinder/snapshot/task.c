#include "unwinder/snapshot/task.h"

const char *const task_kind_names[] = {[TASK_ASYNCIO] = "asyncio", [TASK_GREENLET] = "greenlet"};
const char *const task_state_names[] = {
    [TASK_SUSPENDED] = "suspended", [TASK_READY] = "ready", [TASK_RUNNING] = "running"};

void task_join_alike(struct arena *arena, struct address_map *last_alike, struct stack *stack,
                     uint64_t frames)
{
    const struct wait_record *wait = &stack->wait;
    struct task *task = stack->task;
    uint64_t kind = address_map_mix(frames, stack->task_kind, task->state, wait->kind,
                                    wait->has_timeout, address_map_text(wait->type));
    struct task *last = address_map_get(last_alike, kind);
    task->first_alike = last ? last->first_alike : stack;
    task->first_alike->task->alike++;
    if (last)
        last->next_alike = stack;
    address_map_put(arena, last_alike, kind, task);
}
