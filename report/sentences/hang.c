#include "report/sentences/hang.h"

#include <ctype.h>

#include "analysis/place.h"
#include "report/sentences/phrases.h"
#include "unwinder/snapshot/task.h"

enum { MAX_NAMED_THREADS = 3, MAX_TOLD_MEMBERS = 64 };

static void capitalize(struct buffer *out, size_t at)
{
    out->data[at] = (char)toupper((unsigned char)out->data[at]);
}

static const char *noun_of(const struct stack *stack)
{
    return !stack->task ? "thread" : stack->task_kind == TASK_GREENLET ? "greenlet" : "task";
}

static void tell_link(const struct stack *stack, const struct stack *next, struct buffer *out)
{
    phrases_stack(stack, out);
    phrases_user_place(stack, " in ", out);
    if (stack->task && next == stack->task->thread && next != stack->wait.holder) {
        buffer_puts(out,
                    stack->task->state == TASK_RUNNING ? " is running on " : " can run only on ");
        phrases_stack(next, out);
    } else {
        buffer_puts(out, " waits for ");
        phrases_wait(&stack->wait, out);
    }
}

void hang_tell_cycle(const struct cycle *cycle, struct buffer *out)
{
    size_t start = out->size, count = cycle->stacks.count;
    buffer_puts(out, cycle->way_out ? "" : "Deadlock: ");
    for (size_t i = 0; i < count && i < MAX_TOLD_MEMBERS; i++) {
        buffer_puts(out, i ? "; " : "");
        tell_link(cycle->stacks.items[i], cycle->stacks.items[(i + 1) % count], out);
    }
    if (count > MAX_TOLD_MEMBERS)
        buffer_printf(out, "; and so on through %zu more, back to the first",
                      count - MAX_TOLD_MEMBERS);
    capitalize(out, start);
    if (cycle->way_out && !cycle->way_out->releaser) {
        buffer_puts(out,
                    ". That is a cycle, unless an alarm is set: the main thread handles SIGALRM");
    } else if (cycle->way_out) {
        buffer_printf(out, ". That is a cycle, unless another %s releases ",
                      noun_of(cycle->way_out->releaser));
        phrases_object(cycle->way_out, "lock", out);
        buffer_puts(out, ", as ");
        phrases_stack(cycle->way_out->releaser, out);
        buffer_puts(out, " may");
    }
}

static void append_subjects(const struct waiters *waiters, struct buffer *out)
{
    const struct stack *first = waiters->stacks.items[0];
    size_t start = out->size, count = waiters->stacks.count;
    if (count == 1) {
        phrases_stack(first, out);
    } else if (count > MAX_NAMED_THREADS || first->task) {
        buffer_printf(out, "%zu %ss", count, noun_of(first));
    } else {
        for (size_t i = 0; i < count; i++) {
            buffer_puts(out, i ? ", " : "threads ");
            phrases_thread(waiters->stacks.items[i], out);
        }
    }
    capitalize(out, start);
}

/** Where the chain of waits ends, unless the wait itself or another sentence says it all. */
static void append_root(const struct waiters *waiters, struct buffer *out)
{
    const struct stack *root = waiters->root;
    if (!root || waiters->root_is_in_cycle ||
        (waiters->root_is_next && (root->wait.kind || !place_of_user(root, NULL))))
        return;
    if (waiters->root_is_next) {
        buffer_puts(out, "; that one is");
    } else {
        buffer_puts(out, "; the chain ends at ");
        phrases_stack(root, out);
    }
    phrases_user_place(root, " in ", out);
    if (root->wait.kind) {
        buffer_puts(out, ", which waits for ");
        phrases_wait(&root->wait, out);
    }
}

void hang_tell_waiters(const struct waiters *waiters, struct buffer *out)
{
    const struct stack *first = waiters->stacks.items[0];
    const struct wait_record *wait = &first->wait;
    append_subjects(waiters, out);
    if (waiters->are_in_one_place)
        phrases_user_place(first, " in ", out);
    if (waiters->have_own_objects && wait->kind != WAIT_SLEEP)
        buffer_puts(out, " wait alike, the first for ");
    else
        buffer_puts(out, wait->kind == WAIT_GPU      ? " is waiting for "
                         : waiters->stacks.count > 1 ? " wait for "
                                                     : " waits for ");
    phrases_wait(wait, out);
    append_root(waiters, out);
}

void hang_tell_busy_loop(const struct busy_loop *loop, struct buffer *out)
{
    size_t others = loop->ready + loop->suspended;
    phrases_subject(loop->task, out);
    phrases_user_place(loop->task, " in ", out);
    buffer_puts(out, " has ");
    phrases_stack(loop->task->task->thread, out);
    buffer_printf(out, " to itself: until it yields, %zu other %s%s cannot run", others,
                  noun_of(loop->task), others > 1 ? "s" : "");
}

void hang_tell_untold(const struct hang *hang, struct buffer *out)
{
    if (hang->other_threads)
        buffer_printf(out, "%zu more threads%s", hang->other_threads,
                      hang->other_tasks ? " and " : "");
    if (hang->other_tasks)
        buffer_printf(out, "%zu more tasks", hang->other_tasks);
    if (hang->other_threads || hang->other_tasks)
        buffer_printf(out, " wait: `dump%s` says for what", hang->other_tasks ? " --tasks" : "");
}
