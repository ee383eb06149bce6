/** The registers that unwinding follows, by DWARF number. Shared by the module and the engine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

// gdb 13 has an internal error if a JIT reader asks for a register above these.
enum {
    REGISTER_ARGUMENT_1 = 5,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT = 17,
    REGISTERS_ALL = (1 << REGISTER_COUNT) - 1,
    REGISTERS_CALLEE_SAVED = 1 << 3 | 1 << 6 | 1 << 12 | 1 << 13 | 1 << 14 | 1 << 15,
    // What a frame still has once it has made a call.
    REGISTERS_OF_CALLER = REGISTERS_CALLEE_SAVED | 1 << REGISTER_SP | 1 << REGISTER_PC,
};

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; // a bit for each register
};

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, int number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= 1U << number;
}
