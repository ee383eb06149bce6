#include "unwinder/arch/aarch64_emulate.h"

#include "unwinder/arch/aarch64_decode.h"
#include "unwinder/arch/aarch64_registers.h"
#include "unwinder/arch/emulation.h"

enum { RD = 0, RN = 5, RM = 16 }; // where the registers' fields start

static uint64_t get(const struct emulation *machine, int number)
{
    return number < 0 ? 0 : machine->registers[number];
}

static void set(struct emulation *machine, int number, uint64_t value)
{
    if (number >= 0)
        machine->registers[number] = value;
}

static size_t width_of(uint32_t word)
{
    return word >> 31 ? 8 : 4;
}

static uint64_t operand(const struct emulation *machine, uint32_t word, int field)
{
    return emulation_low_bytes(get(machine, aarch64_register(word, field, false)), width_of(word));
}

static void set_result(struct emulation *machine, uint32_t word, bool may_be_sp, uint64_t value)
{
    set(machine, aarch64_register(word, RD, may_be_sp), emulation_low_bytes(value, width_of(word)));
}

static bool holds(struct emulation *machine, uint32_t condition)
{
    enum { OVERFLOW = 3 };
    // Each has its opposite in the next code.
    const bool answers[] = {machine->is_zero,
                            !machine->is_below,
                            machine->is_negative,
                            false,
                            !machine->is_below && !machine->is_zero,
                            !machine->is_less,
                            !machine->is_less && !machine->is_zero,
                            !(condition & 1)};
    machine->failed |= condition >> 1 == OVERFLOW;
    return answers[condition >> 1] != (condition & 1);
}

static uint64_t shifted_operand(struct emulation *machine, uint32_t word)
{
    uint32_t kind = aarch64_bits(word, 22, 2), count = aarch64_bits(word, 10, 6);
    machine->failed |= kind > 1;
    return kind ? operand(machine, word, RM) >> count : operand(machine, word, RM) << count;
}

/** A run of ones, rotated, and repeated in elements of 2 to 64 bits. */
static uint64_t bit_pattern(uint32_t word)
{
    uint32_t sizes = aarch64_bits(word, 22, 1) << 6 | (~aarch64_bits(word, 10, 6) & 0x3f);
    uint32_t size = 1U << (31 - __builtin_clz(sizes | 1));
    uint32_t ones = aarch64_bits(word, 10, 6) % size + 1, rotation = aarch64_bits(word, 16, 6);
    uint64_t pattern = 0;
    for (uint32_t bit = 0; bit < 64; bit++)
        pattern |= (uint64_t)((bit + rotation) % size < ones) << bit;
    return pattern;
}

static void add(struct emulation *machine, uint32_t word, uint64_t left, uint64_t right,
                bool may_be_sp)
{
    bool sets_flags = aarch64_bits(word, 29, 1);
    uint64_t subtracted = aarch64_bits(word, 30, 1) ? right : -right;
    if (sets_flags)
        emulation_compare(machine, left, subtracted, width_of(word));
    set_result(machine, word, may_be_sp && !sets_flags, left - subtracted);
}

static void combine_bits(struct emulation *machine, uint32_t word, uint64_t right, bool may_be_sp)
{
    enum { OR = 1, EXCLUSIVE_OR, TEST };
    uint32_t kind = aarch64_bits(word, 29, 2);
    uint64_t left = operand(machine, word, RN);
    uint64_t result = kind == OR             ? left | right
                      : kind == EXCLUSIVE_OR ? left ^ right
                                             : left & right;
    if (kind == TEST)
        emulation_compare(machine, result, 0, width_of(word));
    set_result(machine, word, may_be_sp && kind != TEST, result);
}

static void move_wide(struct emulation *machine, uint32_t word)
{
    enum { INVERTED = 0, KEEPING = 3 };
    uint32_t kind = aarch64_bits(word, 29, 2), shift = 16 * aarch64_bits(word, 21, 2);
    uint64_t part = (uint64_t)aarch64_bits(word, 5, 16) << shift;
    uint64_t kept = kind == KEEPING ? operand(machine, word, RD) & ~(0xffffUL << shift) : 0;
    set_result(machine, word, false, kind == INVERTED ? ~part : kept | part);
}

static void select_operand(struct emulation *machine, uint32_t word)
{
    uint64_t other = operand(machine, word, RM);
    other = (aarch64_bits(word, 30, 1) ? ~other : other) + aarch64_bits(word, 10, 1);
    set_result(machine, word, false,
               holds(machine, aarch64_bits(word, 12, 4)) ? operand(machine, word, RN) : other);
}

