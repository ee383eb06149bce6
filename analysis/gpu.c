/** An exception in a GPU dump. */
#include <ctype.h>

#include "analysis/fault.h"
#include "analysis/place.h"
#include "unwinder/support/text.h"

void fault_append_gpu_thread(const struct gpu_thread *thread, struct buffer *out)
{
    if (thread->has_exited)
        buffer_puts(out, "a warp that has since exited");
    else
        buffer_printf(out, "block (%u, %u, %u), thread (%u, %u, %u)", thread->block[0],
                      thread->block[1], thread->block[2], thread->thread[0], thread->thread[1],
                      thread->thread[2]);
}

/** "Warp Illegal Address", as cuda-gdb would put it. */
static void append_in_words(const char *name, struct buffer *out)
{
    static const char prefix[] = "CUDBG_EXCEPTION_";
    bool starts_word = true;
    for (name += text_starts_with(name, prefix) ? strlen(prefix) : 0; *name;
         starts_word = *name++ == '_')
        buffer_putc(out, *name == '_' ? ' ' : starts_word ? toupper(*name) : tolower(*name));
}

void fault_explain_gpu(struct snapshot *snapshot, struct fault *fault)
{
    struct arena *arena = &snapshot->target->arena;
    const struct thread *thread = fault->thread = snapshot->gpu_threads.items;
    const struct gpu_thread *gpu = thread->gpu;
    fault->cause = CAUSE_GPU_EXCEPTION;
    fault->exception = gpu->exception;
    fault->message = gpu->detail;
    fault->user_frame = place_of_user(thread, NULL);
    fault->signal = (struct target_signal){.number = fault->signal.number,
                                           .tid = thread->launcher ? thread->launcher->os.tid : 0};

    AUTO_BUFFER struct buffer text = {0};
    append_in_words(gpu->exception, &text);
    if (gpu->kernel)
        buffer_printf(&text, " in the kernel %s", gpu->kernel);
    buffer_puts(&text, ", by ");
    fault_append_gpu_thread(gpu, &text);
    if (gpu->detail)
        buffer_printf(&text, ": %s", gpu->detail);
    *vector_push(arena, &fault->sentences) = arena_printf(arena, "%s.", text.data);
    if (fault->user_frame) {
        buffer_truncate(&text, 0);
        place_append(fault->user_frame, &text);
        *vector_push(arena, &fault->sentences) = arena_printf(
            arena, "In %s%s.", text.data,
            fault->user_frame->line
                ? ""
                : ", which has no lines: build it with -lineinfo, or lineinfo=True in Numba");
    }
    const struct frame *host =
        thread->launcher ? place_of_python_caller(thread->launcher, NULL) : NULL;
    buffer_truncate(&text, 0);
    if (host) {
        buffer_puts(&text, "; it is now in ");
        place_append(host, &text);
    }
    if (thread->launcher || gpu->host_tid)
        *vector_push(arena, &fault->sentences) =
            arena_printf(arena, "Host thread %u owns the context%s.",
                         thread->launcher ? (uint32_t)thread->launcher->os.tid : gpu->host_tid,
                         buffer_text(&text));
}
