#include "unwinder/arch/x86_64_emulate.h"

#include "unwinder/arch/x86_64_decode.h"
#include "unwinder/arch/x86_64_registers.h"

enum { MAX_STEPS = 1000, STACK_SIZE = 4096 };

/** Where the emulated stack is, and what the first function returns to. No process maps it. */
static const uint64_t stack_start = 0x7ff0000000000000;

struct machine {
    const struct emulated_memory *memory;
    uint64_t registers[REGISTER_COUNT];
    uint8_t stack[STACK_SIZE];
    bool is_zero, is_negative, is_below, is_less; // the flags, as conditions read them
    bool failed;
};

static uint64_t low_bytes(uint64_t value, size_t size)
{
    return size < 8 ? value & ((1UL << 8 * size) - 1) : value;
}

static int64_t sign_extended(uint64_t value, size_t size)
{
    return size && size < 8 ? (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size)
                            : (int64_t)value;
}

static uint64_t *register_named(struct machine *machine, x86_reg name)
{
    int number = name == X86_REG_RIP ? REGISTER_PC : x86_64_register(name);
    machine->failed |= number < 0;
    return &machine->registers[number < 0 ? X86_64_RAX : number];
}

static uint64_t address_of(struct machine *machine, const x86_op_mem *operand)
{
    return operand->disp + (operand->base ? *register_named(machine, operand->base) : 0) +
           (operand->index ? *register_named(machine, operand->index) * operand->scale : 0);
}

static uint64_t load(struct machine *machine, uint64_t address, size_t size)
{
    uint64_t value = 0;
    if (size <= sizeof(value) && address - stack_start <= STACK_SIZE - size)
        memcpy(&value, machine->stack + (address - stack_start), size);
    else
        machine->failed |=
            size > sizeof(value) ||
            machine->memory->read(machine->memory->context, address, &value, size) != size;
    return value;
}

static void store(struct machine *machine, uint64_t address, size_t size, uint64_t value)
{
    if (size <= sizeof(value) && address - stack_start <= STACK_SIZE - size)
        memcpy(machine->stack + (address - stack_start), &value, size);
    else
        machine->failed = true;
}

static uint64_t get(struct machine *machine, const cs_x86_op *operand)
{
    const int64_t stack_canary = 0x28; // any value will do for that, but not for other thread data
    if (operand->type == X86_OP_IMM)
        return operand->imm;
    if (operand->type == X86_OP_REG)
        return low_bytes(*register_named(machine, operand->reg), operand->size);
    if (operand->mem.segment != X86_REG_FS)
        return load(machine, address_of(machine, &operand->mem), operand->size);
    machine->failed |= operand->mem.base || operand->mem.disp != stack_canary;
    return 0;
}

static void set(struct machine *machine, const cs_x86_op *operand, uint64_t value)
{
    if (operand->type != X86_OP_REG) {
        store(machine, address_of(machine, &operand->mem), operand->size, value);
        return;
    }
    uint64_t *place = register_named(machine, operand->reg);
    uint64_t kept = operand->size < 4 ? *place - low_bytes(*place, operand->size) : 0;
    *place = kept | low_bytes(value, operand->size);
}

static void push(struct machine *machine, uint64_t value)
{
    store(machine, machine->registers[REGISTER_SP] -= 8, 8, value);
}

static uint64_t pop(struct machine *machine)
{
    return load(machine, (machine->registers[REGISTER_SP] += 8) - 8, 8);
}

static void calculate(struct machine *machine, unsigned id, const cs_x86_op *operands)
{
    size_t size = operands[0].size;
    uint64_t left = get(machine, &operands[0]), right = low_bytes(get(machine, &operands[1]), size);
    bool subtracts = id == X86_INS_SUB || id == X86_INS_CMP;
    uint64_t result = low_bytes(subtracts           ? left - right
                                : id == X86_INS_ADD ? left + right
                                : id == X86_INS_XOR ? left ^ right
                                : id == X86_INS_OR  ? left | right
                                                    : left & right,
                                size);
    machine->is_zero = !result;
    machine->is_negative = sign_extended(result, size) < 0;
    machine->is_below = subtracts ? left < right : id == X86_INS_ADD && result < left;
    machine->is_less =
        subtracts ? sign_extended(left, size) < sign_extended(right, size) : machine->is_negative;
    if (id != X86_INS_CMP && id != X86_INS_TEST)
        set(machine, &operands[0], result);
}

/** `name` is the end of a mnemonic, such as "ne" in "jne". */
static bool holds(struct machine *machine, const char *name)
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

static void run_conditional(struct machine *machine, const char *mnemonic,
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

static void run(struct machine *machine, const cs_insn *decoded)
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
        set(machine, &operands[0], sign_extended(get(machine, &operands[1]), operands[1].size));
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
    struct machine machine = {.memory = memory};
    uint64_t *pc = &machine.registers[REGISTER_PC];
    *pc = address;
    machine.registers[REGISTER_SP] = stack_start + STACK_SIZE;
    machine.registers[X86_64_RDI] = argument;
    push(&machine, stack_start);
    for (int steps = 0; steps < MAX_STEPS && *pc != stack_start && !machine.failed; steps++) {
        uint8_t code[INSTRUCTION_MAX_SIZE];
        const cs_insn *decoded =
            x86_64_disassemble(code, memory->read(memory->context, *pc, code, sizeof(code)), *pc);
        if (!decoded)
            return false;
        run(&machine, decoded);
    }
    *ret = machine.registers[X86_64_RAX];
    return *pc == stack_start && !machine.failed;
}
