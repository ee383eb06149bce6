#include "unwinder/target/live/stopped_call.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/address_map.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/system_call_numbers.h"

/** AArch64's register set for the number of a call, and the register that says if it has ended. */
enum { CALL_NUMBER_SET = 0x404, HAS_ENDED_OFFSET = 7 * 8 };

/** Calls that return a count once they have moved any data, so EINTR means that they moved none. */
static bool moves_data(int number)
{
    static const int numbers[] = {SYS_read,     SYS_readv,        SYS_recvfrom,       SYS_recvmsg,
                                  SYS_write,    SYS_writev,       SYS_sendto,         SYS_sendmsg,
                                  SYS_recvmmsg, SYS_io_getevents, CALL_IO_URING_ENTER};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] == number)
            return true;
    return false;
}

static bool transfer(int request, int tid, uintptr_t type, void *data, size_t size)
{
    struct iovec io = {data, size};
    return ptrace(request, tid, type, &io) == 0 && io.iov_len == size;
}

static bool follows_call_instruction(int tid, const struct registers *registers)
{
    struct arch_code code = processors_host()->system_call_code;
    long word = ptrace(PTRACE_PEEKTEXT, tid, registers->value[REGISTER_PC] - code.size, 0);
    return memcmp(&word, code.bytes, code.size) == 0;
}

/**
 * The result has replaced the first argument, of which the kernel has a copy. /proc shows that
 * copy only for a thread that is in a call, so for a moment the thread is said to be in one.
 */
static void recall(int tid, struct stopped_call *stopped)
{
    const struct arch *arch = processors_host();
    struct registers *registers = &stopped->call.registers;
    int number = (int)registers->value[arch->system_call_number_register], before;
    struct system_call shown;
    if (!follows_call_instruction(tid, registers) ||
        !transfer(PTRACE_GETREGSET, tid, CALL_NUMBER_SET, &before, sizeof(before)))
        return;
    stopped->is_starting =
        before != ARCH_NO_SYSTEM_CALL &&
        !cursor_peek(cursor_over(stopped->set, sizeof(stopped->set)), HAS_ENDED_OFFSET, 8);
    transfer(PTRACE_SETREGSET, tid, CALL_NUMBER_SET, &number, sizeof(number));
    bool is_shown = system_call_read(tid, &shown) && shown.number == number;
    transfer(PTRACE_SETREGSET, tid, CALL_NUMBER_SET, &before, sizeof(before));
    if (is_shown) {
        stopped->call.number = number;
        registers_set(registers, arch->system_call_registers[0], system_call_argument(&shown, 0));
    }
}

bool stopped_call_read(int tid, struct stopped_call *ret)
{
    const struct arch *arch = processors_host();
    struct cursor set = cursor_over(ret->set, arch->kernel_registers_size);
    *ret = (struct stopped_call){0};
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, ret->set, arch->kernel_registers_size))
        return false;
    arch_unpack_registers(arch, set, &ret->call.registers);
    ret->call.number = arch_unpack_system_call(arch, set);
    ret->result = (int64_t)ret->call.registers.value[arch->result_register];
    // A kernel that keeps the call's number has -ENOSYS for its result as it begins.
    if (arch->system_call.name)
        ret->is_starting = ret->result == -ENOSYS;
    else
        recall(tid, ret);
    return true;
}

void stopped_call_set(struct stopped_call *stopped, int number, uint64_t value)
{
    memcpy(stopped->set + processors_host()->registers[number].kernel_offset, &value,
           sizeof(value));
}

void stopped_call_write(int tid, struct stopped_call *stopped)
{
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, stopped->set,
             processors_host()->kernel_registers_size);
}

void stopped_call_rewind(struct stopped_call *stopped, int number)
{
    const struct arch *arch = processors_host();
    stopped_call_set(stopped, arch->system_call_registers[0],
                     system_call_argument(&stopped->call, 0));
    stopped_call_set(
        stopped, arch->system_call.name ? arch->result_register : arch->system_call_number_register,
        number);
    stopped_call_set(stopped, REGISTER_PC,
                     stopped->call.registers.value[REGISTER_PC] - arch->system_call_code.size);
}

bool stopped_call_may_block(int tid, const struct system_call *call)
{
    AUTO_FREE char *name = memory_printf("fdinfo/%d", (int)system_call_argument(call, 0));
    AUTO_BUFFER struct buffer description = {0};
    return procfs_read(tid, name, &description) &&
           !(strtol(procfs_status_field(&description, "flags"), NULL, 8) & O_NONBLOCK);
}

bool stopped_call_undo_stop(int tid, bool has_signal)
{
    const struct arch *arch = processors_host();
    struct stopped_call stopped;
    const struct system_call *call = &stopped.call;
    // Only a kernel that restarts the call itself can let a handler interrupt it after all.
    if ((has_signal && !arch->system_call.name) || !stopped_call_read(tid, &stopped))
        return false;
    if (stopped.result == -EINTR &&
        (moves_data(call->number) || system_call_stop_effect(tid, call) == STOP_GIVES_EINTR)) {
        if (arch->system_call.name)
            stopped_call_set(&stopped, arch->result_register, -STOPPED_CALL_RESTART_UNLESS_HANDLED);
        else
            stopped_call_rewind(&stopped, call->number);
        stopped_call_write(tid, &stopped);
    }
    return call->number != ARCH_NO_SYSTEM_CALL && stopped.result > 0;
}

uint64_t stopped_call_hash(int tid)
{
    struct stopped_call stopped;
    if (processors_host()->system_call.name || !stopped_call_read(tid, &stopped) ||
        stopped.call.number == ARCH_NO_SYSTEM_CALL)
        return 0;
    return address_map_hash(stopped.set, sizeof(stopped.set)) + tid;
}
