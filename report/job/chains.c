#include "report/job/chains.h"

#include <ctype.h>

#include "report/job/headline.h"
#include "report/job/labels.h"

enum { MAX_LINKS = 16 };

void chains_tell_stack(const struct job_stack *stack, struct buffer *out)
{
    labels_stack(stack, out);
    const struct wait_record *wait = stack->wait;
    if (!stack->process->is_stopped && wait && wait->summary) {
        headline_tell_place(stack->group, out);
        buffer_printf(out, " waits for %s", wait->summary);
        return;
    }
    buffer_puts(out, stack->process->is_stopped ? " is stopped by a signal"
                     : stack->group->depth      ? " is"
                                                : " has no frames");
    headline_tell_place(stack->group, out);
}

static void tell_links(const struct chain *chain, size_t first, struct buffer *out)
{
    for (size_t i = first; i < chain->stacks.count && i < MAX_LINKS; i++) {
        buffer_puts(out, i > first ? "; " : "");
        chains_tell_stack(chain->stacks.items[i], out);
    }
    if (chain->stacks.count > MAX_LINKS)
        buffer_printf(out, "; and so on through %zu more", chain->stacks.count - MAX_LINKS);
}

static const char *sentence_of(struct arena *arena, struct buffer *text)
{
    char *sentence = arena_printf(arena, "%s.", buffer_text(text));
    *sentence = (char)toupper((unsigned char)*sentence);
    return sentence;
}

/** A thread outside the cycle that can run, and may end the wait of `node`; or NULL. */
static const struct job_stack *way_out_of(const struct wait_node *node)
{
    const struct job_stack *found = NULL;
    vector_each (edge, &node->blockers) {
        const struct job_stack *stack = edge->node->stack;
        // A parked thread runs only after some other one has.
        if (node->needs_any && stack && !edge->node->cycle && !edge->node->is_stuck &&
            (!found || found->quiescence.is_parked))
            found = stack;
    }
    return found;
}

static void tell_doubt(const struct wait_cycle *cycle, const struct chain *chain,
                       struct buffer *out)
{
    const struct job_stack *first = chain->stacks.items[0], *awake = NULL, *timed = NULL,
                           *way_out = NULL, *alarmed = NULL;
    bool share_instant = first->quiescence.since;
    vector_each (entry, &chain->stacks) {
        const struct job_stack *stack = *entry;
        share_instant &= stack->quiescence.since == first->quiescence.since &&
                         (stack->quiescence.is_settled || !job_waits_for(stack, WAIT_SOCKET));
        timed = stack->wait && stack->wait->has_timeout ? stack : timed;
        alarmed = stack->wait && stack->wait->has_alarm ? stack : alarmed;
        // A DataLoader wakes now and then, only to poll again.
        awake = stack->quiescence.has_slept || job_waits_for(stack, WAIT_WORKER) ? awake : stack;
    }
    vector_each (node, &cycle->nodes)
        way_out = way_out ? way_out : way_out_of(*node);
    if (!share_instant) {
        buffer_printf(out,
                      ". They were read at different instants, so that need not be a cycle: "
                      "`pyframes why %d`%s%s tells",
                      first->process->pid, first->process->host ? " on " : "",
                      first->process->host ? first->process->host : "");
    } else if (awake) {
        buffer_puts(out, ". That need not be a cycle: ");
        labels_stack(awake, out);
        buffer_puts(out, " woke while they were read");
    } else if (timed) {
        buffer_puts(out, ". That is a cycle, until the timeout of ");
        labels_stack(timed, out);
    } else if (alarmed) {
        buffer_puts(out, ". That is a cycle, unless an alarm is set: ");
        labels_stack(alarmed, out);
        buffer_puts(out, " handles SIGALRM");
    } else if (way_out) {
        buffer_puts(out, ". That is a cycle, unless another thread ends one of the waits, as ");
        labels_stack(way_out, out);
        buffer_puts(out, " may");
    } else {
        buffer_puts(out, ". That is a cycle, unless something outside it ends one of the waits");
    }
}

