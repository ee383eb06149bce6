#include "unwinder/target/live/system_call.h"

#include <string.h>
#include <sys/socket.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/system_call_numbers.h"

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
    AUTO_ARENA struct arena arena = {0};
    const char *name =
        procfs_link(&arena, tid, arena_printf(&arena, "fd/%d", (int)system_call_argument(call, 0)));
    return name && text_matches_any(name, patterns);
}

enum stop_effect system_call_stop_effect(int tid, const struct system_call *call)
{
    switch (call->number) {
    case ARCH_NO_SYSTEM_CALL:
    case SYS_futex:
    case SYS_restart_syscall:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case CALL_CLONE3:
#ifdef SYS_poll // newer processors have only the calls that replace these
    case SYS_pause:
    case SYS_poll:
    case SYS_select:
    case SYS_vfork:
#endif
        return STOP_IS_HARMLESS;
    case CALL_EPOLL_WAIT:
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
