#include "analysis/wait_graph.h"

/** Each node enters at most once. */
struct queue {
    struct wait_node **nodes;
    size_t count;
};

struct wait_node *wait_graph_add(struct wait_graph *graph)
{
    struct wait_node *node = arena_alloc(graph->arena, sizeof(*node));
    *vector_push(graph->arena, &graph->nodes) = node;
    return node;
}

void wait_graph_link(struct wait_graph *graph, struct wait_node *waiter, struct wait_edge edge)
{
    // Most nodes have one edge each way, and there may be millions of nodes.
    if (!waiter->blockers.count)
        vector_reserve(graph->arena, &waiter->blockers, 1);
    if (!edge.node->waiters.count)
        vector_reserve(graph->arena, &edge.node->waiters, 1);
    *vector_push(graph->arena, &waiter->blockers) = edge;
    *vector_push(graph->arena, &edge.node->waiters) = (struct wait_edge){waiter, edge.is_aside};
}

/** Let every node run that can, and those that it sets free in turn. The rest are stuck. */
static void find_stuck(const struct wait_graph *graph, struct queue able)
{
    vector_each (entry, &graph->nodes) {
        struct wait_node *node = *entry;
        node->is_stuck = node->blockers.count && !node->may_end;
        node->missing = node->needs_any ? 1 : node->blockers.count;
        if (!node->is_stuck)
            able.nodes[able.count++] = node;
    }
    for (size_t i = 0; i < able.count; i++) {
        vector_each (edge, &able.nodes[i]->waiters) {
            if (edge->node->is_stuck && !--edge->node->missing) {
                edge->node->is_stuck = false;
                able.nodes[able.count++] = edge->node;
            }
        }
    }
}

/** The first blocker that is stuck, or failing that the first of all. */
static struct wait_node *first_blocker(const struct wait_node *node)
{
    struct wait_node *first = NULL;
    vector_each (edge, &node->blockers) {
        if (!edge->is_aside && edge->node->is_stuck)
            return edge->node;
        first = first || edge->is_aside ? first : edge->node;
    }
    return first;
}

/** Give each waiter its shortest way to such a root, unless a deadlock explains its wait. */
static void lead_to_roots(const struct wait_graph *graph, enum wait_activity activity,
                          struct queue reached)
{
    vector_each (entry, &graph->nodes) {
        struct wait_node *node = *entry;
        if (!node->next && node->activity == activity)
            reached.nodes[reached.count++] = node->root = node;
    }
    for (size_t i = 0; i < reached.count; i++) {
        vector_each (edge, &reached.nodes[i]->waiters) {
            struct wait_node *waiter = edge->node;
            if (edge->is_aside || waiter->root || waiter->next->is_stuck)
                continue;
            waiter->next = reached.nodes[i];
            waiter->root = reached.nodes[i]->root;
            reached.nodes[reached.count++] = waiter;
        }
    }
}

static void add_cycle(struct wait_graph *graph, struct wait_node *first)
{
    struct wait_cycle *cycle = arena_alloc(graph->arena, sizeof(*cycle));
    cycle->is_deadlock = true;
    for (struct wait_node *node = first; !node->cycle; node = node->next) {
        node->cycle = cycle;
        node->root = node;
        cycle->is_deadlock &= node->is_stuck;
        *vector_push(graph->arena, &cycle->nodes) = node;
    }
    *vector_push(graph->arena, &graph->cycles) = cycle;
}

/** The nodes that have no root yet all lead into cycles. */
static void find_cycles(struct wait_graph *graph)
{
    for (size_t walk = 1; walk <= graph->nodes.count; walk++) {
        struct wait_node *start = graph->nodes.items[walk - 1], *end = start;
        for (; !end->root && end->walk != walk; end = end->next)
            end->walk = walk;
        if (!end->root)
            add_cycle(graph, end);
        for (struct wait_node *node = start; !node->root; node = node->next)
            node->root = end->root;
    }
}

void wait_graph_solve(struct wait_graph *graph)
{
    AUTO_FREE struct wait_node **room =
        (struct wait_node **)memory_zeroed(graph->nodes.count * sizeof(struct wait_node *));
    find_stuck(graph, (struct queue){.nodes = room});
    vector_each (node, &graph->nodes)
        (*node)->next = first_blocker(*node);
    for (enum wait_activity activity = ACTIVITY_RUNS; activity <= ACTIVITY_IDLE; activity++)
        lead_to_roots(graph, activity, (struct queue){.nodes = room});
    find_cycles(graph);
}
