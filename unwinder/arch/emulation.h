/** What the emulation of a call needs on any processor: registers, flags and a stack of its own. */
#pragma once

#include "unwinder/arch/arch.h"

enum { EMULATION_MAX_STEPS = 1000, EMULATION_STACK_SIZE = 4096 };

/** Where the emulated stack is, and what the first function returns to. No process maps it. */
#define EMULATION_STACK_START UINT64_C(0x7ff0000000000000)

struct emulation {
    const struct emulated_memory *memory;
    uint64_t registers[REGISTER_COUNT];
    uint8_t stack[EMULATION_STACK_SIZE];
    bool is_zero, is_negative, is_below, is_less; // the flags, as conditions read them
    bool failed;
};

static inline uint64_t emulation_low_bytes(uint64_t value, size_t size)
{
    return size < 8 ? value & ((1UL << 8 * size) - 1) : value;
}

static inline int64_t emulation_sign_extend(uint64_t value, size_t size)
{
    return size && size < 8 ? (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size)
                            : (int64_t)value;
}

uint64_t emulation_load(struct emulation *machine, uint64_t address, size_t size);
void emulation_store(struct emulation *machine, uint64_t address, size_t size, uint64_t value);

/** Set the flags as for `left - right`, in numbers of `size` bytes. */
void emulation_compare(struct emulation *machine, uint64_t left, uint64_t right, size_t size);
