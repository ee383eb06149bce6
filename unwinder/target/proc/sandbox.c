#include "unwinder/target/proc/sandbox.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

bool sandbox_forbids_ptrace(void)
{
    // There is no process 0, so only a filter gives another error.
    return syscall(SYS_ptrace, PTRACE_SEIZE, 0, 0, 0) != 0 && errno != ESRCH;
}

bool sandbox_hides_calls(void)
{
    return access("/proc/self/syscall", F_OK) != 0;
}
