#include "report/sentences/hang.h"

#include "analysis/place.h"
#include "report/sentences/phrases.h"

enum { MAX_NAMED_THREADS = 3 };

static void append_place(const struct stack *thread, struct buffer *out)
{
    const struct frame *frame = place_of_user(thread, NULL);
    if (frame) {
        buffer_puts(out, " in ");
        phrases_place(frame, out);
    }
}

void hang_tell_cycle(const struct cycle *cycle, struct buffer *out)
{
    vector_each (stack, &cycle->stacks) {
        buffer_puts(out, stack > cycle->stacks.items ? "; thread "
                         : cycle->way_out            ? "Thread "
                                                     : "Deadlock: thread ");
        phrases_thread(*stack, out);
        append_place(*stack, out);
        buffer_puts(out, " waits for ");
        phrases_wait(&(*stack)->wait, out);
    }
    if (cycle->way_out) {
        buffer_puts(out, ". That is a cycle, unless another thread releases ");
        phrases_object(cycle->way_out, "lock", out);
        buffer_puts(out, ", as thread ");
        phrases_thread(cycle->way_out->releaser, out);
        buffer_puts(out, " may");
    }
}

void hang_tell_waiters(const struct waiters *waiters, struct buffer *out)
{
    const struct stack *first = waiters->stacks.items[0];
    const struct blockage *wait = &first->wait;
    size_t count = waiters->stacks.count;
    if (count > MAX_NAMED_THREADS)
        buffer_printf(out, "%zu threads", count);
    for (size_t i = 0; count <= MAX_NAMED_THREADS && i < count; i++) {
        buffer_puts(out, i ? ", " : count > 1 ? "Threads " : "Thread ");
        phrases_thread(waiters->stacks.items[i], out);
    }
    if (waiters->are_in_one_place)
        append_place(first, out);
    buffer_puts(out, wait->kind == WAIT_GPU ? " is waiting for "
                     : count > 1            ? " wait for "
                                            : " waits for ");
    phrases_wait(wait, out);
    if (wait->holder && !wait->holder->wait.kind && place_of_user(wait->holder, NULL)) {
        buffer_puts(out, "; that one is");
        append_place(wait->holder, out);
    }
}
