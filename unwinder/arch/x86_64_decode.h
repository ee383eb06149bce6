/** Reading x86-64 code, by capstone. */
#pragma once

#include <capstone.h>

#include "unwinder/arch/instruction.h"

/** The result lasts until the next call. NULL for bytes that capstone does not know. */
const cs_insn *x86_64_disassemble(const uint8_t *code, size_t size, uint64_t address);

/** Our number for the register that `name` is, or is the low part of; -1 for any other. */
int x86_64_register(x86_reg name);

// For the table.
bool x86_64_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret);
bool x86_64_inspect(const uint8_t *code, size_t size, uint64_t address, struct operation *ret);