struct chain chains_of_cycle(struct arena *arena, const struct wait_cycle *cycle)
{
    struct chain chain = {0};
    vector_each (node, &cycle->nodes)
        if ((*node)->stack)
            *vector_push(arena, &chain.stacks) = (*node)->stack;
    AUTO_BUFFER struct buffer text = {0};
    buffer_puts(&text, cycle->is_deadlock ? "Deadlock: " : "");
    tell_links(&chain, 0, &text);
    if (!cycle->is_deadlock && chain.stacks.count)
        tell_doubt(cycle, &chain, &text);
    chain.text = sentence_of(arena, &text);
    return chain;
}

/** `root` is NULL unless the chain was too long to hold it. */
static const char *tell_chain(struct arena *arena, const struct chain *chain, size_t first,
                              const struct job_stack *root)
{
    AUTO_BUFFER struct buffer text = {0};
    if (first)
        buffer_printf(&text,
                      "At the other end for thread %d: ", chain->stacks.items[first - 1]->tid);
    tell_links(chain, first, &text);
    if (root) {
        buffer_puts(&text, "; and so on, until ");
        chains_tell_stack(root, &text);
    }
    return sentence_of(arena, &text);
}

struct chain chains_from(struct arena *arena, struct job_stack *first)
{
    struct chain chain = {0};
    size_t at_home = 0; // the links before it leaves the first one's process
    const struct wait_node *node = first->node;
    for (; node && !job_graph_is_call(node) && chain.stacks.count < MAX_LINKS; node = node->next) {
        struct job_stack *stack = node->stack;
        if (!stack)
            continue;
        at_home += at_home == chain.stacks.count && stack->process == first->process;
        *vector_push(arena, &chain.stacks) = stack;
        // Another sentence has the rest.
        if (node->cycle)
            break;
    }
    if (at_home == chain.stacks.count)
        return chain;
    struct job_stack *root =
        node && !node->cycle && !job_graph_is_call(node) ? node->root->stack : NULL;
    chain.text = tell_chain(arena, &chain, 0, root);
    chain.onward = tell_chain(arena, &chain, at_home, root);
    if (root)
        *vector_push(arena, &chain.stacks) = root;
    return chain;
}

static void tell_mismatch(struct arena *arena, const struct wait_cycle *cycle, struct buffer *out)
{
    VECTOR(struct job_process *) ranks = {0};
    int64_t since = 0;
    bool has_lasted = true;
    vector_each (node, &cycle->nodes) {
        for (size_t i = 0; job_graph_is_call(*node) && i < (*node)->waiters.count; i++) {
            const struct job_stack *stack = (*node)->waiters.items[i].node->stack;
            *vector_push(arena, &ranks) = stack->process;
            since = since ? since : stack->quiescence.since;
            has_lasted &= stack->quiescence.has_slept && stack->quiescence.is_settled &&
                          stack->quiescence.since == since;
        }
    }
    labels_processes(ranks.items, ranks.count, out);
    buffer_puts(out, has_lasted ? " wait for one another, in calls that do not match"
                                : " were seen in different calls. If a second look finds them "
                                  "there too, they wait for one another");
}

const char *chains_of_calls(struct arena *arena, const struct wait_graph *graph)
{
    AUTO_BUFFER struct buffer text = {0};
    VECTOR(struct job_process *) absent = {0};
    size_t calls = 0;
    vector_each (node, &graph->nodes) {
        if (!job_graph_is_call(*node))
            continue;
        calls++;
        vector_each (edge, &(*node)->blockers)
            if (!job_graph_waits_in_call(edge->node))
                *vector_push(arena, &absent) = edge->node->stack->process;
    }
    // With one call, the headline shows who is not in it.
    if (calls > 1 && absent.count) {
        buffer_puts(&text, "The collective calls wait, in the end, for ");
        labels_processes(absent.items, absent.count, &text);
    }
    vector_each (cycle, &graph->cycles)
        if (!text.size && job_graph_is_mismatch(*cycle))
            tell_mismatch(arena, *cycle, &text);
    return text.size ? sentence_of(arena, &text) : NULL;
}
