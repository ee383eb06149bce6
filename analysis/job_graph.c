#include "analysis/job_graph.h"

#include <ctype.h>
#include <string.h>

/** The ranks of a job of 100,000 are in a few process groups each. */
enum { MAX_RANK_LOOKUPS = 1 << 22 };

struct builder {
    const struct address_map *by_pid;
    struct wait_graph *graph;
    struct address_map stacks, ranks, calls;
    struct address_map indexed; // the processes whose threads `stacks` has
    struct address_map entered; // each call, with each process that is in it
    size_t rank_lookups;
};

static struct wait_node *node_of_stack(struct builder *builder, struct job_stack *stack)
{
    if (!stack->node)
        (stack->node = wait_graph_add(builder->graph))->stack = stack;
    return stack->node;
}

static struct wait_node *node_of_process(struct builder *builder, struct job_process *process)
{
    if (!process->node)
        (process->node = wait_graph_add(builder->graph))->process = process;
    return process->node;
}

/** NULL if the process has no such thread. */
static struct wait_node *node_of_tid(struct builder *builder, struct job_process *process, int tid)
{
    struct arena *arena = builder->graph->arena;
    uint64_t key = address_map_mix((uintptr_t)process);
    if (!address_map_get(&builder->indexed, key)) {
        address_map_put(arena, &builder->indexed, key, process);
        vector_each (stack, &process->stacks)
            address_map_put(arena, &builder->stacks, address_map_mix(key, stack->tid), stack);
    }
    struct job_stack *stack = address_map_get(&builder->stacks, address_map_mix(key, tid));
    return stack ? node_of_stack(builder, stack) : NULL;
}

static void link_nodes(struct builder *builder, struct wait_node *waiter, struct wait_node *blocker,
                       bool is_aside)
{
    if (blocker)
        wait_graph_link(builder->graph, waiter, (struct wait_edge){blocker, is_aside});
    else
        waiter->may_end = true;
}

/** Whether a main thread waits for the work of other threads, though not for a known one. */
static bool awaits_its_threads(const struct job_stack *main)
{
    const struct wait_record *wait = main->wait;
    return wait && !main->holder &&
           (wait->kind == WAIT_THREAD || (wait->type && strcmp(wait->type, "Future") == 0));
}

static bool waits_for_peer(const struct job_stack *stack)
{
    return stack->wait && stack->wait->peers.count && !stack->wait->has_timeout;
}

/** A chain that comes to a process goes on from its main thread, or from that one's workers. */
static void link_process(struct builder *builder, struct job_process *process)
{
    bool has_deputy = false;
    if (!process->is_stopped && awaits_its_threads(process->main))
        vector_each (stack, &process->stacks)
            has_deputy |= waits_for_peer(stack);
    process->node->needs_any = true;
    vector_each (stack, &process->stacks)
        link_nodes(builder, process->node, node_of_stack(builder, stack),
                   has_deputy ? !waits_for_peer(stack) : stack != process->main);
}

static void link_peer(struct builder *builder, struct job_stack *stack, int pid)
{
    const struct wait_record *wait = stack->wait;
    struct job_process *peer = job_process_at(builder->by_pid, stack->process, pid);
    struct wait_node *blocker = NULL;
    if (peer && wait->holder_tid)
        blocker = node_of_tid(builder, peer, wait->holder_tid);
    else if (peer)
        blocker = wait->kind == WAIT_CHILD ? node_of_stack(builder, peer->main)
                                           : node_of_process(builder, peer);
    link_nodes(builder, stack->node, blocker, peer == stack->process);
    stack->node->may_end |= peer && peer->main->quiescence.since != stack->quiescence.since;
}

/** Whether only another thread of its process can wake the thread. */
static bool is_left_to_its_process(const struct job_stack *stack)
{
    // Signal handlers run in the main thread, which may be waiting for just that.
    return stack->quiescence.is_parked &&
           (stack != stack->process->main || awaits_its_threads(stack));
}

static void link_stack(struct builder *builder, struct job_stack *stack)
{
    const struct wait_record *wait = stack->wait;
    struct job_process *process = stack->process;
    struct wait_node *node = stack->node;
    if (stack->runner)
        link_nodes(builder, node, node_of_stack(builder, stack->runner), false);
    if (stack->runner || process->is_stopped)
        return;
    node->activity = stack->is_idle ? ACTIVITY_IDLE : wait ? ACTIVITY_BLOCKED : ACTIVITY_RUNS;
    node->needs_any = !wait || stack->holder || !wait->needs_all;
    node->may_end |= wait && wait->has_timeout;
    // A snapshot shows more of alarms, and of who may release a Lock: see `struct cycle`.
    if (!process->is_snapshot)
        node->may_end |= !stack->quiescence.has_slept || (wait && wait->has_alarm);
    if (stack->holder) {
        link_nodes(builder, node, node_of_stack(builder, stack->holder), false);
        // Any thread may release a plain Lock.
        if (job_waits_for(stack, WAIT_LOCK) && !process->is_snapshot)
            link_nodes(builder, node, node_of_process(builder, process), true);
    } else if (wait && wait->awaited.count) {
        vector_each (task, &wait->awaited)
            link_nodes(builder, node,
                       node_of_stack(builder, &process->stacks.items[(*task)->index]), false);
    } else if (wait && wait->peers.count) {
        node->may_end |= !wait->peers_are_complete ||
                         (wait->kind == WAIT_SOCKET && !stack->quiescence.is_settled);
        vector_each (peer, &wait->peers)
            link_peer(builder, stack, peer->pid);
    } else if (is_left_to_its_process(stack)) {
        link_nodes(builder, node, node_of_process(builder, process), true);
    }
}

