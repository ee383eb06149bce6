#include "jit-reader/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

size_t tracee_read_registers(pid_t tid, void *ret, size_t room)
{
    struct iovec io = {ret, room};
    return ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &io) == 0 ? io.iov_len : 0;
}

bool tracee_write_registers(pid_t tid, const void *set, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){(void *)set, size}) == 0;
}

bool tracee_write(pid_t tid, const void *payload, size_t size)
{
    uint64_t address, set[WIRE_PAGE_SIZE / sizeof(uint64_t)];
    // The file below would also open for a process that the debugger has let go.
    if (size < sizeof(address) || !tracee_read_registers(tid, set, sizeof(set)))
        return false;
    memcpy(&address, payload, sizeof(address));
    size -= sizeof(address);
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/mem", tid);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_written =
        pwrite(fd, (const char *)payload + sizeof(address), size, (off_t)address) == (ssize_t)size;
    close(fd);
    return is_written;
}

bool tracee_is_stepped(pid_t tid)
{
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 && info.si_code == TRAP_TRACE;
}

/** A stop inside a system call must stay as it is, and a thread that blocks SIGTRAP has had none.
 */
static bool may_be_stepped(pid_t tid, const siginfo_t *stop)
{
#ifdef __x86_64__
    enum { GET_SIGNAL_MASK = 0x420a }; // glibc 2.17 has no name for it
    uint64_t blocked;
    return ((stop->si_signo == SIGTRAP && stop->si_code == TRAP_BRKPT) ||
            ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user, regs.orig_rax), NULL) == -1) &&
           syscall(SYS_ptrace, GET_SIGNAL_MASK, tid, sizeof(blocked), &blocked) == 0 &&
           !(blocked >> (SIGTRAP - 1) & 1);
#else
    (void)tid, (void)stop;
    return false;
#endif
}

/** The signal that it next stops with, or 0. Its death is left for the debugger to find. */
static int await_stop(pid_t tid)
{
    enum { LONGEST_WAIT_S = 5 };
    siginfo_t info = {0};
    for (time_t end = time(NULL) + LONGEST_WAIT_S; !info.si_pid && time(NULL) < end; sched_yield())
        if (waitid(P_PID, tid, &info, WSTOPPED | WNOHANG | __WALL) != 0)
            return 0;
    return info.si_status;
}

void tracee_end_step(pid_t pid, pid_t tid)
{
    // Only resuming ends it. A pending SIGTRAP is taken before other signals, and stops it at once.
    siginfo_t stop;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) != 0 || !may_be_stepped(tid, &stop) ||
        syscall(SYS_tgkill, pid, tid, SIGTRAP) != 0)
        return;
    while (ptrace(PTRACE_CONT, tid, NULL, NULL) == 0 && await_stop(tid) != SIGTRAP)
        continue; // a stop of the whole group comes first
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
}

void tracee_clear_watches(pid_t tid)
{
#ifdef __x86_64__
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[7]), NULL);
#else
    (void)tid;
#endif
}
