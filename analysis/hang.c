#include "analysis/hang.h"

#include "analysis/job_graph.h"
#include "analysis/place.h"
#include "unwinder/snapshot/task.h"
#include "unwinder/support/address_map.h"

enum { MAX_TOLD_WAITS = 12, MAX_TASK_DEADLOCKS = 12 };

/** In the order in which waits are told. */
enum urgency { URGENCY_HOPELESS, URGENCY_BLOCKED, URGENCY_ONWARD, URGENCY_IDLE, URGENCY_SLEEPING };

struct search {
    struct arena *arena;
    const struct snapshot *snapshot;
    struct job_process process;
    struct wait_graph graph;
    struct busy_loop *loops; // for each thread, by its index
    struct hang *hang;
};

static struct wait_node *node_of(const struct search *search, const struct stack *stack)
{
    return search->process.stacks.items[stack->index].node;
}

static void count_tasks(struct search *search)
{
    vector_each (stack, &search->snapshot->stacks) {
        const struct task *task = (*stack)->task;
        if (!task || !task->thread)
            continue;
        struct busy_loop *loop = &search->loops[task->thread->index];
        if (task->state == TASK_RUNNING)
            loop->task = *stack;
        loop->ready += task->state == TASK_READY;
        loop->suspended += task->state == TASK_SUSPENDED;
    }
}

/** While one task has blocked its thread, no other task of that thread runs, even on a timeout. */
static const struct stack *blocking_thread(const struct search *search, const struct stack *stack)
{
    const struct stack *thread = stack->task ? stack->task->thread : NULL;
    if (!thread || stack->task->state == TASK_RUNNING)
        return thread;
    return search->loops[thread->index].task && wait_blocker(&thread->wait) ? thread : NULL;
}

static void make_graph(struct search *search, struct arena *arena)
{
    struct job_process *process = &search->process;
    vector_reserve(arena, &process->stacks, search->snapshot->stacks.count);
    struct job_stack *stacks = process->stacks.items;
    vector_each (entry, &search->snapshot->stacks) {
        const struct stack *stack = *entry, *thread = blocking_thread(search, stack);
        *vector_push(arena, &process->stacks) = (struct job_stack){
            .process = process,
            .source = stack,
            .wait = stack->wait.kind ? &stack->wait : NULL,
            .holder = stack->wait.holder ? &stacks[stack->wait.holder->index] : NULL,
            .runner = thread ? &stacks[thread->index] : NULL};
    }
    search->graph = job_graph_make(arena, &process, 1, &(struct address_map){0});
}

static void add_cycle(const struct search *search, const struct wait_cycle *found)
{
    struct hang *hang = search->hang;
    struct cycle cycle = {0};
    bool has_gil = false, has_thread = false;
    vector_each (node, &found->nodes) {
        const struct stack *stack = (*node)->stack->source;
        *vector_push(search->arena, &cycle.stacks) = stack;
        if (stack->wait.releaser || (stack->wait.has_alarm && !cycle.way_out))
            cycle.way_out = &stack->wait;
        has_gil |= stack->gil == GIL_HOLDS;
        has_thread |= stack->kind == STACK_THREAD;
    }
    // With the GIL caught in the cycle, no other thread runs any Python.
    cycle.way_out = has_gil ? NULL : cycle.way_out;
    if (cycle.way_out && hang->open_cycles.count < MAX_TOLD_WAITS)
        *vector_push(search->arena, &hang->open_cycles) = cycle;
    else if (cycle.way_out)
        *(has_thread ? &hang->other_threads : &hang->other_tasks) += cycle.stacks.count;
    else if (has_thread || hang->deadlocks.count < MAX_TASK_DEADLOCKS)
        *vector_push(search->arena, &hang->deadlocks) = cycle;
    else
        hang->other_deadlocks++;
}

/** A cycle with a timeout in it ends by itself, so its waits are told one by one. */
static bool is_in_told_cycle(const struct wait_node *node)
{
    return node->cycle && node->cycle->is_deadlock;
}

/** Events, queues and barriers, a server's accept(), and the poll of an event loop. */
static bool is_idle(const struct wait_record *wait)
{
    return wait->kind == WAIT_SIGNAL || wait->action == ACTION_ACCEPT || wait->other_descriptors ||
           (wait->kind == WAIT_SEMAPHORE && wait->action == ACTION_UNKNOWN);
}

static enum urgency urgency_of(const struct search *search, const struct stack *stack)
{
    const struct wait_record *wait = &stack->wait;
    const struct wait_node *next = node_of(search, stack)->next;
    if ((wait->holder_is_gone || wait->holder_may_be_killed || wait->may_be_inherited) &&
        !wait->has_timeout)
        return URGENCY_HOPELESS;
    if (wait->kind == WAIT_SLEEP)
        return URGENCY_SLEEPING;
    if (is_idle(wait) || stack->idleness)
        return URGENCY_IDLE;
    if (!wait_has_trait(wait, WAIT_IS_JOIN))
        return URGENCY_BLOCKED;
    // A join says less than the wait of the one that is joined.
    return next && !next->stack->wait ? URGENCY_BLOCKED : URGENCY_ONWARD;
}

