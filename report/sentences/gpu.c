#include "report/sentences/gpu.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "analysis/place.h"
#include "report/sentences/phrases.h"
#include "unwinder/support/text.h"

enum { MAX_TOLD_KERNELS = 8, MAX_TOLD_SPOTS = 4, MAX_TOLD_CALLERS = 8 };

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

void gpu_tell_title(const struct gpu_thread *gpu, struct buffer *out)
{
    buffer_printf(out, "GPU %" PRIu32 ", ", gpu->device);
    phrases_gpu_thread(gpu, out);
    if (gpu->threads > 1)
        buffer_printf(out, ", and %zu more like it, in %zu warp%s", gpu->threads - 1, gpu->warps,
                      plural(gpu->warps));
    if (gpu->barrier)
        buffer_printf(out, ", at a barrier of the %s", gpu->barrier);
    if (gpu->exception)
        buffer_printf(out, ": %s", gpu->exception);
}

/** "Warp Illegal Address", as cuda-gdb would put it. */
static void append_in_words(const char *name, struct buffer *out)
{
    static const char prefix[] = "CUDBG_EXCEPTION_";
    AUTO_FREE char *words =
        memory_printf("%s", name + (text_starts_with(name, prefix) ? strlen(prefix) : 0));
    for (char *rest = words, *word; (word = strsep(&rest, "_"));) {
        bool is_acronym = text_matches_any(word, "PC API MMU LDC TMEM");
        buffer_puts(out, word == words ? "" : " ");
        for (const char *at = word; *at; at++)
            buffer_putc(out, at == word || is_acronym ? toupper(*at) : tolower(*at));
    }
}

void gpu_tell_exception(const struct stack *stack, struct buffer *out)
{
    const struct gpu_thread *gpu = stack->gpu;
    if (gpu->is_trap)
        buffer_puts(out, "A trap instruction, such as __trap() or a breakpoint, was run");
    else
        append_in_words(gpu->exception, out);
    if (gpu->kernel)
        buffer_printf(out, " in the kernel %s", gpu->kernel);
    buffer_puts(out, ", by ");
    phrases_gpu_thread(gpu, out);
    // The hardware blames a warp, so each of its active threads has the exception.
    if (gpu->threads > 1)
        buffer_printf(out, ", or another of the %zu threads that were there", gpu->threads);
    if (gpu->detail)
        buffer_printf(out, ": %s", gpu->detail);
    if (stack->frames.count && !stack->frames.items[0].pc)
        buffer_puts(out, ". Its pc is 0, as after a call through a null pointer");
}

void gpu_tell_place(const struct frame *frame, struct buffer *out)
{
    if (!frame->function && !frame->file) {
        buffer_printf(out, "code at 0x%" PRIx64 " that no module of the dump has", frame->pc);
        return;
    }
    phrases_place(frame, out);
    if (!frame->line)
        buffer_puts(out,
                    ", which has no lines: build it with -lineinfo, or lineinfo=True in Numba");
}

void gpu_tell_host(const struct stack *stack, struct buffer *out)
{
    const struct stack *host = stack->launcher;
    const struct frame *place = stack->gpu->caller ? place_of_user(stack->gpu->caller, NULL) : NULL;
    if (place) {
        buffer_printf(out,
                      "The dump does not say which thread launched it. Thread %d is in %s, under ",
                      stack->gpu->caller->tid, stack->gpu->caller->gpu_call);
        phrases_place(place, out);
    }
    if (!stack->gpu->host_tid)
        return;
    buffer_printf(out, "Host thread %" PRIu32 " %s",
                  host ? (uint32_t)host->tid : stack->gpu->host_tid,
                  stack->gpu->host_launched ? "launched the kernel" : "owns the context");
    const struct frame *caller = host ? place_of_python_caller(host, NULL) : NULL;
    if (caller) {
        buffer_puts(out, "; it is now in ");
        phrases_place(caller, out);
    }
}

static void tell_spot(const struct gpu_spot *spot, struct buffer *out)
{
    buffer_printf(out, "%zu", spot->threads);
    if (spot->barrier)
        buffer_printf(out, " at a barrier of the %s", spot->barrier);
    if (spot->frame) {
        buffer_puts(out, " in ");
        gpu_tell_place(spot->frame, out);
    }
}

static void tell_kernel(const struct gpu_kernel *kernel, struct buffer *out)
{
    const struct gpu_thread *gpu = kernel->first->gpu;
    size_t told = MIN(kernel->spots.count, MAX_TOLD_SPOTS), rest = kernel->threads;
    buffer_printf(out, "GPU %" PRIu32 " is running the kernel %s, with %zu thread%s: ", gpu->device,
                  gpu->kernel ? gpu->kernel : "??", kernel->threads, plural(kernel->threads));
    for (size_t i = 0; i < told; rest -= kernel->spots.items[i++].threads) {
        buffer_puts(out, i ? "; " : "");
        tell_spot(&kernel->spots.items[i], out);
    }
    if (rest)
        buffer_printf(out, "; %zu in %zu other place%s", rest, kernel->spots.count - told,
                      plural(kernel->spots.count - told));
    if (gpu->host_tid) {
        buffer_puts(out, ". ");
        gpu_tell_host(kernel->first, out);
    }
}

static void tell_caller(const struct stack *thread, struct buffer *out)
{
    const struct frame *frame = place_of_user(thread, NULL);
    buffer_puts(out, "Thread ");
    phrases_thread(thread, out);
    buffer_printf(out, " is in %s", thread->gpu_call);
    if (frame) {
        buffer_puts(out, ", called from ");
        phrases_place(frame, out);
    }
}

void gpu_tell_activity(struct arena *arena, const struct gpu_activity *activity,
                       struct strings *ret)
{
    size_t kernels = activity->kernels.count, callers = activity->callers.count;
    for (size_t i = 0; i < MIN(kernels, MAX_TOLD_KERNELS); i++) {
        AUTO_BUFFER struct buffer text = {0};
        tell_kernel(&activity->kernels.items[i], &text);
        *vector_push(arena, ret) = arena_printf(arena, "%s.", text.data);
    }
    if (kernels > MAX_TOLD_KERNELS)
        *vector_push(arena, ret) = arena_printf(
            arena, "In all, %zu kernels are running: `dump` has their stacks.", kernels);
    for (size_t i = 0; i < MIN(callers, MAX_TOLD_CALLERS); i++) {
        AUTO_BUFFER struct buffer text = {0};
        tell_caller(activity->callers.items[i], &text);
        *vector_push(arena, ret) = arena_printf(arena, "%s.", text.data);
    }
    if (callers > MAX_TOLD_CALLERS)
        *vector_push(arena, ret) = arena_printf(
            arena, "In all, %zu threads are in calls of CUDA or NCCL: `dump` says which.", callers);
}
