#include "unwinder/target/live/refault.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unwinder/support/process.h"
#include "unwinder/target/live/stopped_call.h"
#include "unwinder/target/live/trace_event.h"

enum { FOLLOW_MS = 2000, POLL_US = 100 };

enum refault refault_follow(int tid, int number)
{
    if (syscall(SYS_ptrace, PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
        return errno == ESRCH ? REFAULT_NOT_SEEN : REFAULT_REFUSED;
    int64_t deadline = process_now_ms() + FOLLOW_MS;
    int faults = 0, last_call = ARCH_NO_SYSTEM_CALL;
    for (siginfo_t event; trace_event_peek(tid, &event);) {
        int64_t late = process_now_ms() - deadline;
        if (!event.si_pid && late < FOLLOW_MS) {
            if (late >= 0)
                syscall(SYS_ptrace, PTRACE_INTERRUPT, tid, 0, 0);
            usleep(POLL_US);
            continue;
        }
        if (event.si_code != CLD_TRAPPED)
            break;
        struct stopped_call call;
        long signal = event.si_status < NSIG ? event.si_status : 0;
        bool is_call = event.si_status == TRACE_EVENT_CALL;
        // To let a thread go at a call's start would cut that call.
        bool is_starting = is_call && stopped_call_read(tid, &call) && call.is_starting;
        last_call = is_starting ? call.call.number : last_call;
        faults += signal == number;
        if (!is_starting && (faults == 2 || late >= 0 || (!signal && !is_call))) {
            stopped_call_undo_stop(tid, signal);
            syscall(SYS_ptrace, PTRACE_DETACH, tid, 0, signal);
            break;
        }
        syscall(SYS_ptrace, PTRACE_SYSCALL, tid, 0, signal);
    }
    return faults == 2 && last_call == SYS_rt_sigreturn ? REFAULT_RETURNS : REFAULT_NOT_SEEN;
}
