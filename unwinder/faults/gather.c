#include "unwinder/faults/gather.h"

#include "unwinder/faults/abort.h"
#include "unwinder/faults/clash.h"
#include "unwinder/faults/guard.h"
#include "unwinder/faults/handled_faults.h"
#include "unwinder/faults/known_causes.h"
#include "unwinder/faults/trap.h"
#include "unwinder/image/arguments.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/environment.h"
#include "unwinder/image/instructions.h"

/** Whether the frame was interrupted on its way back from sending the signal to its own process. */
static bool has_just_sent(struct target *target, const struct native_frame *frame, int number)
{
    const uint64_t *value = frame->registers.value;
    const struct arch *arch = target->arch;
    // kill(pid, number) or tgkill(pid, tid, number), which has returned 0. That may replace the
    // pid.
    return instructions_follow_system_call(target, value[REGISTER_PC]) &&
           !value[target->arch->result_register] &&
           (arch->system_call_registers[0] == arch->result_register ||
            (int)value[arch->system_call_registers[0]] == target_inner_pid(target)) &&
           ((int)value[target->arch->system_call_registers[1]] == number ||
            (int)value[target->arch->system_call_registers[2]] == number);
}

/** A handler such as faulthandler's raises its signal again, which hides the first sender. */
static bool was_raised_by_handler(struct target *target, const struct evidence *evidence)
{
    const struct native_frame *interrupted = NULL;
    if (!evidence->stack || evidence->signal.sender != target->pid)
        return false;
    const struct native_stack *stack = &thread_of_stack(evidence->stack)->native;
    for (size_t i = 0; i + 1 < stack->frames.count; i++)
        interrupted = stack->frames.items[i].is_signal ? &stack->frames.items[i + 1] : interrupted;
    return interrupted && !has_just_sent(target, interrupted, evidence->signal.number);
}

/** A debugger's own breakpoints and steps stop a thread with SIGTRAP too. */
static bool is_debuggers_trap(struct capture *capture, const struct thread *thread)
{
    struct target *target = capture->target;
    const struct fatal_signal *signal = &target->signal;
    if (signal->number != SIGTRAP || !target->is_debuggers_stop || signal->code == SI_TKILL)
        return false;
    if (signal->code != target->arch->breakpoint_code || !thread || !thread->native.frames.count)
        return true;
    // The program's own instruction is still there. Between functions it is padding.
    const struct native_frame *frame = thread->native.frames.items;
    uint64_t pc = frame->instruction, start, size;
    struct instruction trap;
    size_t advance = target->arch->breakpoint_advance;
    return !instructions_decode(target, pc - advance, &trap) || trap.kind != INSTRUCTION_TRAP ||
           (advance &&
            (trap.size != advance ||
             (frame->module && cfi_function_at(frame->module, pc, &start, &size) && start == pc)));
}

/** An object's count is zero only while it is being freed, so no other is taken for it. */
static const char *type_being_freed(struct capture *capture, const struct evidence *evidence)
{
    struct cpython *py = &capture->python;
    for (const struct frame *frame = evidence->frame;
         frame < vector_end(&evidence->stack->frames) && frame->native; frame++) {
        uint64_t object;
        if (frame->function && !frame->inlined && text_ends_with(frame->function, "_dealloc") &&
            py->state == CPYTHON_RUNNING &&
            arguments_recover(capture->modules, &thread_of_stack(evidence->stack)->native,
                              frame->native, 0, &object) &&
            !cpython_field(py, object, 0) && object_type_of(py, object))
            return arena_strdup(capture->arena, object_type_of(py, object)->name);
    }
    return NULL;
}

static void read_signal(struct capture *capture, struct evidence *evidence)
{
    struct target *target = capture->target;
    const struct thread *thread = thread_of_stack(evidence->stack);
    if (!evidence->frame || !evidence->frame->native)
        return;
    // A handler such as faulthandler's ends by sending a signal, with the trap still on the stack.
    if (!evidence_is_trap(&evidence->signal) && !evidence->signal.handling &&
        (!evidence->signal.sender || evidence->signal.sender == target->pid))
        handled_faults_find_original(target, evidence);
    evidence->was_raised_by_handler =
        !evidence->signal.handling && was_raised_by_handler(target, evidence);
    if (evidence_is_trap(&evidence->signal))
        trap_read(capture, evidence);
    else if (evidence->signal.number == SIGABRT)
        abort_read(capture, thread, &evidence->abort);
    else
        return;
    evidence->freeing = type_being_freed(capture, evidence);
    guard_read(capture, evidence);
    if (!evidence->misuse.kind)
        known_causes_find(capture, evidence);
    clash_find_in_locale(capture, evidence->frame, vector_end(&thread->stack.frames),
                         &evidence->locale_clash);
}

void gather_evidence(struct capture *capture)
{
    const struct target *target = capture->target;
    struct snapshot *snapshot = capture->snapshot;
    snapshot->signal = target->signal;
    snapshot->signal_is_unknown = target->signal_is_unknown;
    snapshot->evidence = (struct evidence){0};
    if (!target->environment.count)
        environment_read(capture->modules);
    const struct thread *thread = NULL;
    vector_each (candidate, &capture->threads)
        if (!thread && candidate->os.tid == target->signal.tid)
            thread = candidate;
    struct evidence *evidence = &snapshot->evidence;
    if (target->signal.number && !is_debuggers_trap(capture, thread))
        *evidence = (struct evidence){
            .signal = target->signal,
            .stack = stack_of_thread(thread),
            .frame = thread && thread->stack.frames.count ? thread->stack.frames.items : NULL};
    handled_faults_find(capture, evidence);
    if (evidence->signal.number)
        read_signal(capture, evidence);
    thread = evidence->signal.number ? thread_of_stack(evidence->stack) : capture->threads.items;
    if (thread)
        clash_find(capture, thread, &snapshot->evidence.call_clash);
}
