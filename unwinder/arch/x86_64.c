#include "unwinder/arch/arch.h"

#include <signal.h>

size_t arch_register_offset(int number)
{
    // Where each DWARF register lies in user_regs_struct.
    static const size_t slots[REGISTER_COUNT] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                                 8,  7,  6,  3, 2,  1,  0, 16};
    return slots[number] * 8;
}

void arch_unpack_registers(struct cursor set, struct registers *ret, uint64_t *thread_pointer,
                           int *system_call)
{
    const size_t orig_rax_slot = 15, fs_base_slot = 21;
    for (int number = 0; number < REGISTER_COUNT; number++)
        registers_set(ret, number, cursor_peek(set, arch_register_offset(number), 8));
    *thread_pointer = cursor_peek(set, fs_base_slot * 8, 8);
    *system_call = (int)cursor_peek(set, orig_rax_slot * 8, 4);
}

size_t arch_relocate(uint32_t type, uint64_t place, uint64_t *value)
{
    if (type == R_X86_64_PC32 || type == R_X86_64_PC64)
        *value -= place;
    switch (type) {
    case R_X86_64_64:
    case R_X86_64_PC64:
        return 8;
    case R_X86_64_32:
    case R_X86_64_32S:
    case R_X86_64_PC32:
        return 4;
    default:
        return 0;
    }
}

bool arch_ends_in_system_call(const uint8_t end[static ARCH_SYSTEM_CALL_SIZE])
{
    return end[0] == 0x0f && end[1] == 0x05;
}

int arch_read_trap(struct cursor context, bool *has_address, uint64_t *address)
{
    enum { TRAP_NUMBER = 40 + 20 * 8, FAULT_ADDRESS = 40 + 22 * 8 };
    enum { DIVISION = 0, OPCODE = 6, STACK_SEGMENT = 12, PROTECTION = 13, PAGE = 14 };
    uint64_t trap = cursor_peek(context, TRAP_NUMBER, 8);
    *has_address = trap == PAGE;
    *address = cursor_peek(context, FAULT_ADDRESS, 8);
    switch (trap) {
    case DIVISION:
        return SIGFPE;
    case OPCODE:
        return SIGILL;
    case STACK_SEGMENT:
        return SIGBUS;
    case PROTECTION:
    case PAGE:
        return SIGSEGV;
    default:
        return 0;
    }
}

bool arch_is_canonical(uint64_t address)
{
    return (address + (1UL << 47)) >> 48 == 0;
}

const char *arch_register_name(int number)
{
    static const char *const names[REGISTER_COUNT] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                      "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                      "r12", "r13", "r14", "r15", "rip"};
    return names[number];
}

int arch_argument_register(int number)
{
    static const int registers[] = {5, 4, 1, 2, 8, 9};
    return registers[number];
}

int arch_system_call_register(int number)
{
    const int r10 = 10;
    return number == 3 ? r10 : arch_argument_register(number);
}
