#include "debugger/control/orphan.h"

#include <signal.h>
#include <sys/prctl.h>

#include "debugger/gdb/channel.h"
#include "unwinder/target/proc/procfs.h"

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
