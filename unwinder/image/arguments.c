#include "unwinder/image/arguments.h"

#include "unwinder/image/instructions.h"
#include "unwinder/image/symbols.h"

enum { MAX_FUNCTION_SIZE = 4096 };

/** The code is read straight through, so a register counts only if nothing on the way sets it. */
static bool from_copy(struct target *target, const struct native_frame *frame, int number,
                      uint64_t *ret)
{
    struct symbol function;
    uint64_t pc = frame->registers.value[REGISTER_PC], holders = UINT64_C(1) << number;
    if (!frame->module || !symbols_at(frame->module, frame->instruction, &function) ||
        pc - function.address > MAX_FUNCTION_SIZE)
        return false;
    struct operation decoded;
    bool has_branched = false;
    for (uint64_t at = function.address; at < pc; at += decoded.size) {
        if (!instructions_inspect(target, at, &decoded))
            return false;
        bool copies = decoded.copied_to >= 0 && !decoded.constant && decoded.source >= 0 &&
                      holders >> decoded.source & 1;
        holders &= ~decoded.changes;
        if (copies && !has_branched)
            holders |= UINT64_C(1) << decoded.copied_to;
        has_branched |= decoded.branches;
    }
    holders &= frame->registers.known;
    if (holders)
        *ret = frame->registers.value[__builtin_ctzl(holders)];
    return holders;
}

static bool from_constant(struct target *target, uint64_t return_address, int number, uint64_t *ret)
{
    struct instruction call;
    struct code_constants known = {0};
    if (instructions_call_before(target, return_address, &call))
        instructions_constants_at(target, return_address - call.size, &known);
    *ret = known.values.value[number];
    return registers_have(&known.values, number) && *ret;
}

bool arguments_recover(struct modules *modules, const struct native_stack *stack,
                       const struct native_frame *frame, int number, uint64_t *ret)
{
    int holder = modules->target->arch->argument_registers[number];
    return from_copy(modules->target, frame, holder, ret) ||
           (frame + 1 < vector_end(&stack->frames) &&
            from_constant(modules->target, frame[1].registers.value[REGISTER_PC], holder, ret));
}
