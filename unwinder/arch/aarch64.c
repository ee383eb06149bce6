#include "unwinder/arch/aarch64.h"

#include <signal.h>

#include "unwinder/arch/aarch64_decode.h"
#include "unwinder/arch/aarch64_emulate.h"
#include "unwinder/arch/aarch64_registers.h"

// Offsets in a signal's frame, which has a siginfo_t and then a ucontext_t. The records of the
// floating-point registers and of the last fault come first among its others.
enum { FAULT_ADDRESS = 128 + 176, SIGNAL_REGISTERS = FAULT_ADDRESS + 8, RECORDS = 128 + 464 };
enum { FAULT_RECORD = RECORDS + 528, FAULT_RECORD_MAGIC = 0x45535201 };

// Old headers lack these.
enum { RELOCATION_ABS64 = 257, RELOCATION_ABS32, RELOCATION_PREL64 = 260, RELOCATION_PREL32 };
enum { MACHINE = 183, THREAD_POINTER_SET = 0x401 };

static size_t relocate(uint32_t type, uint64_t place, uint64_t *value)
{
    if (type == RELOCATION_PREL64 || type == RELOCATION_PREL32)
        *value -= place;
    return type == RELOCATION_ABS64 || type == RELOCATION_PREL64   ? 8
           : type == RELOCATION_ABS32 || type == RELOCATION_PREL32 ? 4
                                                                   : 0;
}

static int read_trap(struct cursor context, bool *has_address, uint64_t *address)
{
    // The classes of the exception syndrome register.
    enum { INSTRUCTION_ABORT = 0x20, PC_ALIGNMENT = 0x22, DATA_ABORT = 0x24 };
    uint64_t class = cursor_peek(context, FAULT_RECORD, 4) == FAULT_RECORD_MAGIC
                         ? cursor_peek(context, FAULT_RECORD + 8, 4) >> 26
                         : 0;
    *has_address = class == INSTRUCTION_ABORT || class == PC_ALIGNMENT || class == DATA_ABORT;
    *address = cursor_peek(context, FAULT_ADDRESS, 8);
    // An illegal instruction leaves no record, as if there had been no trap.
    return *has_address ? SIGSEGV : SIGILL;
}

static bool is_canonical(uint64_t address)
{
    (void)address;
    return true;
}

/** The top byte of a process's address is free for a tag. */
static uint64_t untag(uint64_t address)
{
    return address >> 55 & 1 ? address : address << 8 >> 8;
}

#define X(n) [AARCH64_X(n)] = {"x" #n, n, sizeof(uint64_t) * (n)}
#define FIRST_SIX                                                                                  \
    {                                                                                              \
        AARCH64_X(0), AARCH64_X(1), AARCH64_X(2), AARCH64_X(3), AARCH64_X(4), AARCH64_X(5)         \
    }

const struct arch aarch64_arch = {
    .name = "aarch64",
    .title = "AArch64",
    .elf_machine = MACHINE,
    .unwind_section_type = SHT_PROGBITS,
    .address_bits = 48,

    .register_count = AARCH64_REGISTER_COUNT,
    // clang-format off
    .registers = {
        [REGISTER_PC] = {"pc", 32, 256}, [REGISTER_SP] = {"sp", 31, 248},
        [REGISTER_FP] = {"x29", 29, 232}, [AARCH64_LINK] = {"x30", 30, 240},
        X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13), X(14),
        X(15), X(16), X(17), X(18), X(19), X(20), X(21), X(22), X(23), X(24), X(25), X(26), X(27), X(28),
    },
    // clang-format on
    .thread_pointer = {.name = "tpidr"},
    .thread_pointer_set = THREAD_POINTER_SET,
    .kernel_registers_size = 272,
    .caller_registers = AARCH64_CALLER_REGISTERS,
    .result_register = AARCH64_X(0),
    .argument_registers = FIRST_SIX,

    .link_register = AARCH64_LINK,
    .call_sizes = {4},
    .instruction_alignment = 4,
    .start_function_size = 60,
    .stub_length = 6,
    .signs_returns = true,
    .no_operation_code = {"\x1f\x20\x03\xd5", 4},
    .spin_hint_code = {"\x3f\x20\x03\xd5", 4},

    .system_call_code = {"\x01\x00\x00\xd4", 4},
    .system_call_registers = FIRST_SIX,
    .system_call_number_register = AARCH64_X(8),
    .futex_call = 98,
    .restart_call = 128,

    .signal_return_code = {"\x68\x11\x80\xd2\x01\x00\x00\xd4", 8}, // mov x8, #139; svc #0
    .signal_registers_offset = SIGNAL_REGISTERS,
    .signal_context_size = FAULT_RECORD + 16,
    .breakpoint_code = TRAP_BRKPT,

    .pthread_tid_offset = 0xd0,
    .pthread_is_below_thread_pointer = true,
    // A debugger drops an address's top byte, unless it is all ones as the kernel's are.
    .virtual_code_start = 0xffff000000000000,
    .least_claiming_gdb = 13,
    .overlay_needs_code = true,

    .decode = aarch64_decode,
    .inspect = aarch64_inspect,
    .emulate_call = aarch64_emulate_call,
    .relocate = relocate,
    .read_trap = read_trap,
    .is_canonical = is_canonical,
    .untag = untag,
};
