/** All that the engine knows of a processor. A target says which table applies to it. */
#pragma once

#include <elf.h>

#include "unwinder/arch/instruction.h"
#include "unwinder/arch/registers.h"
#include "unwinder/support/cursor.h"

enum { ARCH_ARGUMENT_REGISTERS = 6, ARCH_NO_SYSTEM_CALL = -1 };

/** Enough for the kernel's register set, and for a signal's context, on any of them. */
enum { ARCH_MAX_RECORD_SIZE = 1280 };

struct arch_register {
    const char *name; // as a debugger has it
    int dwarf_number;
    size_t kernel_offset; // in the NT_PRSTATUS register set, in bytes
};

struct arch_code {
    const char *bytes;
    size_t size;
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
    int address_bits;             // of a process, unless it asks for more

    int register_count;
    struct arch_register registers[REGISTER_COUNT];
    struct arch_register thread_pointer;
    uint32_t thread_pointer_set; // the kernel's register set that has it
    size_t kernel_registers_size;
    uint64_t caller_registers; // a bit for each that a frame still has once it has made a call
    int result_register;       // of a function or a system call
    int argument_registers[ARCH_ARGUMENT_REGISTERS];

    int link_register;     // where a call puts its return address; -1 if on the stack
    size_t call_push_size; // what a call instruction puts on the stack
    size_t call_sizes[8];  // of call instructions, the commonest first; 0 ends the list
    size_t instruction_alignment;
    size_t start_function_size; // of glibc's _start, at most
    int stub_length;            // the most instructions in an entry of a procedure linkage table
    bool signs_returns;         // a return address may have a signature in its high bits
    struct arch_code no_operation_code;
    struct arch_code spin_hint_code; // the instruction of a busy-wait loop

    struct arch_code system_call_code;
    int system_call_registers[ARCH_ARGUMENT_REGISTERS];
    /**
     * Where a stopped thread has its call's number. If this has no name, the kernel forgets the
     * call as the thread stops. One that is to be resumed then has pc back at its instruction, and
     * the number in `system_call_number_register`.
     */
    struct arch_register system_call;
    int system_call_number_register;
    int futex_call;
    int restart_call; // the kernel is resuming a call that has a timeout

    /** What a signal handler returns to, if that has no unwind rules; else of no size. */
    struct arch_code signal_return_code;
    size_t signal_registers_offset;   // from that frame's sp to a NT_PRSTATUS set
    size_t signal_context_size;       // from that sp, as far as read_trap() needs it
    bool records_illegal_instruction; // the context says so if the trap was one
    int breakpoint_code;              // the si_code of a breakpoint instruction
    size_t breakpoint_advance;        // how far pc is then past it

    // glibc's record of a thread, to which a pthread_t points.
    int pthread_tid_offset;
    bool pthread_is_below_thread_pointer; // and not at it

    uint64_t virtual_code_start; // where a debugger is told that the Python frames are
    int least_claiming_gdb;      // an older one has no DWARF number for pc, so no reader can set it
    bool overlay_needs_code;     // gdb takes a frame whose code it cannot read for a linker's stub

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
    /** Whether the processor tries an access at that address, and so the kernel can report it. */
    bool (*is_canonical)(uint64_t address);
    /** The address without the bits that the processor ignores. */
    uint64_t (*untag)(uint64_t address);
};

/** The DWARF number under which unwind rules give the return address. */
static inline int arch_return_column(const struct arch *arch)
{
    return arch->registers[arch->link_register >= 0 ? arch->link_register : REGISTER_PC]
        .dwarf_number;
}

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
                                         struct registers *ret)
{
    for (int number = 0; number < arch->register_count; number++)
        registers_set(ret, number, cursor_peek(set, arch->registers[number].kernel_offset, 8));
}

/** The call that the same set records. */
static inline int arch_unpack_system_call(const struct arch *arch, struct cursor set)
{
    return arch->system_call.name ? (int)cursor_peek(set, arch->system_call.kernel_offset, 4)
                                  : ARCH_NO_SYSTEM_CALL;
}
