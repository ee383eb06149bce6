/** All that the engine knows of the processor, besides the register numbers. */
#pragma once

#include <elf.h>
#include <stddef.h>

#include "jit-reader/registers.h"
#include "unwinder/support/cursor.h"

enum {
    ARCH_ELF_MACHINE = EM_X86_64,
    ARCH_KERNEL_REGISTERS_SIZE = 27 * 8,
    ARCH_LONGEST_INSTRUCTION = 15,
};

/** Unpack the kernel's NT_PRSTATUS register set. */
void arch_unpack_registers(struct cursor set, struct registers *ret, uint64_t *thread_pointer);

/** Turn `*value` (symbol + addend) into what to store at `place`. Returns its size; 0 if unknown.
 */
size_t arch_relocate(uint32_t type, uint64_t place, uint64_t *value);

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH,
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP,
};

struct instruction {
    enum instruction_kind kind;
    size_t size;
    uint64_t destination; // of a direct call, jump or branch, else 0
    uint64_t global;      // the address in a pc-relative or absolute memory operand, else 0
    int64_t stack_change; // what it adds to the stack pointer, calls and returns aside
    bool loses_stack;     // it sets the stack pointer in some other way
    int pops;             // the register that it pops, or -1
};

bool arch_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret);
