#include "debugger/control/breakpoints/landing.h"

#include "debugger/gdb/channel.h"
#include "debugger/gdb/processor.h"
#include "unwinder/image/stack.h"
#include "unwinder/image/symbols.h"

void landing_identify(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    struct target_thread thread = inferior->thread;
    struct parked parked;
    if (parking_find(control->parking, inferior->target, &thread.registers, &parked)) {
        registers_set(&thread.registers, REGISTER_PC, parked.pc);
        registers_set(&thread.registers, REGISTER_SP, parked.sp);
    }
    // After a C++ exception or a longjmp(), the debugger ends a step unless it still finds the
    // frame that it started in. The outermost eval loop is always there.
    struct symbol loop = {0};
    struct native_stack stack = {0};
    symbols_find_exported(inferior->py.module, "_PyEval_EvalFrameDefault", &loop);
    stack_unwind(&inferior->program->modules, &thread, &inferior->arena, &stack);
    control->step.identity = (struct place){loop.address, thread.registers.value[REGISTER_SP]};
    vector_each (frame, &stack.frames)
        if (frame->instruction - loop.address < loop.size && frame->cfa)
            control->step.identity.sp = frame->cfa;
}

void landing_prepare(struct control *control, uint64_t trampoline, bool is_finish)
{
    const struct parking *parking = control->parking;
    struct inferior *inferior = &control->inferior;
    struct step *step = &control->step;
    struct parked parked;
    if (!parking_find(parking, inferior->target, &inferior->thread.registers, &parked))
        return;
    // The debugger steps on while it is in the line that it started in, so there are two.
    step->landing = parking->landings[trampoline == parking->landings[0]];
    struct registers there = inferior->thread.registers;
    registers_set(&there, REGISTER_PC, step->landing);
    registers_set(&there, REGISTER_SP, parked.sp);
    const struct wire_rule own = {.cfa = step->identity.sp,
                                  .entry = step->identity.pc,
                                  .caller = there},
                           callee = {.cfa = parked.trampoline_sp,
                                     .entry = parking->way_back,
                                     .caller = there};
    struct wire_rule steps[] = {is_finish ? callee : own, callee, callee, own};
    const struct place places[] = {{trampoline, parked.trampoline_sp},
                                   {parking->way_back, parked.trampoline_sp + 8},
                                   {parking->way_in, parked.trampoline_sp - 8},
                                   {step->landing, parked.sp}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        steps[i].pc = places[i].pc;
        steps[i].sp = places[i].sp;
    }
    processor_tell_module(inferior->target->arch);
    channel_send(WIRE_RULES, 0, steps, sizeof(steps));
}

void landing_end_stack(struct control *control)
{
    const struct registers *parked = &control->inferior.thread.registers;
    uint64_t pc = parked->value[REGISTER_PC], sp = parked->value[REGISTER_SP];
    // The debugger ends a stack at a frame that is its own caller.
    const struct wire_rule rule = {
        .pc = pc, .sp = sp, .cfa = sp + 8, .entry = pc, .caller = *parked};
    processor_tell_module(control->inferior.target->arch);
    channel_send(WIRE_SPARE_RULE, 0, &rule, sizeof(rule));
}