static void calculate(struct emulation *machine, uint32_t word, const struct operation *operation)
{
    if (operation->copied_to >= 0) {
        set(machine, operation->copied_to, get(machine, operation->source) + operation->constant);
    } else if ((word & 0x1f800000) == 0x11000000) {
        add(machine, word, get(machine, aarch64_register(word, RN, true)),
            aarch64_bits(word, 10, 12) << 12 * aarch64_bits(word, 22, 1), true);
    } else if ((word & 0x1f200000) == 0x0b000000) {
        add(machine, word, operand(machine, word, RN), shifted_operand(machine, word), false);
    } else if ((word & 0x1f000000) == 0x0a000000) {
        combine_bits(machine, word,
                     shifted_operand(machine, word) ^ -(uint64_t)aarch64_bits(word, 21, 1), false);
    } else if ((word & 0x1f800000) == 0x12000000) {
        combine_bits(machine, word, bit_pattern(word), true);
    } else if ((word & 0x1f800000) == 0x12800000) {
        move_wide(machine, word);
    } else if ((word & 0x3fe00800) == 0x1a800000) {
        select_operand(machine, word);
    } else {
        // A hint. Those that sign a return address and check it again cancel out.
        machine->failed |= (word & 0xfffff01f) != 0xd503201f;
    }
}

static void move_data(struct emulation *machine, const struct aarch64_access *access)
{
    const struct memory_operand *place = &access->operand;
    uint64_t base = get(machine, place->base);
    uint64_t address =
        base + place->displacement +
        instruction_index(place, get(machine, place->index)) * (uint64_t)place->scale;
    machine->failed |= !access->moved_count;
    for (size_t i = 0; i < access->moved_count; i++) {
        size_t size = place->size / access->moved_count;
        if (place->writes) {
            emulation_store(machine, address + i * size, size, get(machine, access->moved[i]));
            continue;
        }
        uint64_t value = emulation_load(machine, address + i * size, size);
        set(machine, access->moved[i],
            access->sign_extends ? (uint64_t)emulation_sign_extend(value, size) : value);
    }
    if (access->base_change)
        set(machine, place->base, base + access->base_change);
}

static bool is_taken(struct emulation *machine, uint32_t word)
{
    if (word >> 24 == 0x54)
        return holds(machine, aarch64_bits(word, 0, 4));
    uint64_t tested = operand(machine, word, RD);
    if (aarch64_bits(word, 25, 1))
        tested &= UINT64_C(1) << (word >> 31 << 5 | aarch64_bits(word, 19, 5));
    return (tested == 0) != aarch64_bits(word, 24, 1);
}

static void run(struct emulation *machine)
{
    uint64_t *pc = &machine->registers[REGISTER_PC], address = *pc;
    uint32_t word = emulation_load(machine, address, sizeof(word));
    const uint8_t *code = (const uint8_t *)&word;
    struct instruction decoded;
    struct operation operation;
    struct aarch64_access access;
    *pc += sizeof(word);
    if (!aarch64_decode(code, sizeof(word), address, &decoded) ||
        !aarch64_inspect(code, sizeof(word), address, &operation) || operation.is_trap) {
        machine->failed = true;
    } else if (decoded.kind == INSTRUCTION_BRANCH) {
        *pc = is_taken(machine, word) ? decoded.destination : *pc;
    } else if (operation.transfers) {
        uint64_t destination =
            decoded.destination
                ? decoded.destination
                : get(machine, operation.source >= 0 ? operation.source : AARCH64_LINK);
        if (decoded.kind == INSTRUCTION_CALL)
            set(machine, AARCH64_LINK, *pc);
        *pc = destination;
    } else if (aarch64_access_of(word, address, &access)) {
        move_data(machine, &access);
    } else {
        calculate(machine, word, &operation);
    }
}

bool aarch64_emulate_call(const struct emulated_memory *memory, uint64_t address, uint64_t argument,
                          uint64_t *ret)
{
    struct emulation machine = {
        .memory = memory,
        .registers = {[REGISTER_PC] = address,
                      [REGISTER_SP] = EMULATION_STACK_START + EMULATION_STACK_SIZE,
                      [AARCH64_X(0)] = argument,
                      [AARCH64_LINK] = EMULATION_STACK_START}};
    const uint64_t *pc = &machine.registers[REGISTER_PC];
    for (int steps = 0;
         steps < EMULATION_MAX_STEPS && *pc != EMULATION_STACK_START && !machine.failed; steps++)
        run(&machine);
    *ret = machine.registers[AARCH64_X(0)];
    return *pc == EMULATION_STACK_START && !machine.failed;
}
