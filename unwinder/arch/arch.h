/** All that the engine knows of the processor, besides the register numbers. */
#pragma once

#include <elf.h>
#include <stddef.h>

#include "unwinder/arch/registers.h"
#include "unwinder/support/cursor.h"

enum {
    ARCH_ELF_MACHINE = EM_X86_64,
    ARCH_KERNEL_REGISTERS_SIZE = 27 * 8,
    ARCH_LONGEST_INSTRUCTION = 15,
    ARCH_BREAKPOINT_SIZE = 1,
    ARCH_NO_OPERATION = 0x90,
    ARCH_SYSTEM_CALL_SIZE = 2,
    ARCH_SYSTEM_CALL_ARGUMENTS = 6,
    ARCH_NO_SYSTEM_CALL = -1,
    ARCH_SYSTEM_CALL_FUTEX = 202,
    ARCH_SYSTEM_CALL_RESTART = 219, // the kernel is resuming a call that has a timeout
    ARCH_RESULT_REGISTER = 0,       // of a function or a system call
    ARCH_SIGNAL_CONTEXT_SIZE = 40 + 23 * 8,
};

/** Unpack the kernel's NT_PRSTATUS register set. */
void arch_unpack_registers(struct cursor set, struct registers *ret, uint64_t *thread_pointer,
                           int *system_call);

/** Where that set has a register, in bytes. */
size_t arch_register_offset(int number);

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

/** base + index * scale + displacement. A register that it lacks is -1. */
struct memory_operand {
    size_t size; // 0 if unknown
    bool writes;
    bool is_plain; // false if the address also depends on a segment or a vector
    int base, index, scale;
    int64_t displacement;
};

/** What an instruction does with data. */
struct operation {
    size_t size;
    char text[200];
    struct memory_operand operands[3]; // the stack's included
    size_t operand_count;
    int source;               // the register that it copies, divides by or jumps to, or -1
    size_t width;             // of that value, in bytes
    int copied_to;            // the register that gets `source` or `constant`, or -1
    uint64_t constant;        // or 0
    int added_to;             // the register that gets a sum, or -1
    int addend;               // a register in that sum; if -1, the memory operand is
    uint64_t changes;         // a bit for each register that it may set
    bool branches, transfers; // the second is for a call, a jump or a return
    bool divides, needs_alignment, is_trap;
};

bool arch_inspect(const uint8_t *code, size_t size, uint64_t address, struct operation *ret);

/** Whether the code that ends with these bytes is a system call. */
bool arch_ends_in_system_call(const uint8_t end[static ARCH_SYSTEM_CALL_SIZE]);
/** The signal for the trap that a signal handler's context records, or 0. */
int arch_read_trap(struct cursor context, bool *has_address, uint64_t *address);
bool arch_is_canonical(uint64_t address);
const char *arch_register_name(int number);
/** The register of integer argument `number`, from 0 to 5. */
int arch_argument_register(int number);
int arch_system_call_register(int number);
