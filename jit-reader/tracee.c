#include "jit-reader/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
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

void tracee_clear_watches(pid_t tid)
{
#ifdef __x86_64__
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[7]), NULL);
#else
    (void)tid;
#endif
}
