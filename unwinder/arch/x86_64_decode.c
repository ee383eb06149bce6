#include "unwinder/arch/x86_64_decode.h"

#include <stdio.h>

#include "unwinder/arch/x86_64_evex.h"
#include "unwinder/arch/x86_64_registers.h"
#include "unwinder/support/text.h"

static csh decoder;

int x86_64_register(x86_reg name)
{
#define WIDTHS(r64, r32, r16, r8)                                                                  \
    {                                                                                              \
        X86_REG_##r64, X86_REG_##r32, X86_REG_##r16, X86_REG_##r8                                  \
    }
#define NUMBERED(n) WIDTHS(R##n, R##n##D, R##n##W, R##n##B)
    static const x86_reg names[][4] = {
        [REGISTER_SP] = WIDTHS(RSP, ESP, SP, SPL),
        [REGISTER_FP] = WIDTHS(RBP, EBP, BP, BPL),
        [X86_64_RAX] = WIDTHS(RAX, EAX, AX, AL),
        WIDTHS(RDX, EDX, DX, DL),
        WIDTHS(RCX, ECX, CX, CL),
        WIDTHS(RBX, EBX, BX, BL),
        WIDTHS(RSI, ESI, SI, SIL),
        WIDTHS(RDI, EDI, DI, DIL),
        NUMBERED(8),
        NUMBERED(9),
        NUMBERED(10),
        NUMBERED(11),
        NUMBERED(12),
        NUMBERED(13),
        NUMBERED(14),
        NUMBERED(15),
    };
    for (int number = REGISTER_SP; number < X86_64_REGISTER_COUNT; number++)
        for (size_t width = 0; width < COUNT_OF(names[0]); width++)
            if (names[number][width] == name)
                return number;
    return -1;
}

const cs_insn *x86_64_disassemble(const uint8_t *code, size_t size, uint64_t address)
{
    static cs_insn *decoded;
    if (!decoded) {
        if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
            return NULL;
        cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
        decoded = cs_malloc(decoder);
    }
    return decoded && cs_disasm_iter(decoder, &code, &size, &address, decoded) ? decoded : NULL;
}

static enum instruction_kind kind_of(const cs_insn *decoded)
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
        ret->restored[0].number = to_register ? x86_64_register(first->reg) : -1;
        ret->restored_count = ret->restored[0].number >= 0;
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

bool x86_64_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret)
{
    const cs_insn *decoded = x86_64_disassemble(code, size, address);
    if (!decoded) {
        struct operation vector = {0};
        bool is_vector = evex_inspect(code, size, address, &vector);
        *ret = (struct instruction){.size = vector.size};
        return is_vector;
    }
    *ret = (struct instruction){.kind = kind_of(decoded), .size = decoded->size};
    const cs_x86 *x86 = &decoded->detail->x86;
    for (const cs_x86_op *op = x86->operands; op < x86->operands + x86->op_count; op++) {
        if (op->type == X86_OP_IMM && ret->kind != INSTRUCTION_OTHER)
            ret->destination = op->imm;
        if (op->type != X86_OP_MEM || op->mem.index != X86_REG_INVALID ||
            op->mem.segment != X86_REG_INVALID)
            continue;
        if (op->mem.base == X86_REG_RIP)
            ret->global = address + decoded->size + op->mem.disp;
        else if (op->mem.base == X86_REG_INVALID)
            ret->global = op->mem.disp;
    }
    describe_stack_use(decoded, ret);
    return true;
}

/** capstone's access flags are wrong for many vector stores, so this goes by the mnemonic. */
static bool writes_first_operand(const cs_insn *decoded)
{
    const char *name = cs_insn_name(decoder, decoded->id);
    if (name[0] == 'f')
        return text_matches_any(name, "fst* fist* fnst* fbstp fxsave* fnsave");
    return !text_matches_any(name, "cmp cmps* test bt push call jmp div idiv mul imul prefetch* "
                                   "ldmxcsr vldmxcsr xrstor* clflush*");
}

