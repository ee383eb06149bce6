#include "debugger/control/orphan.h"

#include <signal.h>
#include <sys/prctl.h>

#include "debugger/gdb/channel.h"
#include "unwinder/target/proc/procfs.h"

void orphan_clear_traps(const struct control *control, struct request *request)
{
    if (!control->inferior.program || control->is_non_stop || control->keeps_inserted)
        return;
    int pid = control->inferior.target->pid;
    struct numbers threads = {0};
    procfs_each (task, "/proc/%d/task", pid)
        *vector_push(&request->arena, &threads) = task.number;
    channel_send(WIRE_END_STEPS, pid, threads.items, threads.count * sizeof(pid_t));
    if (control->has_watchpoints)
        channel_send(WIRE_CLEAR_WATCHES, 0, threads.items, threads.count * sizeof(pid_t));
}

static int watched;

static void resume_if_stopping(void)
{
    bool is_stopping = false;
    procfs_each (task, "/proc/%d/task", watched)
        is_stopping |=
            procfs_lists_signal(task.number, "SigPnd", SIGSTOP) || procfs_state(task.number) == 'T';
    if (is_stopping)
        kill(watched, SIGCONT);
}

void orphan_watch(int pid)
{
    watched = pid;
    channel_on_close(pid ? resume_if_stopping : NULL);
    prctl(PR_SET_PDEATHSIG, pid ? 0 : SIGKILL);
}
