/**
 * The table's decode() and inspect(), for AArch64. capstone gives only the text: it has no sizes
 * for memory operands, and version 4 does not know the instructions that authenticate pointers.
 */
#pragma once

#include "unwinder/arch/instruction.h"

static inline uint32_t aarch64_bits(uint32_t word, int lowest, int count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int64_t aarch64_signed_bits(uint32_t word, int lowest, int count)
{
    return (int32_t)(word << (32 - lowest - count)) >> (32 - count);
}

/** The register whose field starts at bit `lowest`. 31 is sp if `may_be_sp`, and else zero: -1. */
int aarch64_register(uint32_t word, int lowest, bool may_be_sp);

/** A load or a store. */
struct aarch64_access {
    struct memory_operand operand;
    int moved[2];       // the general registers that it loads or stores; -1 for zero
    size_t moved_count; // 0 if it moves others, or does more than move them
    bool sign_extends;
    int64_t base_change;
};

/** Fails for any other instruction. */
bool aarch64_access_of(uint32_t word, uint64_t address, struct aarch64_access *ret);

bool aarch64_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret);
bool aarch64_inspect(const uint8_t *code, size_t size, uint64_t address, struct operation *ret);
