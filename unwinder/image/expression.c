#include "unwinder/image/expression.h"

#include <dwarf.h>

enum { STACK_SIZE = 32, MAX_STEPS = 10000, JUMP_SIZE = 3 };

struct machine {
    uint64_t stack[STACK_SIZE];
    size_t depth;
    bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_SIZE)
        machine->failed = true;
    else
        machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
    machine->failed |= machine->depth == 0;
    return machine->depth ? machine->stack[--machine->depth] : 0;
}

static uint64_t pick(struct machine *machine, uint64_t index)
{
    machine->failed |= index >= machine->depth;
    return index < machine->depth ? machine->stack[machine->depth - 1 - index] : 0;
}

static void push_register(struct machine *machine, const struct expression_context *context,
                          uint64_t dwarf_number, uint64_t offset)
{
    const struct registers *registers = context->registers;
    int number = arch_register_from_dwarf(context->target->arch, dwarf_number);
    if (registers_have(registers, number))
        push(machine, registers->value[number] + offset);
    else
        machine->failed = true;
}

static uint64_t binary(struct machine *machine, int atom)
{
    uint64_t right = pop(machine), left = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default:
        machine->failed = true;
        return 0;
    }
}

static void run(struct machine *machine, const struct expression_context *context,
                const Dwarf_Op *op, bool *is_value)
{
    uint64_t value;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(machine, op->atom - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(machine, op->number);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(machine, context, op->atom - DW_OP_breg0, op->number);
        break;
    case DW_OP_bregx:
        push_register(machine, context, op->number, op->number2);
        break;
    case DW_OP_regx:
        push_register(machine, context, op->number, 0);
        *is_value = true;
        break;
    case DW_OP_stack_value:
        *is_value = true;
        break;
    case DW_OP_call_frame_cfa:
        push(machine, context->cfa);
        break;
    case DW_OP_plus_uconst:
        push(machine, pop(machine) + op->number);
        break;
    case DW_OP_deref:
        machine->failed |= !target_read_integer(context->target, pop(machine), 8, &value);
        push(machine, value);
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_dup:
        push(machine, pick(machine, 0));
        break;
    case DW_OP_over:
        push(machine, pick(machine, 1));
        break;
    case DW_OP_pick:
        push(machine, pick(machine, op->number));
        break;
    case DW_OP_swap: {
        uint64_t top = pop(machine), second = pop(machine);
        push(machine, top);
        push(machine, second);
        break;
    }
    default:
        push(machine, binary(machine, op->atom));
    }
}

/** The index of the operation that a jump leads to. It counts in bytes, from its own end. */
static size_t destination(struct machine *machine, const Dwarf_Op *ops, size_t count,
                          const Dwarf_Op *jump)
{
    uint64_t offset = jump->offset + JUMP_SIZE + (int16_t)jump->number;
    for (size_t i = 0; i < count; i++)
        if (ops[i].offset == offset)
            return i;
    machine->failed |= (int64_t)offset < (int64_t)ops[count - 1].offset;
    return count;
}

bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
                         size_t count, uint64_t *ret, bool *is_value)
{
    struct machine machine = {0};
    *is_value = false;
    for (size_t next = 0, steps = 0; next < count && !machine.failed; steps++) {
        const Dwarf_Op *op = &ops[next++];
        if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
            run(&machine, context, op, is_value);
        else if (op->atom == DW_OP_skip || pop(&machine))
            next = destination(&machine, ops, count, op);
        machine.failed |= steps == MAX_STEPS;
    }
    *ret = pop(&machine);
    return !machine.failed;
}
