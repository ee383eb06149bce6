#include "unwinder/arch/x86_64_emulate.h"

#include "unwinder/arch/emulation.h"
#include "unwinder/arch/x86_64_decode.h"
#include "unwinder/arch/x86_64_registers.h"

static uint64_t *register_named(struct emulation *machine, x86_reg name)
{
    int number = name == X86_REG_RIP ? REGISTER_PC : x86_64_register(name);
    machine->failed |= number < 0;
    return &machine->registers[number < 0 ? X86_64_RAX : number];
}

static uint64_t address_of(struct emulation *machine, const x86_op_mem *operand)
{
    return operand->disp + (operand->base ? *register_named(machine, operand->base) : 0) +
           (operand->index ? *register_named(machine, operand->index) * operand->scale : 0);
}

static uint64_t get(struct emulation *machine, const cs_x86_op *operand)
{
    const int64_t stack_canary = 0x28; // any value will do for that, but not for other thread data
    if (operand->type == X86_OP_IMM)
        return operand->imm;
    if (operand->type == X86_OP_REG)
        return emulation_low_bytes(*register_named(machine, operand->reg), operand->size);
    if (operand->mem.segment != X86_REG_FS)
        return emulation_load(machine, address_of(machine, &operand->mem), operand->size);
    machine->failed |= operand->mem.base || operand->mem.disp != stack_canary;
    return 0;
}

static void set(struct emulation *machine, const cs_x86_op *operand, uint64_t value)
{
    if (operand->type != X86_OP_REG) {
        emulation_store(machine, address_of(machine, &operand->mem), operand->size, value);
        return;
    }
    uint64_t *place = register_named(machine, operand->reg);
    uint64_t kept = operand->size < 4 ? *place - emulation_low_bytes(*place, operand->size) : 0;
    *place = kept | emulation_low_bytes(value, operand->size);
}

static void push(struct emulation *machine, uint64_t value)
{
    emulation_store(machine, machine->registers[REGISTER_SP] -= 8, 8, value);
}

static uint64_t pop(struct emulation *machine)
{
    return emulation_load(machine, (machine->registers[REGISTER_SP] += 8) - 8, 8);
}

static void calculate(struct emulation *machine, unsigned id, const cs_x86_op *operands)
{
    size_t size = operands[0].size;
    uint64_t left = get(machine, &operands[0]),
             right = emulation_low_bytes(get(machine, &operands[1]), size);
    bool subtracts = id == X86_INS_SUB || id == X86_INS_CMP;
    uint64_t result = emulation_low_bytes(subtracts           ? left - right
                                          : id == X86_INS_ADD ? left + right
                                          : id == X86_INS_XOR ? left ^ right
                                          : id == X86_INS_OR  ? left | right
                                                              : left & right,
                                          size);
    emulation_compare(machine, subtracts ? left : result, subtracts ? right : 0, size);
    machine->is_below |= id == X86_INS_ADD && result < left;
    if (id != X86_INS_CMP && id != X86_INS_TEST)
        set(machine, &operands[0], result);
}

/** `name` is the end of a mnemonic, such as "ne" in "jne". */
static bool holds(struct emulation *machine, const char *name)
{
    const struct {
        const char *name, *opposite;
        bool holds;
    } conditions[] = {
        {"e", "ne", machine->is_zero},  {"s", "ns", machine->is_negative},
        {"b", "ae", machine->is_below}, {"be", "a", machine->is_below || machine->is_zero},
        {"l", "ge", machine->is_less},  {"le", "g", machine->is_less || machine->is_zero},
    };
    for (size_t i = 0; i < sizeof(conditions) / sizeof(conditions[0]); i++)
        if (strcmp(name, conditions[i].name) == 0 || strcmp(name, conditions[i].opposite) == 0)
            return conditions[i].holds == (strcmp(name, conditions[i].name) == 0);
    machine->failed = true;
    return false;
}

static void run_conditional(struct emulation *machine, const char *mnemonic,
                            const cs_x86_op *operands)
{
    if (mnemonic[0] == 'j') {
        if (holds(machine, mnemonic + 1))
            machine->registers[REGISTER_PC] = get(machine, &operands[0]);
    } else if (strncmp(mnemonic, "set", 3) == 0) {
        set(machine, &operands[0], holds(machine, mnemonic + 3));
    } else if (strncmp(mnemonic, "cmov", 4) == 0) {
        set(machine, &operands[0], get(machine, &operands[holds(machine, mnemonic + 4)]));
    } else {
        machine->failed = true;
    }
}

static void run(struct emulation *machine, const cs_insn *decoded)
{
    const cs_x86_op *operands = decoded->detail->x86.operands;
    uint64_t *pc = &machine->registers[REGISTER_PC];
    *pc += decoded->size;
    switch (decoded->id) {
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
        break;
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
        set(machine, &operands[0], get(machine, &operands[1]));
        break;
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
        set(machine, &operands[0],
            emulation_sign_extend(get(machine, &operands[1]), operands[1].size));
        break;
    case X86_INS_LEA:
        set(machine, &operands[0], address_of(machine, &operands[1].mem));
        break;
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_CMP:
    case X86_INS_TEST:
        calculate(machine, decoded->id, operands);
        break;
    case X86_INS_PUSH:
        push(machine, get(machine, &operands[0]));
        break;
    case X86_INS_POP:
        set(machine, &operands[0], pop(machine));
        break;
    case X86_INS_LEAVE:
        machine->registers[REGISTER_SP] = machine->registers[REGISTER_FP];
        machine->registers[REGISTER_FP] = pop(machine);
        break;
    case X86_INS_CALL:
    case X86_INS_JMP: {
        uint64_t destination = get(machine, &operands[0]);
        if (decoded->id == X86_INS_CALL)
            push(machine, *pc);
        *pc = destination;
        break;
    }
    case X86_INS_RET:
        *pc = pop(machine);
        break;
    default:
        run_conditional(machine, decoded->mnemonic, operands);
    }
}

bool x86_64_emulate_call(const struct emulated_memory *memory, uint64_t address, uint64_t argument,
                         uint64_t *ret)
{
    struct emulation machine = {.memory = memory};
    uint64_t *pc = &machine.registers[REGISTER_PC];
    *pc = address;
    machine.registers[REGISTER_SP] = EMULATION_STACK_START + EMULATION_STACK_SIZE;
    machine.registers[X86_64_RDI] = argument;
    push(&machine, EMULATION_STACK_START);
    for (int steps = 0;
         steps < EMULATION_MAX_STEPS && *pc != EMULATION_STACK_START && !machine.failed; steps++) {
        uint8_t code[INSTRUCTION_MAX_SIZE];
        const cs_insn *decoded =
            x86_64_disassemble(code, memory->read(memory->context, *pc, code, sizeof(code)), *pc);
        if (!decoded)
            return false;
        run(&machine, decoded);
    }
    *ret = machine.registers[X86_64_RAX];
    return *pc == EMULATION_STACK_START && !machine.failed;
}
