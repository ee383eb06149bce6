#include "report/sentences/phrases.h"

#include <ctype.h>

#include "analysis/place.h"

const char *phrases_cause_name(enum fault_cause cause)
{
    static const char *const names[] = {
        [CAUSE_UNKNOWN] = "unknown",
        [CAUSE_NULL_DEREFERENCE] = "null-dereference",
        [CAUSE_NULL_CALL] = "null-call",
        [CAUSE_BAD_ADDRESS] = "bad-address",
        [CAUSE_STACK_OVERFLOW] = "stack-overflow",
        [CAUSE_HEAP_CORRUPTION] = "heap-corruption",
        [CAUSE_ABORT] = "abort",
        [CAUSE_ILLEGAL_INSTRUCTION] = "illegal-instruction",
        [CAUSE_ARITHMETIC] = "arithmetic",
        [CAUSE_BUS_ERROR] = "bus-error",
        [CAUSE_GPU_EXCEPTION] = "gpu-exception",
        [CAUSE_OUT_OF_BOUNDS] = "out-of-bounds",
        [CAUSE_USE_AFTER_FREE] = "use-after-free",
        [CAUSE_DOUBLE_FREE] = "double-free",
        [CAUSE_FREED_OBJECT] = "freed-object",
        [CAUSE_NO_GIL] = "no-gil",
        [CAUSE_TRUNCATED_POINTER] = "truncated-pointer",
        [CAUSE_LIBRARY_CHANGED] = "library-changed",
        [CAUSE_LIBRARY_UNLOADED] = "library-unloaded",
    };
    return names[cause];
}

const char *phrases_signal_name(struct arena *arena, int number)
{
    // The signals whose default action writes a core, and the one that the kernel kills with.
    static const char *const names[] = {
        [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS", [SIGKILL] = "SIGKILL",
    };
    if (number > 0 && (size_t)number < COUNT_OF(names) && names[number])
        return names[number];
    return arena_printf(arena, "signal %d", number);
}

void phrases_place(const struct frame *frame, struct buffer *out)
{
    struct frame_source written = frame_as_written(frame);
    buffer_puts(out, written.function ? written.function : "??");
    if (written.file)
        buffer_printf(out, "%s at %s", frame->line_is_definition ? ", defined" : "", written.file);
    if (written.line)
        buffer_printf(out, ":%d%s", written.line, written.is_fused ? " (in a fused kernel)" : "");
}

void phrases_gpu_thread(const struct gpu_thread *thread, struct buffer *out)
{
    if (thread->has_exited)
        buffer_puts(out, "a warp that has since exited");
    else
        buffer_printf(out, "block (%u, %u, %u), thread (%u, %u, %u)", thread->block[0],
                      thread->block[1], thread->block[2], thread->thread[0], thread->thread[1],
                      thread->thread[2]);
}

void phrases_thread(const struct stack *thread, struct buffer *out)
{
    buffer_printf(out, "%d", thread->tid);
    if (thread->name)
        buffer_printf(out, " (%s)", thread->name);
}

void phrases_stack(const struct stack *stack, struct buffer *out)
{
    const char *task = stack->task_kind == TASK_GREENLET ? "greenlet" : "task";
    if (stack->kind != STACK_TASK) {
        buffer_puts(out, "thread ");
        phrases_thread(stack, out);
    } else if (stack->name) {
        buffer_printf(out, "%s `%s`", task, stack->name);
    } else {
        buffer_printf(out, "a %s", task);
    }
}

void phrases_subject(const struct stack *stack, struct buffer *out)
{
    size_t start = out->size;
    phrases_stack(stack, out);
    out->data[start] = (char)toupper((unsigned char)out->data[start]);
}

void phrases_user_place(const struct stack *stack, const char *before, struct buffer *out)
{
    const struct frame *frame = place_of_user(stack, NULL);
    if (frame) {
        buffer_puts(out, before);
        phrases_place(frame, out);
    }
}
