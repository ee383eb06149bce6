#include "debugger/control/watch/watch_trial.h"

#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/** In the kernel's `struct user` for x86-64. */
enum { FIRST_ADDRESS_OFFSET = 848, CONTROL_OFFSET = FIRST_ADDRESS_OFFSET + 7 * 8 };

/** Enables the first register, for any access to one byte. */
enum { WATCH_ONE_BYTE = 0x30001 };

static bool try_once(void)
{
    static volatile char watched;
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0)
            watched = 1;
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        return true;
    bool works = ptrace(PTRACE_POKEUSER, child, (long)FIRST_ADDRESS_OFFSET, &watched) == 0 &&
                 ptrace(PTRACE_POKEUSER, child, (long)CONTROL_OFFSET, (long)WATCH_ONE_BYTE) == 0 &&
                 ptrace(PTRACE_CONT, child, NULL, NULL) == 0 &&
                 waitpid(child, &status, 0) == child && WIFSTOPPED(status);
    if (WIFSTOPPED(status) && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    return works;
}

bool watch_trial_works(void)
{
    static bool is_known, works;
    if (!is_known)
        works = try_once();
    is_known = true;
    return works;
}
