#include "unwinder/arch/x86_64.h"

#include <signal.h>

#include "unwinder/arch/x86_64_decode.h"
#include "unwinder/arch/x86_64_emulate.h"
#include "unwinder/arch/x86_64_registers.h"

enum { UNWIND_SECTION = 0x70000001 }; // SHT_X86_64_UNWIND, which old headers lack

// Offsets in a ucontext_t.
enum { TRAP_NUMBER = 40 + 20 * 8, FAULT_ADDRESS = 40 + 22 * 8 };

static size_t relocate(uint32_t type, uint64_t place, uint64_t *value)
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

static int read_trap(struct cursor context, bool *has_address, uint64_t *address)
{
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

static bool is_canonical(uint64_t address)
{
    return (address + (1UL << 47)) >> 48 == 0;
}

static uint64_t untag(uint64_t address)
{
    return address;
}

const struct arch x86_64_arch = {
    .name = "x86_64",
    .title = "x86-64",
    .elf_machine = EM_X86_64,
    .unwind_section_type = UNWIND_SECTION,
    .address_bits = 47,

    .register_count = X86_64_REGISTER_COUNT,
    .registers =
        {
            [REGISTER_PC] = {"rip", 16, 128},
            [REGISTER_SP] = {"rsp", 7, 152},
            [REGISTER_FP] = {"rbp", 6, 32},
            [X86_64_RAX] = {"rax", 0, 80},
            [X86_64_RDX] = {"rdx", 1, 96},
            [X86_64_RCX] = {"rcx", 2, 88},
            [X86_64_RBX] = {"rbx", 3, 40},
            [X86_64_RSI] = {"rsi", 4, 104},
            [X86_64_RDI] = {"rdi", 5, 112},
            [X86_64_R8] = {"r8", 8, 72},
            [X86_64_R9] = {"r9", 9, 64},
            [X86_64_R10] = {"r10", 10, 56},
            [X86_64_R11] = {"r11", 11, 48},
            [X86_64_R12] = {"r12", 12, 24},
            [X86_64_R13] = {"r13", 13, 16},
            [X86_64_R14] = {"r14", 14, 8},
            [X86_64_R15] = {"r15", 15, 0},
        },
    .thread_pointer = {.name = "fs_base", .kernel_offset = 168},
    .thread_pointer_set = NT_PRSTATUS,
    .kernel_registers_size = 216,
    .caller_registers = X86_64_CALLER_REGISTERS,
    .result_register = X86_64_RAX,
    .argument_registers = {X86_64_RDI, X86_64_RSI, X86_64_RDX, X86_64_RCX, X86_64_R8, X86_64_R9},

    .link_register = -1,
    .call_push_size = 8,
    .call_sizes = {5, 6, 2, 3, 4, 7, 8},
    .instruction_alignment = 1,
    .start_function_size = 48,
    .stub_length = 2,
    .no_operation_code = {"\x90", 1},
    .spin_hint_code = {"\xf3\x90", 2},

    .system_call_code = {"\x0f\x05", 2},
    .system_call_registers = {X86_64_RDI, X86_64_RSI, X86_64_RDX, X86_64_R10, X86_64_R8, X86_64_R9},
    .system_call = {.name = "orig_rax", .kernel_offset = 120},
    .futex_call = 202,
    .restart_call = 219,

    .signal_context_size = FAULT_ADDRESS + 8,
    .records_illegal_instruction = true,
    .breakpoint_code = SI_KERNEL,
    .breakpoint_advance = 1,

    .pthread_tid_offset = 0x2d0,
    .virtual_code_start = 0x7ff0000000000000,

    .decode = x86_64_decode,
    .inspect = x86_64_inspect,
    .emulate_call = x86_64_emulate_call,
    .relocate = relocate,
    .read_trap = read_trap,
    .is_canonical = is_canonical,
    .untag = untag,
};
