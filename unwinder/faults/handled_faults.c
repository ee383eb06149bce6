#include "unwinder/faults/handled_faults.h"

#include <signal.h>

#include "unwinder/faults/trap.h"
#include "unwinder/target/blocked_call.h"
#include "unwinder/target/proc/procfs.h"

/** The frame that a handler has interrupted, if `frame` is the kernel's between the two; or NULL.
 */
static const struct frame *interrupted_at(const struct stack *stack, const struct frame *frame)
{
    return frame + 1 < vector_end(&stack->frames) && frame->native && frame->native->is_signal &&
                   frame[1].native
               ? frame + 1
               : NULL;
}

/** `raised` is the signal that the handler has sent, if any. */
static const struct frame *find_trap(struct target *target, const struct stack *stack, int raised,
                                     struct fatal_signal *ret)
{
    vector_each (frame, &stack->frames) {
        uint8_t context[ARCH_MAX_RECORD_SIZE];
        struct fatal_signal trap = {.tid = stack->tid, .code = SI_KERNEL};
        if (!interrupted_at(stack, frame) ||
            !target_read(target, frame->native->registers.value[REGISTER_SP], context,
                         target->arch->signal_context_size))
            continue;
        trap.number =
            target->arch->read_trap(cursor_over(context, target->arch->signal_context_size),
                                    &trap.has_address, &trap.address);
        if (trap.number == SIGILL && !target->arch->records_illegal_instruction && raised != SIGILL)
            continue;
        // Both of these come of a page fault.
        if (trap.number == SIGSEGV &&
            (raised ? raised == SIGBUS : trap_is_past_file(target, trap.address)))
            trap.number = SIGBUS;
        // The kernel leaves the thread's last trap in the context of any later signal.
        if (trap.number && trap_confirm(target, frame[1].native, &trap)) {
            *ret = trap;
            return frame + 1;
        }
    }
    return NULL;
}

void handled_faults_find_original(struct target *target, struct evidence *evidence)
{
    const struct frame *frame =
        find_trap(target, evidence->stack, evidence->signal.number, &evidence->signal);
    evidence->frame = frame ? frame : evidence->frame;
}

static void find_followed(struct evidence *evidence)
{
    if (evidence->signal.handling == HANDLING_RETURNS)
        return;
    for (size_t i = 0; evidence->stack && i < evidence->stack->frames.count; i++) {
        evidence->frame = interrupted_at(evidence->stack, &evidence->stack->frames.items[i]);
        if (evidence->frame &&
            evidence->frame->native->registers.value[REGISTER_PC] == evidence->signal.pc)
            return;
    }
    *evidence = (struct evidence){0};
}

static bool catches_faults(int pid)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(pid, "status", &status);
    return procfs_has_signal(&status, "SigCgt", SIGSEGV) ||
           procfs_has_signal(&status, "SigCgt", SIGBUS) ||
           procfs_has_signal(&status, "SigCgt", SIGILL) ||
           procfs_has_signal(&status, "SigCgt", SIGFPE);
}

void handled_faults_find(struct capture *capture, struct evidence *evidence)
{
    struct target *target = capture->target;
    const struct fatal_signal *signal = &evidence->signal;
    if (signal->handling) {
        find_followed(evidence);
        return;
    }
    // A process that hangs is often sent a signal, for its core.
    if (signal->number && (!signal->sender || signal->sender == target->pid))
        return;
    bool may_confirm = capture->options.may_sample_again && catches_faults(target->pid);
    vector_each (thread, &capture->threads) {
        const struct stack *stack = &thread->stack;
        struct fatal_signal trap = {.tid = stack->tid};
        struct blocked_call call;
        const struct frame *frame = find_trap(target, stack, 0, &trap);
        if (frame && trap.has_address && target->is_local_process &&
            !trap_foresee(target, frame->native, &(struct fatal_signal){0}))
            continue; // the handler has mended it
        trap.handling = frame ? HANDLING_STUCK : HANDLING_RETURNS;
        if (!frame && may_confirm && thread->os.system_call == ARCH_NO_SYSTEM_CALL &&
            stack->frames.count && stack->frames.items->native &&
            trap_foresee(target, stack->frames.items->native, &trap))
            frame = stack->frames.items;
        // At one instant, only a handler that is asleep is sure to be in no hurry.
        if (frame &&
            (capture->options.may_sample_again || blocked_call_of(target, &thread->os, &call))) {
            const struct registers *registers = &frame->native->registers;
            trap.pc = registers->value[REGISTER_PC];
            *evidence = (struct evidence){
                .signal = trap,
                .stack = stack,
                .frame = frame,
                .is_unconfirmed = capture->options.may_sample_again,
                .registers_hash = address_map_hash(registers->value, sizeof(registers->value))};
            return;
        }
    }
}