static struct memory_operand memory_operand_of(const cs_insn *decoded, const cs_x86_op *op)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    struct memory_operand operand = {
        .size = op->size,
        .writes = op == x86->operands && writes_first_operand(decoded),
        .base = x86_64_register(op->mem.base),
        .index = x86_64_register(op->mem.index),
        .scale = op->mem.scale,
        .displacement = op->mem.disp,
    };
    if (op->mem.base == X86_REG_RIP)
        operand.displacement += (int64_t)(decoded->address + decoded->size);
    // A gather's or a scatter's index is a vector, whatever capstone calls it.
    operand.is_plain =
        op->mem.segment != X86_REG_FS && op->mem.segment != X86_REG_GS && x86->addr_size == 8 &&
        (operand.index >= 0 || op->mem.index == X86_REG_INVALID) &&
        !text_matches_any(decoded->mnemonic, "vgather* vpgather* vscatter* vpscatter*");
    return operand;
}

static void list_memory_operands(const cs_insn *decoded, struct operation *ret)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    unsigned id = decoded->id;
    for (const cs_x86_op *op = x86->operands; op < x86->operands + x86->op_count; op++)
        if (op->type == X86_OP_MEM && id != X86_INS_LEA && id != X86_INS_NOP &&
            ret->operand_count < 2)
            ret->operands[ret->operand_count++] = memory_operand_of(decoded, op);
    bool pushes = id == X86_INS_PUSH || id == X86_INS_CALL;
    if (pushes || id == X86_INS_POP || id == X86_INS_RET)
        ret->operands[ret->operand_count++] =
            (struct memory_operand){.size = 8,
                                    .writes = pushes,
                                    .is_plain = true,
                                    .base = REGISTER_SP,
                                    .index = -1,
                                    .displacement = pushes ? -8 : 0};
}

static void describe_data_flow(const cs_insn *decoded, struct operation *ret)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *first = x86->operands,
                    *last = x86->operands + (x86->op_count ? x86->op_count - 1 : 0);
    bool moves = decoded->id == X86_INS_MOV || decoded->id == X86_INS_MOVABS;
    ret->source = x86->op_count && last->type == X86_OP_REG ? x86_64_register(last->reg) : -1;
    ret->width = x86->op_count ? last->size : 8;
    if (x86->op_count == 2 && first->type == X86_OP_REG) {
        if (moves && last->type == X86_OP_IMM)
            ret->constant = last->imm;
        else if (decoded->id == X86_INS_LEA && last->mem.base == X86_REG_RIP)
            ret->constant = decoded->address + decoded->size + last->mem.disp;
        if (ret->constant || (moves && ret->source >= 0 && ret->width == 8))
            ret->copied_to = x86_64_register(first->reg);
        bool adds = decoded->id == X86_INS_ADD && last->type != X86_OP_IMM;
        ret->addend = decoded->id == X86_INS_LEA ? x86_64_register(last->mem.base) : ret->source;
        if (first->size == 8 && (adds || (decoded->id == X86_INS_LEA && ret->addend >= 0)))
            ret->added_to = x86_64_register(first->reg);
    }
    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    cs_regs_access(decoder, decoded, read, &read_count, written, &written_count);
    for (size_t i = 0; i < written_count; i++)
        ret->changes |= x86_64_register(written[i]) >= 0 ? 1U << x86_64_register(written[i]) : 0;
    if (decoded->id == X86_INS_CALL)
        ret->changes |= X86_64_ALL_REGISTERS & ~X86_64_CALLER_REGISTERS;
}

bool x86_64_inspect(const uint8_t *code, size_t size, uint64_t address, struct operation *ret)
{
    const cs_insn *decoded = x86_64_disassemble(code, size, address);
    if (!decoded)
        return evex_inspect(code, size, address, ret);
    enum instruction_kind kind = kind_of(decoded);
    *ret = (struct operation){
        .size = decoded->size,
        .copied_to = -1,
        .loaded_to = -1,
        .added_to = -1,
        .branches = kind != INSTRUCTION_OTHER && kind != INSTRUCTION_CALL,
        .transfers =
            kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_RETURN,
        .divides = decoded->id == X86_INS_DIV || decoded->id == X86_INS_IDIV,
        .is_trap = kind == INSTRUCTION_TRAP,
    };
    snprintf(ret->text, sizeof(ret->text), "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "",
             decoded->op_str);
    list_memory_operands(decoded, ret);
    describe_data_flow(decoded, ret);
    ret->needs_alignment = ret->operand_count == 1 && ret->operands[0].size >= 16 &&
                           (decoded->mnemonic[0] == 'v'
                                ? text_matches_any(decoded->mnemonic, "vmova* vmovdqa* vmovnt*")
                                : !text_matches_any(decoded->mnemonic, "movu* movdqu lddqu"));
    return true;
}
