#include "analysis/hang.h"

#include "analysis/place.h"

enum { MAX_TOLD_WAITS = 12 };

struct search {
    struct arena *arena;
    const struct snapshot *snapshot;
    bool *is_placed; // for each stack: it is in a cycle or a group already
    struct hang *hang;
};

static bool is_like(const struct stack *a, const struct stack *b)
{
    const struct frame *here = place_of_user(a, NULL), *there = place_of_user(b, NULL);
    if (!here || !there)
        return here == there;
    if (here->origin || there->origin)
        return here->code == there->code;
    return here->file == there->file && here->line == there->line;
}

static const struct stack *blocker_of(const struct stack *thread)
{
    return wait_blocker(&thread->wait);
}

/** The wait of the cycle whose lock a thread outside may release; NULL if there is none. */
static const struct blockage *way_out_of(const struct stack *first)
{
    const struct blockage *way_out = NULL;
    const struct stack *thread = first;
    do {
        // With the GIL caught in the cycle, no other thread runs any Python.
        if (thread->gil == GIL_HOLDS)
            return NULL;
        way_out = thread->wait.releaser ? &thread->wait : way_out;
    } while ((thread = blocker_of(thread)) != first);
    return way_out;
}

static void add_cycle(const struct search *search, const struct stack *first)
{
    struct cycle cycle = {.way_out = way_out_of(first)};
    const struct stack *stack = first;
    do {
        search->is_placed[stack->index] = true;
        *vector_push(search->arena, &cycle.stacks) = stack;
    } while ((stack = blocker_of(stack)) != first);
    if (cycle.way_out)
        *vector_push(search->arena, &search->hang->open_cycles) = cycle;
    else
        *vector_push(search->arena, &search->hang->deadlocks) = cycle;
}

static void find_cycles(const struct search *search)
{
    size_t count = search->snapshot->stacks.count;
    AUTO_FREE size_t *walk_of = memory_zeroed(count * sizeof(size_t));
    for (size_t walk = 1; walk <= count; walk++) {
        const struct stack *stack = search->snapshot->stacks.items[walk - 1];
        if (walk_of[stack->index])
            continue;
        do
            walk_of[stack->index] = walk;
        while ((stack = blocker_of(stack)) && !walk_of[stack->index]);
        if (stack && walk_of[stack->index] == walk)
            add_cycle(search, stack);
    }
}

/** Group `first` with those after it that wait for the same. */
static void add_waiters(const struct search *search, const struct stack *first)
{
    const struct blockage *wait = &first->wait;
    struct waiters waiters = {.are_in_one_place = true};
    for (size_t i = first->index; i < search->snapshot->stacks.count; i++) {
        const struct stack *stack = search->snapshot->stacks.items[i];
        if (search->is_placed[i] || stack->wait.kind != wait->kind ||
            stack->wait.object != wait->object || stack->wait.holder != wait->holder ||
            (wait->kind == WAIT_GPU && stack != first))
            continue;
        search->is_placed[i] = true;
        waiters.are_in_one_place &= is_like(first, stack);
        *vector_push(search->arena, &waiters.stacks) = stack;
    }
    *vector_push(search->arena, &search->hang->waiters) = waiters;
}

void hang_find(struct arena *arena, const struct snapshot *snapshot, bool only_deadlocks,
               struct hang *ret)
{
    AUTO_FREE bool *is_placed = memory_zeroed(snapshot->stacks.count);
    struct search search = {arena, snapshot, is_placed, ret};
    *ret = (struct hang){0};
    find_cycles(&search);
    if (only_deadlocks)
        ret->open_cycles.count = 0;
    // Those that idle on an Event or a Queue come last: most are meant to.
    for (int idle = 0; idle <= 1 && !only_deadlocks; idle++) {
        vector_each (entry, &snapshot->stacks) {
            const struct stack *stack = *entry;
            if (!stack->wait.kind || is_placed[stack->index] ||
                (stack->wait.kind == WAIT_SIGNAL) != idle)
                continue;
            if (ret->open_cycles.count + ret->waiters.count < MAX_TOLD_WAITS)
                add_waiters(&search, stack);
            else
                ret->other_waiters++;
        }
    }
}
