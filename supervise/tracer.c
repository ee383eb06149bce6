#include "supervise/tracer.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/progress.h"
#include "supervise/crash_handlers.h"
#include "supervise/crash_report.h"
#include "supervise/guard_tally.h"
#include "supervise/ignored_signals.h"
#include "supervise/killed.h"
#include "supervise/leak_check.h"
#include "supervise/triggers.h"
#include "unwinder/support/process.h"
#include "unwinder/target/files.h"
#include "unwinder/target/live/hold.h"
#include "unwinder/target/live/live.h"
#include "unwinder/target/live/stopped_call.h"
#include "unwinder/target/live/trace_event.h"
#include "unwinder/target/proc/procfs.h"

enum { RECENT_THREADS = 4, MANY_THREADS = 500 };
enum { LATEST_ONLY_MS = 25, QUIET_NS = 2000000, MAX_POLLS = 200 };

struct tracer {
    pid_t command;
    const struct options *options;
    bool is_done;
    long threads; // about how many are traced
    struct arena arena;
    struct address_map leak_checks; // an enum leak_check for each thread
    struct ignored_signals ignored;
    struct crash_handlers handlers;
    pid_t recent[RECENT_THREADS]; // the threads that had the last events, the latest first
    struct triggers triggers;
    struct killed killed;
};

bool tracer_seize(pid_t command)
{
    long events = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                  PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    return syscall(SYS_ptrace, PTRACE_SEIZE, command, 0, events) == 0;
}

enum fault { FAULT_NONE, FAULT_FATAL, FAULT_HANDLED };

/** The kernel has already reset the action of a trap that is blocked or ignored. */
static enum fault fault_of(int tid, const siginfo_t *info)
{
    int number = info->si_signo;
    if (number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE &&
        number != SIGABRT && number != SIGTRAP && number != SIGSYS)
        return FAULT_NONE;
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(tid, "status", &status);
    bool is_own = info->si_code > 0 || (number == SIGABRT && info->si_code == SI_TKILL);
    // Debuggers and sandboxes in the program itself handle those two as a matter of course.
    if (procfs_has_signal(&status, "SigCgt", number))
        return is_own && number != SIGTRAP && number != SIGSYS ? FAULT_HANDLED : FAULT_NONE;
    // Pid 1 survives a signal that is sent to it, but abort() goes on to end it by a trap.
    bool is_init = strtol(procfs_status_field(&status, "Tgid"), NULL, 10) == 1;
    return !procfs_has_signal(&status, "SigIgn", number) && (!is_init || is_own) ? FAULT_FATAL
                                                                                 : FAULT_NONE;
}

