#include "report/sentences/task.h"

#include <ctype.h>

#include "analysis/place.h"
#include "report/sentences/phrases.h"
#include "unwinder/support/address_map.h"

enum { MAX_TOLD = 5 };

static void tell_state(const struct stack *stack, bool are_several, struct buffer *out)
{
    const struct task *task = stack->task;
    if (task->state == TASK_RUNNING) {
        buffer_puts(out, "running");
        if (task->thread)
            buffer_printf(out, " in thread %d", task->thread->tid);
    } else if (task->state == TASK_READY) {
        buffer_puts(out, "ready to run");
    } else if (stack->wait.kind) {
        buffer_puts(out, are_several ? "wait for " : "waits for ");
        phrases_wait(&stack->wait, out);
        if (stack->wait.has_timeout && stack->wait.kind != WAIT_SLEEP)
            buffer_puts(out, ", with a timeout");
    } else {
        buffer_puts(out, "suspended");
    }
}

static bool is_same_wait(const struct stack *a, const struct stack *b)
{
    const struct wait_record *x = &a->wait, *y = &b->wait;
    return x->object == y->object && x->holder == y->holder && x->holder_pid == y->holder_pid &&
           address_map_text(x->detail) == address_map_text(y->detail) && !x->awaited.count &&
           !y->awaited.count &&
           (a->task->state != TASK_RUNNING || a->task->thread == b->task->thread);
}

/** To begin a line: the task itself, or how many there are. */
static void tell_count(const struct stack *first, size_t count, struct buffer *out)
{
    size_t start = out->size;
    if (count > 1)
        buffer_printf(out, "%zu %s", count,
                      first->task_kind == TASK_GREENLET ? "greenlets" : "tasks");
    else
        phrases_stack(first, out);
    out->data[start] = (char)toupper(out->data[start]);
}

static const char *tell_one(struct arena *arena, const struct stack *stack)
{
    AUTO_BUFFER struct buffer line = {0};
    tell_count(stack, 1, &line);
    buffer_puts(&line, ", ");
    tell_state(stack, false, &line);
    return arena_strdup(arena, line.data);
}

void task_tell_title(struct arena *arena, const struct stack *first, size_t count,
                     struct strings *ret)
{
    if (count == 1) {
        *vector_push(arena, ret) = tell_one(arena, first);
        return;
    }
    bool have_one_wait = true;
    for (const struct stack *stack = first->task->next_alike; stack;
         stack = stack->task->next_alike)
        have_one_wait &= is_same_wait(first, stack);
    AUTO_BUFFER struct buffer title = {0};
    tell_count(first, count, &title);
    (void)vector_push(arena, ret);
    size_t told = 0;
    const struct stack *stack = first;
    do {
        if (!have_one_wait)
            *vector_push(arena, ret) = tell_one(arena, stack);
        else if (stack->name)
            buffer_printf(&title, "%s`%s`", told ? ", " : " (", stack->name);
    } while (++told < MAX_TOLD && (stack = stack->task->next_alike));
    if (have_one_wait) {
        buffer_puts(&title, !first->name ? ", " : told < count ? ", ...), " : "), ");
        tell_state(first, true, &title);
    } else {
        buffer_puts(&title, " with one stack:");
        if (told < count)
            *vector_push(arena, ret) =
                arena_printf(arena, "... and %zu more; --json has them all", count - told);
    }
    ret->items[0] = arena_strdup(arena, title.data);
}

void task_tell_unexplained(const struct stack *first, struct buffer *out)
{
    const struct frame *frame = place_of_user(first, NULL);
    tell_count(first, first->task->alike, out);
    if (frame) {
        buffer_puts(out, " in ");
        phrases_place(frame, out);
    }
    buffer_puts(out, first->task->alike > 1 ? " are suspended" : " is suspended");
    if (frame && frame > first->frames.items)
        buffer_printf(out, ", in %s", frame[-1].function);
    buffer_putc(out, '.');
}
