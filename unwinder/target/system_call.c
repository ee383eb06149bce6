#include "unwinder/target/system_call.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/text.h"
#include "unwinder/target/procfs.h"

// Old headers lack these. They are the same on every processor.
enum { CALL_IO_URING_ENTER = 426, CALL_CLONE3 = 435, CALL_EPOLL_PWAIT2 = 441 };

/** The kernel's ERESTARTNOHAND: run the call again, unless a signal handler runs first. */
enum { RESTART_UNLESS_HANDLED = 514 };

static int argument_register(int index)
{
    return processors_host()->system_call_registers[index];
}

bool system_call_read(int tid, struct system_call *ret)
{
    // "running"; or the call's number, its six arguments unless that is -1, sp and pc.
    AUTO_BUFFER struct buffer line = {0};
    *ret = (struct system_call){.number = ARCH_NO_SYSTEM_CALL};
    if (!procfs_read(tid, "syscall", &line) || !strstr(buffer_text(&line), " 0x"))
        return false;
    char *rest;
    ret->number = (int)strtol(line.data, &rest, 10);
    for (int i = 0; ret->number >= 0 && i < ARCH_ARGUMENT_REGISTERS; i++)
        registers_set(&ret->registers, argument_register(i), strtoull(rest, &rest, 16));
    registers_set(&ret->registers, REGISTER_SP, strtoull(rest, &rest, 16));
    registers_set(&ret->registers, REGISTER_PC, strtoull(rest, &rest, 16));
    return true;
}

uint64_t system_call_argument(const struct system_call *call, int index)
{
    return call->registers.value[argument_register(index)];
}

/** Whether the call's first argument is a descriptor that /proc names by one of the patterns. */
static bool is_on(int tid, const struct system_call *call, const char *patterns)
{
    struct arena arena = {0};
    const char *name =
        procfs_link(&arena, tid, arena_printf(&arena, "fd/%d", (int)system_call_argument(call, 0)));
    bool matches = name && text_matches_any(name, patterns);
    arena_deinit(&arena);
    return matches;
}

enum stop_effect system_call_stop_effect(int tid, const struct system_call *call)
{
    switch (call->number) {
    case ARCH_NO_SYSTEM_CALL:
    case SYS_futex:
    case SYS_restart_syscall:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_vfork:
    case SYS_clone:
    case CALL_CLONE3:
        return STOP_IS_HARMLESS;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case CALL_EPOLL_PWAIT2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_accept:
    case SYS_accept4:
        return STOP_GIVES_EINTR;
    case SYS_recvfrom:
        return system_call_argument(call, 3) & MSG_WAITALL ? STOP_MAY_CUT : STOP_GIVES_EINTR;
    case SYS_recvmsg:
        return system_call_argument(call, 2) & MSG_WAITALL ? STOP_MAY_CUT : STOP_GIVES_EINTR;
    case SYS_read:
    case SYS_readv:
        return is_on(tid, call, "pipe:*")     ? STOP_IS_HARMLESS
               : is_on(tid, call, "socket:*") ? STOP_GIVES_EINTR
                                              : STOP_MAY_CUT;
    default:
        return STOP_MAY_CUT;
    }
}

/** These return a count once they have moved any data, so EINTR means that they moved none. */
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

static bool is_short_write(int tid, const struct system_call *call, int64_t result)
{
    bool may_block = call->number == SYS_write || (call->number == SYS_sendto &&
                                                   !(system_call_argument(call, 3) & MSG_DONTWAIT));
    if (!may_block || result <= 0 || (uint64_t)result >= system_call_argument(call, 2))
        return false;
    AUTO_FREE char *name = memory_printf("fdinfo/%d", (int)system_call_argument(call, 0));
    AUTO_BUFFER struct buffer description = {0};
    return procfs_read(tid, name, &description) &&
           !(strtol(procfs_status_field(&description, "flags"), NULL, 8) & O_NONBLOCK);
}

/** The call that a stopped thread is in or has just left, and what it returned. */
static bool read_stopped(int tid, struct system_call *call, int64_t *result)
{
    uint8_t set[ARCH_MAX_RECORD_SIZE];
    struct iovec io = {set, sizeof(set)};
    *call = (struct system_call){0};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &io) != 0 ||
        io.iov_len != processors_host()->kernel_registers_size)
        return false;
    arch_unpack_registers(processors_host(), cursor_over(set, sizeof(set)), &call->registers,
                          &(uint64_t){0}, &call->number);
    *result = (int64_t)call->registers.value[processors_host()->result_register];
    return true;
}

static void set_register(int tid, int number, uint64_t value)
{
    ptrace(PTRACE_POKEUSER, tid, processors_host()->registers[number].kernel_offset, value);
}

static void set_result(int tid, uint64_t value)
{
    set_register(tid, processors_host()->result_register, value);
}

bool system_call_undo_stop(int tid)
{
    struct system_call call;
    int64_t result;
    if (!read_stopped(tid, &call, &result))
        return true;
    if (result == -EINTR &&
        (moves_data(call.number) || system_call_stop_effect(tid, &call) == STOP_GIVES_EINTR))
        set_result(tid, -RESTART_UNLESS_HANDLED);
    return !is_short_write(tid, &call, result);
}

static bool waits_for_ever(const struct system_call *call)
{
    if (call->number == SYS_epoll_wait || call->number == SYS_epoll_pwait)
        return (int)system_call_argument(call, 3) < 0;
    return call->number == SYS_semop ||
           (call->number == SYS_semtimedop && !system_call_argument(call, 3)) ||
           (call->number == SYS_rt_sigtimedwait && !system_call_argument(call, 2));
}

bool system_call_undo_signal(int tid, struct resumed_write *ret)
{
    struct system_call call;
    int64_t result;
    if (!read_stopped(tid, &call, &result))
        return false;
    bool resumes_write = is_short_write(tid, &call, result);
    if (resumes_write) {
        *ret = (struct resumed_write){system_call_argument(&call, 1),
                                      system_call_argument(&call, 2), result};
        set_register(tid, argument_register(1), ret->data + ret->done);
        set_register(tid, argument_register(2), ret->size - ret->done);
    }
    if (resumes_write || (result == -EINTR && waits_for_ever(&call)))
        set_result(tid, -RESTART_UNLESS_HANDLED);
    return resumes_write;
}

bool system_call_finish_write(int tid, const struct resumed_write *write)
{
    struct system_call call;
    int64_t result = 0;
    // The kernel puts -ENOSYS in the result register as a call begins.
    if (read_stopped(tid, &call, &result) && result == -ENOSYS)
        return false;
    set_register(tid, argument_register(1), write->data);
    set_register(tid, argument_register(2), write->size);
    set_result(tid, write->done + (result > 0 ? result : 0));
    return true;
}
