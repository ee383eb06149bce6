/** AVX-512's encoding, much of which capstone 4 does not know. */
#pragma once

#include "unwinder/arch/instruction.h"

/** The size and the memory operand of such an instruction. Fails for any other. */
bool evex_inspect(const uint8_t *code, size_t size, uint64_t address, struct operation *ret);
