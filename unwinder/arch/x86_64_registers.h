/** Our numbers for the registers of x86-64. */
#pragma once

#include "unwinder/arch/registers.h"

enum {
    X86_64_RAX = FIRST_OWN_REGISTER,
    X86_64_RDX,
    X86_64_RCX,
    X86_64_RBX,
    X86_64_RSI,
    X86_64_RDI,
    X86_64_R8,
    X86_64_R9,
    X86_64_R10,
    X86_64_R11,
    X86_64_R12,
    X86_64_R13,
    X86_64_R14,
    X86_64_R15,
    X86_64_REGISTER_COUNT,
};

enum {
    X86_64_ALL_REGISTERS = (1 << X86_64_REGISTER_COUNT) - 1,
    X86_64_CALLER_REGISTERS = 1 << REGISTER_PC | 1 << REGISTER_SP | 1 << REGISTER_FP |
                              1 << X86_64_RBX | 1 << X86_64_R12 | 1 << X86_64_R13 |
                              1 << X86_64_R14 | 1 << X86_64_R15,
};
