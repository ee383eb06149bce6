#include "debugger/control/orphan.h"

#include <signal.h>
#include <sys/prctl.h>

#include "debugger/channel.h"
#include "unwinder/target/procfs.h"

static int watched;

static void resume_if_stopping(void)
{
    struct arena arena = {0};
    struct numbers threads = {0};
    bool is_stopping = false;
    procfs_list_numbers(&arena, arena_printf(&arena, "/proc/%d/task", watched), &threads);
    vector_each (tid, &threads) {
        AUTO_BUFFER struct buffer status = {0};
        procfs_read(*tid, "status", &status);
        is_stopping |= procfs_has_signal(&status, "SigPnd", SIGSTOP) || procfs_state(*tid) == 'T';
    }
    if (is_stopping)
        kill(watched, SIGCONT);
    arena_deinit(&arena);
}

void orphan_watch(int pid)
{
    watched = pid;
    channel_on_close(pid ? resume_if_stopping : NULL);
    prctl(PR_SET_PDEATHSIG, pid ? 0 : SIGKILL);
}
