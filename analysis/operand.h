/** The memory operand of a faulting instruction, as a base and an index. */
#pragma once

#include "unwinder/arch/arch.h"
#include "unwinder/image/stack.h"

/** Fails if the registers do not give it. */
bool operand_address(const struct memory_operand *operand, const struct registers *registers,
                     uint64_t *ret);

/** Append "8-byte write at base + 8 x 5 (...)". Returns the base, or 0. */
uint64_t operand_describe(struct target *target, const struct native_frame *frame,
                          const struct memory_operand *operand, struct buffer *out);
