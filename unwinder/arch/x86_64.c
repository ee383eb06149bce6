#include "unwinder/arch/arch.h"

#include <capstone.h>

void arch_unpack_registers(struct cursor set, struct registers *ret, uint64_t *thread_pointer)
{
    // Where each DWARF register lies in user_regs_struct.
    static const size_t slots[REGISTER_COUNT] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                 8,  7,  6,  3, 2,  1,  0, 16};
    const size_t fs_base_slot = 21;
    for (int number = 0; number < REGISTER_COUNT; number++)
        registers_set(ret, number, cursor_peek(set, slots[number] * 8, 8));
    *thread_pointer = cursor_peek(set, fs_base_slot * 8, 8);
}

size_t arch_relocate(uint32_t type, uint64_t place, uint64_t *value)
{
    if (type == R_X86_64_PC32 || type == R_X86_64_PC64)
        *value -= place;
    switch (type) {
    case R_X86_64_64:
    case R_X86_64_PC64:
        return 8;
    case R_X86_64_32:
    case R_X86_64_32S:
    case R_X86_64_PC32:
        return 4;
    default:
        return 0;
    }
}

static int dwarf_number(x86_reg name)
{
    static const x86_reg names[] = {
        X86_REG_RAX, X86_REG_RDX, X86_REG_RCX, X86_REG_RBX, X86_REG_RSI, X86_REG_RDI,
        X86_REG_RBP, X86_REG_RSP, X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11,
        X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15,
    };
    for (int number = 0; number < REGISTER_PC; number++)
        if (names[number] == name)
            return number;
    return -1;
}

static enum instruction_kind kind_of(csh decoder, const cs_insn *decoded)
{
    switch (decoded->id) {
    case X86_INS_CALL:
        return INSTRUCTION_CALL;
    case X86_INS_JMP:
        return INSTRUCTION_JUMP;
    case X86_INS_RET:
        return INSTRUCTION_RETURN;
    case X86_INS_UD2:
    case X86_INS_INT3:
    case X86_INS_HLT:
        return INSTRUCTION_TRAP;
    default:
        return cs_insn_group(decoder, decoded, CS_GRP_JUMP) ? INSTRUCTION_BRANCH
                                                            : INSTRUCTION_OTHER;
    }
}

static void describe_stack_use(const cs_insn *decoded, struct instruction *ret)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *first = &x86->operands[0], *second = &x86->operands[1];
    bool to_register = x86->op_count > 0 && first->type == X86_OP_REG;
    if (decoded->id == X86_INS_PUSH || decoded->id == X86_INS_PUSHFQ) {
        ret->stack_change = -8;
    } else if (decoded->id == X86_INS_POP || decoded->id == X86_INS_POPFQ) {
        ret->stack_change = 8;
        ret->pops = to_register ? dwarf_number(first->reg) : -1;
    } else if (decoded->id == X86_INS_LEAVE) {
        ret->loses_stack = true;
    } else if (to_register && first->reg == X86_REG_RSP && (first->access & CS_AC_WRITE)) {
        if (decoded->id == X86_INS_ADD && second->type == X86_OP_IMM)
            ret->stack_change = second->imm;
        else if (decoded->id == X86_INS_SUB && second->type == X86_OP_IMM)
            ret->stack_change = -second->imm;
        else
            ret->loses_stack = true;
    }
}

bool arch_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret)
{
    static csh decoder;
    static cs_insn *decoded;
    if (!decoded) {
        if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
            return false;
        cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
        decoded = cs_malloc(decoder);
    }
    if (!decoded || !cs_disasm_iter(decoder, &code, &size, &address, decoded))
        return false;

    *ret =
        (struct instruction){.kind = kind_of(decoder, decoded), .size = decoded->size, .pops = -1};
    const cs_x86 *x86 = &decoded->detail->x86;
    for (const cs_x86_op *op = x86->operands; op < x86->operands + x86->op_count; op++) {
        if (op->type == X86_OP_IMM && ret->kind != INSTRUCTION_OTHER)
            ret->destination = op->imm;
        if (op->type != X86_OP_MEM || op->mem.index != X86_REG_INVALID ||
            op->mem.segment != X86_REG_INVALID)
            continue;
        if (op->mem.base == X86_REG_RIP)
            ret->global = address + op->mem.disp;
        else if (op->mem.base == X86_REG_INVALID)
            ret->global = op->mem.disp;
    }
    describe_stack_use(decoded, ret);
    return true;
}
