#include "analysis/causes.h"

#include <string.h>

#include "unwinder/support/text.h"

enum { MAX_OF_KIND = 3 };

static bool waits_for_good(const struct stack *stack)
{
    return stack->wait.kind && stack->wait.kind != WAIT_GIL && !stack->wait.has_timeout;
}

/** Whatever a rank does with an error, the other ranks have not had it, and will not come. */
static bool awaits_ranks(const struct stack *stack)
{
    vector_each (frame, &stack->frames)
        if (frame->kind == FRAME_PYTHON && frame->function &&
            strcmp(frame->function, "destroy_process_group") == 0)
            return true;
    // A message to or from one rank may be the handler's routine work, as after a miss in a cache.
    return stack->wait.kind == WAIT_COLLECTIVE && !collective_direction(stack->collective);
}

static bool find_exception(const struct snapshot *snapshot, struct cause *ret)
{
    (void)snapshot;
    const struct stack *stack = ret->stack;
    if (!stack->exception || !(stack->is_blocked || stack->wait.kind) || stack->gil == GIL_WAITS)
        return false;
    // The clean-up may be handling a routine exception of its own.
    ret->exception = stack->exception;
    while (ret->exception && !ret->exception->is_unhandled)
        ret->exception = ret->exception->cause;
    if (!ret->exception && awaits_ranks(stack) && stack->exception->is_error)
        ret->exception = stack->exception;
    return ret->exception &&
           (waits_for_good(stack) || awaits_ranks(stack) || !ret->exception->may_be_caught);
}

static bool find_dead_worker(const struct snapshot *snapshot, struct cause *ret)
{
    ret->worker = &snapshot->dead_worker;
    return ret->worker->waiter == ret->stack;
}

static bool find_self_wait(const struct snapshot *snapshot, struct cause *ret)
{
    (void)snapshot;
    const struct stack *stack = ret->stack;
    if (wait_blocker(&stack->wait) != stack)
        return false;
    vector_each (frame, &stack->frames)
        if (frame->interruption && !ret->interruption)
            ret->interruption = frame;
    return ret->interruption;
}

/** While any other thread runs, that may be the one that will end the wait. */
static bool find_held_gil(const struct snapshot *snapshot, struct cause *ret)
{
    const struct stack *holder = ret->stack;
    if (holder->gil != GIL_HOLDS || !waits_for_good(holder) || holder->wait.kind != WAIT_SIGNAL)
        return false;
    vector_each (entry, &snapshot->stacks) {
        const struct stack *stack = *entry;
        if (stack->kind == STACK_THREAD && !stack->is_blocked && stack->gil != GIL_WAITS)
            return false;
        // One that is no thread of Python's has come from native code, which is more telling.
        if (stack->gil == GIL_WAITS && stack->wait.holder == holder &&
            (!ret->other || !stack->name))
            ret->other = stack;
    }
    return ret->other;
}

static bool find_exit(const struct snapshot *snapshot, struct cause *ret)
{
    (void)snapshot;
    return ret->stack->is_exiting && ret->stack->is_blocked && ret->stack->gil != GIL_WAITS;
}

static bool (*const finders[])(const struct snapshot *snapshot, struct cause *ret) = {
    [HANG_BY_EXCEPTION] = find_exception, [HANG_BY_DEAD_WORKER] = find_dead_worker,
    [HANG_BY_SELF_WAIT] = find_self_wait, [HANG_BY_HELD_GIL] = find_held_gil,
    [HANG_BY_EXIT] = find_exit,
};

void causes_find(struct arena *arena, const struct snapshot *snapshot, struct causes *ret)
{
    *ret = (struct causes){0};
    for (enum cause_kind kind = 0; kind < COUNT_OF(finders); kind++) {
        size_t limit = ret->list.count + MAX_OF_KIND;
        vector_each (stack, &snapshot->stacks) {
            struct cause cause = {.kind = kind, .stack = *stack};
            if ((*stack)->kind == STACK_THREAD && ret->list.count < limit &&
                finders[kind](snapshot, &cause))
                *vector_push(arena, &ret->list) = cause;
        }
    }
}
