#include "unwinder/target/proc/sandbox.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CALLS = 1024 };

/** A filter may kill the caller, so a child makes the call. */
static bool is_refused(int call)
{
    // With no exit signal, the child stays to be waited for even if SIGCHLD is ignored.
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (!child) {
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        // These arguments name no process and no event, so the kernel itself gives another error.
        long result = syscall(call, call == SYS_ptrace ? PTRACE_SEIZE : 0, 0, 0, 0, 0, 0);
        _exit(result < 0 && errno != ESRCH && errno != EFAULT);
    }
    int status = 0;
    while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR)
        ;
    return status;
}

bool sandbox_forbids(int call)
{
    static enum { UNTRIED, ALLOWED, REFUSED } answers[MAX_CALLS];
    if (!answers[call])
        answers[call] =
            prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0 && is_refused(call) ? REFUSED : ALLOWED;
    return answers[call] == REFUSED;
}

bool sandbox_hides_calls(void)
{
    return access("/proc/self/syscall", F_OK) != 0;
}
