/** capstone, for the parts of arch/ that read x86-64 code. */
#pragma once

#include <capstone.h>

/** The result lasts until the next call. NULL if the bytes are no instruction that capstone knows.
 */
const cs_insn *x86_64_decode(const uint8_t *code, size_t size, uint64_t address);

/** The DWARF number of the register that `name` is, or is the low part of; -1 for any other. */
int x86_64_register(x86_reg name);
