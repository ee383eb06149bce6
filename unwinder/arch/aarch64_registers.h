/** Our numbers for the registers of AArch64. x29 is REGISTER_FP. */
#pragma once

#include "unwinder/arch/registers.h"

#define AARCH64_X(n) (FIRST_OWN_REGISTER + (n)) // for x0 to x28

enum { AARCH64_LINK = AARCH64_X(29), AARCH64_REGISTER_COUNT };

#define AARCH64_ALL_REGISTERS ((UINT64_C(1) << AARCH64_REGISTER_COUNT) - 1)

/** x19 to x28 are among them. */
#define AARCH64_CALLER_REGISTERS                                                                   \
    (1 << REGISTER_PC | 1 << REGISTER_SP | 1 << REGISTER_FP | UINT64_C(0x3ff) << AARCH64_X(19))
