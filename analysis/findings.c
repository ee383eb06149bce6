#include "analysis/findings.h"

static const struct clash *clash_of(const struct evidence *evidence, const struct fault *fault)
{
    if (fault && fault->cause == CAUSE_GPU_EXCEPTION)
        return NULL;
    if (fault && fault->cause != CAUSE_UNKNOWN && evidence->locale_clash.symbol)
        return &evidence->locale_clash;
    return evidence->call_clash.symbol ? &evidence->call_clash : NULL;
}

void findings_make(struct arena *arena, const struct snapshot *snapshot, struct findings *ret)
{
    struct fault *fault = arena_alloc(arena, sizeof(*fault));
    *ret = (struct findings){.fault = fault_find(snapshot, fault) ? fault : NULL};
    ret->clash = clash_of(&snapshot->evidence, ret->fault);
    // A hung process is often ended by a signal, for its core.
    bool has_crashed = ret->fault && fault->cause != CAUSE_UNKNOWN &&
                       (fault->cause != CAUSE_ABORT || fault->signal.sender == snapshot->pid);
    hang_find(arena, snapshot, has_crashed, &ret->hang);
    if (has_crashed)
        return;
    causes_find(arena, snapshot, &ret->causes);
    gpu_kernels_find(arena, snapshot, &ret->gpu);
}