static bool is_in_call(const struct job_stack *stack)
{
    return stack->wait && stack->wait->collective && stack->wait->collective->ranks &&
           stack->process->rank >= 0 && !stack->process->is_stopped;
}

/** Threads that are in the same call on the same group wait for one node. */
static void enter_call(struct builder *builder, struct job_stack *stack)
{
    const struct collective *call = stack->wait->collective;
    uint64_t key = address_map_mix(address_map_text(call->call), address_map_text(call->group),
                                   address_map_text(call->ranks));
    struct wait_node *node = address_map_get(&builder->calls, key);
    link_nodes(builder, node_of_stack(builder, stack),
               node ? node : (node = wait_graph_add(builder->graph)), false);
    address_map_put(builder->graph->arena, &builder->calls, key, node);
    address_map_put(builder->graph->arena, &builder->entered,
                    address_map_mix((uintptr_t)node, (uintptr_t)stack->process), node);
}

/** A send() is matched by a recv(). */
static bool is_counterpart(const struct collective *call, const struct job_stack *other)
{
    enum direction own = collective_direction(call),
                   others =
                       collective_direction(is_in_call(other) ? other->wait->collective : NULL);
    return own && others && own != others;
}

/** A call waits for each rank of its group that is not in it. It ends, at worst, by a timeout. */
static void link_call(struct builder *builder, struct wait_node *node)
{
    const struct collective *call = node->waiters.items[0].node->stack->wait->collective;
    node->may_end = true;
    node->activity = ACTIVITY_BLOCKED;
    for (char *rest = (char *)call->ranks; isdigit((unsigned char)*rest); rest += *rest == ',') {
        unsigned long rank = strtoul(rest, &rest, 10),
                      last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : rank;
        for (; rank <= last && builder->rank_lookups++ < MAX_RANK_LOOKUPS; rank++) {
            struct job_process *member = address_map_get(&builder->ranks, rank);
            if (member && !is_counterpart(call, member->main) &&
                !address_map_get(&builder->entered,
                                 address_map_mix((uintptr_t)node, (uintptr_t)member)))
                link_nodes(builder, node, node_of_stack(builder, member->main), false);
        }
    }
}

struct wait_graph job_graph_make(struct arena *arena, struct job_process *const *processes,
                                 size_t count, const struct address_map *by_pid)
{
    struct wait_graph graph = {.arena = arena};
    struct builder builder = {.by_pid = by_pid, .graph = &graph};
    for (size_t i = 0; i < count; i++) {
        struct job_process *process = processes[i];
        if (process->rank >= 0)
            address_map_put(arena, &builder.ranks, process->rank, process);
        vector_each (stack, &process->stacks) {
            if (is_in_call(stack))
                enter_call(&builder, stack);
            else if (process->is_snapshot ||
                     (stack->wait && (stack->wait->peers.count || stack == process->main)))
                node_of_stack(&builder, stack);
        }
    }
    // Linking a node may add others.
    for (size_t i = 0; i < graph.nodes.count; i++) {
        struct wait_node *node = graph.nodes.items[i];
        if (node->process)
            link_process(&builder, node->process);
        else if (!node->stack)
            link_call(&builder, node);
        else if (!is_in_call(node->stack))
            link_stack(&builder, node->stack);
    }
    wait_graph_solve(&graph);
    return graph;
}

bool job_graph_crosses(const struct wait_cycle *cycle)
{
    const struct job_process *first = NULL;
    bool crosses = false;
    vector_each (node, &cycle->nodes) {
        const struct job_stack *stack = (*node)->stack;
        if (job_graph_is_call(*node))
            return false;
        first = first || !stack ? first : stack->process;
        crosses |= stack && stack->process != first;
    }
    return crosses;
}

bool job_graph_is_mismatch(const struct wait_cycle *cycle)
{
    vector_each (node, &cycle->nodes)
        if (!job_graph_is_call(*node) && !job_graph_waits_in_call(*node))
            return false;
    return true;
}
