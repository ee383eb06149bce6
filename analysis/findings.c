#include "analysis/findings.h"

#include <inttypes.h>

static void add_fault(struct arena *arena, struct findings *findings)
{
    const struct target_signal *signal = &findings->fault->signal;
    AUTO_BUFFER struct buffer line = {0};
    const struct gpu_thread *gpu = findings->fault->thread ? findings->fault->thread->gpu : NULL;
    if (gpu)
        buffer_printf(&line, "%s on GPU %" PRIu32 "%s%s%s", gpu->exception, gpu->device,
                      gpu->device_name ? " (" : "", gpu->device_name ? gpu->device_name : "",
                      gpu->device_name ? ")" : "");
    else
        buffer_printf(&line, "%s in thread %d", fault_signal_name(arena, signal->number),
                      signal->tid);
    if (signal->has_address)
        buffer_printf(&line, ", at address 0x%" PRIx64, signal->address);
    if (findings->fault->cause != CAUSE_UNKNOWN)
        buffer_printf(&line, ": %s", fault_cause_name(findings->fault->cause));
    findings->headline = arena_strdup(arena, line.data);
    vector_each (sentence, &findings->fault->sentences)
        *vector_push(arena, &findings->sentences) = *sentence;
}

static void add_clash(struct snapshot *snapshot, struct findings *findings)
{
    struct arena *arena = &snapshot->target->arena;
    struct clash *clash = &findings->clash;
    const struct thread *thread =
        findings->fault ? findings->fault->thread : snapshot->threads.items;
    if (thread && findings->fault && findings->fault->frame &&
        findings->fault->cause != CAUSE_UNKNOWN &&
        clash_find_in_locale(snapshot, findings->fault->frame, vector_end(&thread->frames), clash))
        *vector_push(arena, &findings->sentences) = arena_printf(
            arena,
            "Symbol clash: %s has its own copy of libstdc++, but its variable %s was bound to the "
            "copy in %s, which breaks iostreams. Link libstdc++ dynamically, or hide the static "
            "copy with -Wl,--exclude-libs,ALL.",
            clash->caller, clash->symbol, clash->bound);
    else if (thread && clash_find(snapshot, thread, clash))
        *vector_push(arena, &findings->sentences) =
            arena_printf(arena,
                         "Symbol clash: %s links %s for %s, but its call was bound to %s, which "
                         "comes first in the global scope.",
                         clash->caller, clash->linked, clash->symbol, clash->bound);
}

void findings_make(struct snapshot *snapshot, struct findings *ret)
{
    *ret = (struct findings){.fault = fault_explain(snapshot)};
    if (ret->fault)
        add_fault(&snapshot->target->arena, ret);
    add_clash(snapshot, ret);
    // A hung process is often ended by a signal, for its core.
    bool has_crashed =
        ret->fault && ret->fault->cause != CAUSE_UNKNOWN &&
        (ret->fault->cause != CAUSE_ABORT || ret->fault->signal.sender == snapshot->target->pid);
    hang_explain(snapshot, has_crashed, &ret->hang);
}
