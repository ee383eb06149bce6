/** The memory operand of a faulting instruction, as a base and an index. */
#pragma once

#include "unwinder/image/stack.h"
#include "unwinder/snapshot/evidence.h"

/** Fails if the registers do not give it. */
bool operand_address(const struct memory_operand *operand, const struct registers *registers,
                     uint64_t *ret);

/** The operand with the values that the frame gives it. */
struct access operand_read(struct target *target, const struct native_frame *frame,
                           const struct memory_operand *operand);
