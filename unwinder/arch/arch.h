/** All that the engine knows of a processor. A target says which table applies to it. */
#pragma once

#include <elf.h>

#include "unwinder/arch/instruction.h"
#include "unwinder/arch/registers.h"
#include "unwinder/support/cursor.h"

enum { ARCH_ARGUMENT_REGISTERS = 6, ARCH_NO_SYSTEM_CALL = -1 };

/** Enough for the kernel's register set, and for a signal's context, on any of them. */
enum { ARCH_MAX_RECORD_SIZE = 512 };

struct arch_register {
    const char *name; // as a debugger has it
    int dwarf_number;
    size_t kernel_offset; // in the NT_PRSTATUS register set, in bytes
};

struct emulated_memory {
    /** Read as much as there is, and return its size. */
    size_t (*read)(void *context, uint64_t address, void *ret, size_t size);
    void *context;
};

struct arch {
    const char *name;  // as `uname -m` prints it
    const char *title; // for messages
    uint16_t elf_machine;
    uint32_t unwind_section_type; // what some compilers give .eh_frame

    int register_count;
    struct arch_register registers[REGISTER_COUNT];
    struct arch_register thread_pointer, system_call; // that of the call's number
    size_t kernel_registers_size;
    uint64_t caller_registers; // a bit for each that a frame still has once it has made a call
    int result_register;       // of a function or a system call
    int argument_registers[ARCH_ARGUMENT_REGISTERS];
    int system_call_registers[ARCH_ARGUMENT_REGISTERS];

    size_t call_push_size; // what a call instruction puts on the stack
    size_t call_sizes[8];  // of call instructions, the commonest first; 0 ends the list
    size_t breakpoint_size;
    const char *system_call_code, *no_operation_code;

    int futex_call;
    int restart_call;           // the kernel is resuming a call that has a timeout
    size_t signal_context_size; // as far as read_trap() needs it
    int pthread_tid_offset;     // in glibc's record of a thread

    bool (*decode)(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret);
    bool (*inspect)(const uint8_t *code, size_t size, uint64_t address, struct operation *ret);
    /**
     * Work out on paper what the function at `address` returns for one argument. Fails at an
     * instruction that is not simple, at a write outside its own stack, and after 1,000 of them.
     */
    bool (*emulate_call)(const struct emulated_memory *memory, uint64_t address, uint64_t argument,
                         uint64_t *ret);
    /** Turn `*value` (symbol + addend) into what to store at `place`. Gives its size, or 0. */
    size_t (*relocate)(uint32_t type, uint64_t place, uint64_t *value);
    /** The signal for the trap that a signal handler's context records, or 0. */
    int (*read_trap)(struct cursor context, bool *has_address, uint64_t *address);
    /** Whether memory can be at that address. */
    bool (*is_canonical)(uint64_t address);
};

/** The registers that a function must give back as it found them. */
static inline uint64_t arch_callee_saved(const struct arch *arch)
{
    return arch->caller_registers & ~(UINT64_C(1) << REGISTER_PC | UINT64_C(1) << REGISTER_SP);
}

/** Our number for a register that DWARF names; -1 if unwinding does not follow it. */
static inline int arch_register_from_dwarf(const struct arch *arch, uint64_t dwarf_number)
{
    for (int number = 0; number < arch->register_count; number++)
        if ((uint64_t)arch->registers[number].dwarf_number == dwarf_number)
            return number;
    return -1;
}

/** Unpack the kernel's NT_PRSTATUS register set. */
static inline void arch_unpack_registers(const struct arch *arch, struct cursor set,
                                         struct registers *ret, uint64_t *thread_pointer,
                                         int *system_call)
{
    for (int number = 0; number < arch->register_count; number++)
        registers_set(ret, number, cursor_peek(set, arch->registers[number].kernel_offset, 8));
    *thread_pointer = cursor_peek(set, arch->thread_pointer.kernel_offset, 8);
    *system_call = (int)cursor_peek(set, arch->system_call.kernel_offset, 4);
}
