/** The registers that unwinding follows. Shared by the module and the engine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/**
 * pc, sp and fp have the same numbers on every processor, and its table numbers the others. Numbers
 * from DWARF or from a debugger must be translated.
 */
enum { REGISTER_PC, REGISTER_SP, REGISTER_FP, FIRST_OWN_REGISTER };

/** Enough for any processor that has a table. */
enum { REGISTER_COUNT = 33 };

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
    registers->known |= UINT64_C(1) << number;
}
