#include "unwinder/waits/gpu_waits.h"

#include <ctype.h>

#include "unwinder/support/text.h"
#include "unwinder/target/blocked_call.h"

static const char gpu_libraries[] =
    "libcuda.so* libcudart.so* libcudart-* libnccl.so* libnccl-* libcublas* libcudnn* libcufft* "
    "libcurand* libcusolver* libcusparse*";

/** What starts a library's own threads. */
static const char system_libraries[] = "libc.so* libc-* libpthread* libstdc++* ld-*";

/** PyTorch's functions that poll an event, and sleep in between, outside any of those libraries. */
static const char torch_waits[] =
    "c10d::ProcessGroupNCCL::WorkNCCL::wait c10d::ProcessGroupNCCL::WorkNCCL::synchronize*";

static bool is_of(const struct frame *frame, const char *libraries)
{
    return frame->is_in_image && text_matches_any(text_basename(frame->module), libraries);
}

/** Whether it is named as "cudaFree" is for the prefix "cuda". */
static bool has_prefix(const struct frame *frame, const char *prefix)
{
    return frame->function && text_starts_with(frame->function, prefix) &&
           isupper((unsigned char)frame->function[strlen(prefix)]);
}

static bool has_driver(const struct target *target)
{
    vector_each (mapping, &target->mappings)
        if (mapping->path && text_starts_with(text_basename(mapping->path), "libcuda.so"))
            return true;
    return false;
}

/** The frame by which the thread's own code entered CUDA or NCCL; NULL if there is none. */
static const struct frame *find_entry(const struct target *target, const struct stack *stack)
{
    const struct frame *entry = NULL;
    bool is_in_shared_nccl = false;
    vector_each (frame, &stack->frames) {
        if (frame->kind == FRAME_PYTHON)
            break;
        is_in_shared_nccl |= is_of(frame, "libnccl*");
        // nvcc links the runtime statically, and some programs NCCL too. Only names show those.
        bool is_runtime = entry && is_of(entry, "libcuda.so*") && has_prefix(frame, "cuda");
        bool is_nccl = !is_in_shared_nccl &&
                       (has_prefix(frame, "nccl") || has_prefix(frame, "pnccl")) &&
                       has_driver(target);
        if (is_of(frame, gpu_libraries) || is_runtime || is_nccl ||
            (frame->function && text_matches_any(frame->function, torch_waits)))
            entry = frame;
    }
    bool has_caller = entry && entry + 1 < vector_end(&stack->frames);
    return has_caller && !is_of(entry + 1, system_libraries) ? entry : NULL;
}

/** Each of NCCL's functions has an alias for profilers, and either name may be the one found. */
static const char *name_of(const struct frame *entry)
{
    if (!entry->function || entry->entry)
        return text_basename(entry->module);
    return entry->function + has_prefix(entry, "pnccl");
}

static bool is_at_spin_hint(struct target *target, const struct target_thread *thread)
{
    struct arch_code hint = target->arch->spin_hint_code;
    uint64_t pc = thread->registers.value[REGISTER_PC];
    return target_has_code(target, pc, hint) || target_has_code(target, pc - hint.size, hint);
}

static bool is_blocked_or_spinning(struct target *target, const struct thread *thread)
{
    // Such a call has nothing to do but wait, which by default the driver does by spinning.
    bool only_waits = strstr(thread->stack.gpu_call, "Synchronize");
    struct blocked_call call;
    const char *innermost = thread->stack.frames.items[0].function;
    if (!blocked_call_of(target, &thread->os, &call))
        return only_waits || (innermost && text_ends_with(innermost, "sched_yield")) ||
               is_at_spin_hint(target, &thread->os);
    switch (call.kind) {
    case CALL_FUTEX:
    case CALL_RESUMED:
    case CALL_SLEEP:
    case CALL_YIELD:
    case CALL_POLL:
    case CALL_PPOLL:
    case CALL_SELECT:
    case CALL_EPOLL:
        return true;
    default:
        return only_waits && call.kind == CALL_IOCTL;
    }
}

void gpu_waits_find(struct capture *capture, struct thread *thread)
{
    struct stack *stack = &thread->stack;
    const struct frame *entry = find_entry(capture->target, stack);
    if (!entry)
        return;
    stack->gpu_call = name_of(entry);
    // The driver wakes its callers through pipes and semaphores of its own.
    enum wait_kind kind = stack->wait.kind;
    bool is_plumbing = kind == WAIT_PIPE || kind == WAIT_SIGNAL || kind == WAIT_SEMAPHORE;
    if ((!kind || is_plumbing) && is_blocked_or_spinning(capture->target, thread))
        stack->wait = (struct wait_record){.kind = WAIT_GPU, .name = stack->gpu_call};
}