static bool stops_the_group(int number)
{
    return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static void make_way_for_leak_check(struct tracer *tracer, int tid)
{
    struct hold hold = {.pid = (int)procfs_status_number(tid, "Tgid"), .tracer = HOLD_TRACED_BY_US};
    hold_start(&hold);
    hold_release(&hold);
    hold_deinit(&hold);
    tracer->is_done |= hold.pid == tracer->command;
}

enum leak_check { LEAK_CHECK_UNKNOWN, LEAK_CHECK_NONE, LEAK_CHECK_PLANNED };

static enum leak_check *leak_check_of(struct tracer *tracer, pid_t tid)
{
    return address_map_at(&tracer->arena, &tracer->leak_checks, tid, sizeof(enum leak_check));
}

/**
 * Until some program has the sanitizer, only an exec can bring it. After that each new thread is
 * looked at itself, as its creator's event may come after any number of its own.
 */
static bool is_leak_checked(struct tracer *tracer, pid_t tid, bool is_exec)
{
    bool is_new = tracer->leak_checks.count && !*leak_check_of(tracer, tid);
    bool is_planned = (is_exec || is_new) && leak_check_is_planned(tid);
    if (is_planned || is_new || (is_exec && tracer->leak_checks.count))
        *leak_check_of(tracer, tid) = is_planned ? LEAK_CHECK_PLANNED : LEAK_CHECK_NONE;
    return tracer->leak_checks.count && *leak_check_of(tracer, tid) == LEAK_CHECK_PLANNED;
}

static void note_recent(struct tracer *tracer, pid_t tid)
{
    size_t at = 0;
    while (at < RECENT_THREADS - 1 && tracer->recent[at] != tid)
        at++;
    memmove(&tracer->recent[1], &tracer->recent[0], at * sizeof(pid_t));
    tracer->recent[0] = tid;
}

static void note_creation(struct tracer *tracer, pid_t creator, bool is_process)
{
    unsigned long created;
    if (syscall(SYS_ptrace, PTRACE_GETEVENTMSG, creator, 0, &created) != 0)
        return;
    tracer->threads++;
    if (is_process) {
        ignored_signals_expect(&tracer->ignored, creator);
        ignored_signals_expect(&tracer->ignored, (pid_t)created);
    }
    note_recent(tracer, (pid_t)created);
}

static void resume(struct tracer *tracer, int tid, int status, bool was_held)
{
    int number = status & 0xff, event = status >> 8;
    bool is_signal = !event && number != TRACE_EVENT_CALL;
    siginfo_t info;
    bool has_info = is_signal && syscall(SYS_ptrace, PTRACE_GETSIGINFO, tid, 0, &info) == 0;
    bool is_dropped = has_info && triggers_note_signal(&tracer->triggers, tid, &info) &&
                      !procfs_lists_signal(tid, "SigCgt", number);
    // PTRACE_INTERRUPT cuts a call as a signal does. If calls are watched, it stops at the call's
    // end.
    bool is_cut = (event == TRACE_EVENT_STOP ? number == SIGTRAP : was_held) &&
                  stopped_call_undo_stop(tid, false);
    bool resumes_call = ignored_signals_note_stop(
        &tracer->ignored, tid, is_signal || is_cut ? number : 0, is_dropped || is_cut);
    enum fault fault = has_info ? fault_of(tid, &info) : FAULT_NONE;
    if (fault == FAULT_HANDLED)
        crash_handlers_note_fault(&tracer->handlers, tid, &info);
    else if (number == TRACE_EVENT_CALL)
        crash_handlers_note_call(&tracer->handlers, tid);
    if (fault == FAULT_FATAL) {
        crash_handlers_forget(&tracer->handlers, tid);
        tracer->is_done |= procfs_status_number(tid, "Tgid") == tracer->command;
        crash_report(tracer->options, tid, &info);
        return;
    }
    bool checks_leaks = is_leak_checked(tracer, tid, event == PTRACE_EVENT_EXEC);
    if (number == TRACE_EVENT_CALL && checks_leaks && leak_check_is_starting(tid)) {
        make_way_for_leak_check(tracer, tid);
        return;
    }
    if (event == PTRACE_EVENT_EXEC)
        crash_handlers_forget(&tracer->handlers, tid);
    else if (event && event != TRACE_EVENT_STOP)
        note_creation(tracer, tid, event != PTRACE_EVENT_CLONE);
    bool watches_calls =
        resumes_call || crash_handlers_follow(&tracer->handlers, tid) || checks_leaks;
    ignored_signals_stop_woken(&tracer->ignored, tid);
    if (event == TRACE_EVENT_STOP && stops_the_group(number))
        syscall(SYS_ptrace, PTRACE_LISTEN, tid, 0, 0);
    else
        syscall(SYS_ptrace, watches_calls ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0,
                is_signal && !is_dropped ? (long)number : 0L);
}

/** Handle an event of thread `tid` or, if that is 0, of any. Returns whether there was one. */
static bool serve(struct tracer *tracer, pid_t tid)
{
    siginfo_t event = {0};
    if (tracer->is_done || !trace_event_peek(tid, &event))
        tracer->is_done |= !tid;
    if (!event.si_pid)
        return false;
    if (event.si_code == CLD_TRAPPED || event.si_code == CLD_STOPPED) {
        note_recent(tracer, event.si_pid);
        resume(tracer, event.si_pid, event.si_status, false);
    } else {
        if (event.si_code == CLD_KILLED && event.si_status == SIGKILL)
            killed_tell(&tracer->killed, tracer->options, event.si_pid,
                        event.si_pid == tracer->command);
        if (event.si_pid == tracer->command && tracer->options->watch.guard &&
            !crash_report_has_seen_any())
            guard_tally_tell();
        waitpid(event.si_pid, NULL, __WALL);
        triggers_note_exit(&tracer->triggers, event.si_pid);
        ignored_signals_forget(&tracer->ignored, event.si_pid);
        crash_handlers_forget(&tracer->handlers, event.si_pid);
        if (tracer->leak_checks.count)
            *leak_check_of(tracer, event.si_pid) = LEAK_CHECK_UNKNOWN;
        tracer->threads--;
        tracer->is_done |= event.si_pid == tracer->command;
    }
    return true;
}

/** A signal that a thread is about to take stays pending until the report is over. */
static void resume_if_only_held(int tid, void *tracer)
{
    siginfo_t event;
    if (trace_event_peek(tid, &event) && event.si_code == CLD_TRAPPED &&
        (event.si_status >> 8 == TRACE_EVENT_STOP || event.si_status == TRACE_EVENT_CALL))
        resume(tracer, tid, event.si_status, true);
}

/** Wait for an event, and handle it. Fails when there are to be no more. */
static bool serve_next(struct tracer *tracer)
{
    while (!tracer->is_done) {
        triggers_check(&tracer->triggers);
        crash_handlers_check(&tracer->handlers);
        int64_t next_check = ignored_signals_check(&tracer->ignored);
        if (serve(tracer, 0))
            return true;
        if (!tracer->is_done)
            triggers_wait(&tracer->triggers, next_check);
    }
    return false;
}

static bool has_spare_processor(void)
{
    // "0.20 0.18 0.12 RUNNING/ALL PID"
    AUTO_BUFFER struct buffer load = {0};
    const char *count =
        buffer_read_file(&load, "/proc/loadavg", 128) ? strrchr(buffer_text(&load), '/') : NULL;
    while (count && count > load.data && count[-1] != ' ')
        count--;
    return count && MAX(strtol(count, NULL, 10), 2) <= process_count_processors();
}

/** Waking an idle processor takes longer than an event does, so it may pay to poll first. */
static bool await_hint(const sigset_t *child, int polls, siginfo_t *ret)
{
    for (; polls--; sched_yield())
        if (sigtimedwait(child, ret, &(struct timespec){0}) > 0)
            return true;
    return sigtimedwait(child, ret, &(struct timespec){.tv_nsec = QUIET_NS}) > 0;
}

/**
 * To wait for any thread, the kernel looks at each one, which is slow among thousands. So for a
 * moment after an event, only the latest threads are asked, and the one that SIGCHLD names. That
 * can miss some, as two signals merge, and so it lasts only a moment.
 */
static void serve_latest(struct tracer *tracer, const sigset_t *child)
{
    siginfo_t hint;
    int polls = has_spare_processor() ? MAX_POLLS : 0;
    for (int64_t end = process_now_ms() + LATEST_ONLY_MS;
         !tracer->is_done && process_now_ms() < end && await_hint(child, polls, &hint);) {
        serve(tracer, hint.si_pid);
        // An event changes the list, so start again after each.
        for (size_t i = 0; i < RECENT_THREADS && process_now_ms() < end;)
            i = tracer->recent[i] && serve(tracer, tracer->recent[i]) ? 0 : i + 1;
    }
}

static void serve_all(struct tracer *tracer)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    // Threads that end together are found quickly, as each leaves the kernel's list.
    for (long before = 0; serve_next(tracer); before = tracer->threads)
        if (tracer->threads > MANY_THREADS && tracer->threads >= before)
            serve_latest(tracer, &child);
}

void tracer_serve(pid_t command, const struct options *options)
{
    // Whoever reads the command's output must see its end when the command closes it.
    process_keep_only(STDERR_FILENO);
    prctl(PR_SET_NAME, LIVE_TRACER_NAME);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    // A batch system signals all of a job's processes, and the job may outlive that.
    const int spared[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(spared); i++)
        signal(spared[i], SIG_IGN);
    files_raise_limit();
    progress_disable();
    struct tracer tracer = {.command = command, .options = options, .handlers.options = options};
    ignored_signals_expect(&tracer.ignored, command);
    tracer.triggers.report = (struct tree_report){command, options, resume_if_only_held, &tracer};
    // The command cannot get past its exec before we serve that.
    if (options->watch.guard)
        guard_tally_start();
    killed_start(&tracer.killed);
    triggers_start(&tracer.triggers);
    serve_all(&tracer);
    killed_deinit(&tracer.killed);
    triggers_deinit(&tracer.triggers);
    arena_deinit(&tracer.ignored.arena);
    arena_deinit(&tracer.handlers.arena);
    arena_deinit(&tracer.arena);
}