static bool is_like(const struct stack *a, const struct stack *b)
{
    if (a->task && b->task && a->task->first_alike && a->task->first_alike == b->task->first_alike)
        return true;
    const struct frame *here = place_of_user(a, NULL), *there = place_of_user(b, NULL);
    if (!here || !there)
        return here == there;
    if (here->origin || there->origin)
        return here->code == there->code;
    return here->file == there->file && here->line == there->line;
}

/** Waits that have one key are told in one sentence. */
static uint64_t key_of(const struct stack *stack)
{
    const struct wait_record *wait = &stack->wait;
    // A server may have a task for each of 100,000 clients, each with an object of its own.
    if (stack->task && stack->task->first_alike)
        return (uintptr_t)stack->task->first_alike;
    bool is_alone = wait_has_trait(wait, WAIT_IS_TOLD_ALONE) || wait->awaited.count;
    return address_map_mix(is_alone ? stack->index + 1 : 0,
                           (uint64_t)stack->kind << 32 | wait->kind << 16 | wait->action,
                           wait->object ? wait->object : address_map_text(wait->name),
                           address_map_text(wait->detail), (uintptr_t)wait->holder,
                           wait->peers.count ? wait->peers.items[0].pid : 0);
}

static struct waiters start_waiters(const struct search *search, const struct stack *first)
{
    const struct wait_node *node = node_of(search, first);
    struct waiters waiters = {.are_in_one_place = true,
                              .are_idle = urgency_of(search, first) >= URGENCY_IDLE};
    if (node->root != node && (first->wait.holder || first->wait.awaited.count)) {
        waiters.root = node->root->stack->source;
        waiters.root_is_next = node->root->stack->source == first->wait.holder;
        waiters.root_is_in_cycle = node->root->cycle;
    }
    return waiters;
}

static void add_waiter(struct search *search, struct address_map *by_key, const struct stack *stack)
{
    struct hang *hang = search->hang;
    uint64_t key = key_of(stack);
    struct waiters *waiters = address_map_get(by_key, key);
    if (!waiters && hang->open_cycles.count + hang->waiters.count >= MAX_TOLD_WAITS) {
        ++*(stack->task ? &hang->other_tasks : &hang->other_threads);
        return;
    }
    if (!waiters) {
        waiters = vector_push(search->arena, &hang->waiters);
        *waiters = start_waiters(search, stack);
        address_map_put(search->graph.arena, by_key, key, waiters);
    }
    *vector_push(search->arena, &waiters->stacks) = stack;
    const struct stack *first = waiters->stacks.items[0];
    waiters->are_in_one_place = waiters->are_in_one_place && is_like(first, stack);
    waiters->have_own_objects |= stack->wait.object != first->wait.object ||
                                 stack->wait.holder != first->wait.holder ||
                                 stack->wait.awaited.items != first->wait.awaited.items;
}

static void find_waiters(struct search *search)
{
    struct address_map by_key = {0};
    // The map points into the vector, so that must not move.
    vector_reserve(search->arena, &search->hang->waiters, MAX_TOLD_WAITS);
    for (enum urgency urgency = URGENCY_HOPELESS; urgency <= URGENCY_SLEEPING; urgency++)
        vector_each (stack, &search->snapshot->stacks)
            if ((*stack)->wait.kind && !is_in_told_cycle(node_of(search, *stack)) &&
                urgency_of(search, *stack) == urgency)
                add_waiter(search, &by_key, *stack);
}

/** A task that computes may be about to yield. One whose thread lets the GIL go is in a call. */
static void find_busy_loops(const struct search *search)
{
    vector_each (entry, &search->snapshot->stacks) {
        const struct stack *thread = *entry;
        const struct busy_loop *loop = &search->loops[thread->index];
        if (loop->task && !is_in_told_cycle(node_of(search, thread)) &&
            (loop->ready || (loop->suspended && thread->gil == GIL_UNKNOWN)) &&
            search->hang->busy_loops.count < MAX_TOLD_WAITS)
            *vector_push(search->arena, &search->hang->busy_loops) = *loop;
    }
}

void hang_find(struct arena *arena, const struct snapshot *snapshot, bool only_deadlocks,
               struct hang *ret)
{
    AUTO_ARENA struct arena scratch = {0};
    AUTO_FREE struct busy_loop *loops = memory_zeroed(snapshot->stacks.count * sizeof(*loops));
    struct search search = {.arena = arena,
                            .snapshot = snapshot,
                            .process = {.rank = -1, .is_snapshot = true},
                            .loops = loops,
                            .hang = ret};
    *ret = (struct hang){.is_stopped = snapshot->is_stopped};
    count_tasks(&search);
    make_graph(&search, &scratch);
    vector_each (cycle, &search.graph.cycles)
        if ((*cycle)->is_deadlock)
            add_cycle(&search, *cycle);
    if (only_deadlocks) {
        ret->open_cycles.count = ret->other_threads = ret->other_tasks = 0;
    } else {
        find_busy_loops(&search);
        find_waiters(&search);
    }
}
