#include "report/sentences/cause.h"

#include <string.h>
#include <sys/param.h>

#include "analysis/place.h"
#include "report/sentences/phrases.h"
#include "unwinder/support/text.h"

enum { MAX_MESSAGE_SIZE = 300 };

void cause_tell_exception(const struct thread_exception *exception, struct buffer *out)
{
    const char *message = exception->message + strspn(exception->message, " \n");
    size_t size = MIN(strcspn(message, "\n"), MAX_MESSAGE_SIZE);
    while (size && (message[size] & 0xc0) == 0x80)
        size--;
    buffer_printf(out, "%s%s%.*s%s", exception->type, size ? ": " : "", (int)size, message,
                  message[size + strspn(message + size, "\n")] ? "..." : "");
}

static void tell_wait(const struct stack *stack, const char *before, struct buffer *out)
{
    if (!stack->wait.kind)
        return;
    buffer_printf(out, "%s waits for ", before);
    phrases_wait(&stack->wait, out);
}

static void tell_exception(const struct cause *cause, struct buffer *out)
{
    const struct thread_exception *exception = cause->exception, *first = exception;
    phrases_subject(cause->stack, out);
    buffer_puts(out, " raised ");
    cause_tell_exception(exception, out);
    phrases_user_place(exception->traceback, ", in ", out);
    while (first->cause)
        first = first->cause;
    if (first != exception) {
        buffer_puts(out, ", after ");
        cause_tell_exception(first, out);
        phrases_user_place(first->traceback, ", in ", out);
    }
    buffer_puts(out, cause->stack->is_exiting  ? ". That has ended the program, which is held up"
                     : exception->is_unhandled ? ". Its clean-up is held up"
                                               : ". Its handler is held up");
    phrases_user_place(cause->stack, " in ", out);
    tell_wait(cause->stack, ", and", out);
}

static void tell_dead_worker(const struct cause *cause, struct buffer *out)
{
    const struct dead_worker *worker = cause->worker;
    AUTO_ARENA struct arena arena = {0};
    if (worker->is_collector) {
        buffer_puts(out, "The Pool's thread that takes results is gone, as when a result or an "
                         "exception cannot be unpickled. No result can come, but ");
    } else if (!worker->pid) {
        buffer_printf(
            out,
            "A worker of the Pool has died and been replaced, and %s. A Pool does not run such a "
            "task again, but ",
            worker->is_certain
                ? "its task is lost: all the workers are idle"
                : "its task may be lost: the queue's lock counts all the workers as idle");
    } else {
        buffer_printf(out, "The worker %s, process %d, ", worker->name ? worker->name : "",
                      worker->pid);
        if (worker->signal)
            buffer_printf(out, "has died of %s, and ", phrases_signal_name(&arena, worker->signal));
        else
            buffer_printf(out, "has exited with status %d, and ", worker->status);
    }
    phrases_stack(cause->stack, out);
    phrases_user_place(cause->stack, " in ", out);
    if (worker->pid)
        tell_wait(cause->stack, " still", out);
    else
        buffer_puts(out, " still waits for the result");
    if (worker->memory_kills > 0)
        buffer_printf(out, ". Their cgroup has counted %ld out-of-memory kill%s",
                      worker->memory_kills, worker->memory_kills > 1 ? "s" : "");
}

static void tell_self_wait(const struct cause *cause, struct buffer *out)
{
    const struct stack *stack = cause->stack;
    phrases_subject(stack, out);
    buffer_printf(out, " waits for itself: %s ",
                  cause->interruption->interruption == INTERRUPTION_SIGNAL
                      ? "a signal ran the handler"
                  : stack->is_collecting ? "the garbage collector ran the finalizer"
                                         : "an object's end ran the finalizer");
    phrases_place(cause->interruption, out);
    const struct frame *interrupted = place_of_user(stack, cause->interruption + 1);
    if (interrupted) {
        buffer_puts(out, " in the middle of ");
        phrases_place(interrupted, out);
    }
    tell_wait(stack, ", and it", out);
}

/** The outermost function of the user's native code that has no Python frame further in. */
static void tell_native_place(const struct stack *stack, struct buffer *out)
{
    const struct frame *found = NULL;
    vector_each (frame, &stack->frames) {
        if (frame->kind == FRAME_PYTHON ||
            (frame->function && strcmp(frame->function, "exit") == 0))
            break;
        if (frame->function && frame->module && !text_starts_with(frame->function, "std::") &&
            !text_matches_any(text_basename(frame->module),
                              "libc.* libc-* ld-* libpthread* libstdc++* libc++* libffi* _ctypes* "
                              "python* libpython*"))
            found = frame;
    }
    if (found)
        buffer_printf(out, " in %s (%s)", found->function, text_basename(found->module));
}

static void tell_thread(const struct stack *stack, struct buffer *out)
{
    size_t start = out->size;
    tell_native_place(stack, out);
    phrases_user_place(stack, out->size > start ? " under " : " in ", out);
}

static void tell_held_gil(const struct cause *cause, struct buffer *out)
{
    phrases_subject(cause->stack, out);
    tell_thread(cause->stack, out);
    tell_wait(cause->stack, " holds the GIL while it", out);
    buffer_puts(out, "; ");
    phrases_stack(cause->other, out);
    tell_thread(cause->other, out);
    buffer_puts(out, " waits for the GIL, and no thread is running");
}

static void tell_exit(const struct cause *cause, struct buffer *out)
{
    const struct stack *stack = cause->stack, *holder = stack->wait.holder;
    bool has_python = place_of_user(stack, NULL), is_in_shutdown = false;
    vector_each (frame, &stack->frames)
        is_in_shutdown |= frame->kind == FRAME_PYTHON && frame->function &&
                          strcmp(frame->function, "_shutdown") == 0;
    buffer_puts(out, "The program is exiting, but ");
    if (is_in_shutdown && holder && stack->wait.kind == WAIT_THREAD) {
        phrases_stack(holder, out);
        buffer_puts(out, " is no daemon, and has yet to end: it is");
    } else {
        buffer_puts(out, has_python ? "an exit handler is held up"
                                    : "a destructor or an exit handler is held up");
        tell_thread(stack, out);
        tell_wait(stack, ": it", out);
        buffer_puts(out, holder ? "; that one is" : "");
    }
    if (holder) {
        size_t start = out->size;
        tell_thread(holder, out);
        buffer_puts(out, out->size > start ? "" : " in code that has no name");
        tell_wait(holder, ", and", out);
    }
}

static const struct {
    const char *name;
    void (*tell)(const struct cause *cause, struct buffer *out);
} kinds[] = {
    [HANG_BY_EXCEPTION] = {"exception", tell_exception},
    [HANG_BY_DEAD_WORKER] = {"dead-worker", tell_dead_worker},
    [HANG_BY_SELF_WAIT] = {"self-wait", tell_self_wait},
    [HANG_BY_HELD_GIL] = {"held-gil", tell_held_gil},
    [HANG_BY_EXIT] = {"exiting", tell_exit},
};

void cause_tell(const struct cause *cause, struct buffer *out)
{
    kinds[cause->kind].tell(cause, out);
}

const char *cause_kind_name(enum cause_kind kind)
{
    return kinds[kind].name;
}
