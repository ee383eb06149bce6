#include "unwinder/target/live/trace_event.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

bool trace_event_peek(int tid, siginfo_t *ret)
{
    enum { STOP_STATUS = 0x7f };
    *ret = (siginfo_t){0};
    if (waitid(tid ? P_PID : P_ALL, tid, ret, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return false;
    // gVisor reports a stop as a death by signal 127. The thread's own signal says which it is.
    siginfo_t stop = {.si_signo = SIGSTOP};
    if (ret->si_pid && ret->si_code == CLD_KILLED && ret->si_status == STOP_STATUS) {
        ptrace(PTRACE_GETSIGINFO, ret->si_pid, NULL, &stop);
        bool is_event = stop.si_code == TRACE_EVENT_CALL ||
                        (stop.si_code >> 8 > 0 && (stop.si_code & 0xff) == stop.si_signo);
        ret->si_code = CLD_TRAPPED;
        ret->si_status = is_event ? stop.si_code : stop.si_signo;
    }
    return true;
}
