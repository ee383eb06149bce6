/** The table's emulate_call(), for AArch64. */
#pragma once

#include "unwinder/arch/arch.h"

bool aarch64_emulate_call(const struct emulated_memory *memory, uint64_t address, uint64_t argument,
                          uint64_t *ret);
