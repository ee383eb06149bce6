#include "debugger/control/watch/watch_trial.h"

#include <glob.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "debugger/gdb/debuggee.h"
#include "unwinder/target/proc/procfs.h"

/** In the kernel's `struct user` for x86-64. */
enum { FIRST_ADDRESS_OFFSET = 848, CONTROL_OFFSET = FIRST_ADDRESS_OFFSET + 7 * 8 };

/** Enables the first register, for any access to one byte. */
enum { WATCH_ONE_BYTE = 0x30001 };

/** Some virtual machines and sandboxes never trigger one. Without ptrace, they are taken to. */
static bool are_triggered(void)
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

static bool has_gpu(void)
{
    AUTO_FREE char *pattern = memory_printf("%s/dev/{nvidia[0-9]*,dxg}", procfs_system_root());
    glob_t found;
    bool has_any = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return has_any;
}

const char *watch_trial_obstacle(const struct control *control)
{
    static const char *const none = "the debugger has no hardware watchpoints here";
    static const char *obstacle;
    static bool is_known;
    if (control->lacks_watchpoints)
        return none;
    // It reads the watched memory while the threads run, loses hold of them, and leaves its traps
    // in.
    if (!is_known)
        obstacle = debuggee_is_under_cuda_gdb() && has_gpu()
                       ? "with a watchpoint, cuda-gdb would kill the program as CUDA loads a "
                         "kernel, which gdb does not"
                   : are_triggered() ? NULL
                                     : none;
    is_known = true;
    return obstacle;
}
