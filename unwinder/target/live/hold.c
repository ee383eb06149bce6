#include "unwinder/target/live/hold.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "unwinder/support/process.h"
#include "unwinder/target/live/stopped_call.h"
#include "unwinder/target/live/trace_event.h"
#include "unwinder/target/proc/procfs.h"

enum {
    STOP_TIMEOUT_MS = 2000,
    SLEEPER_TIMEOUT_MS = 50,
    DEATH_TIMEOUT_MS = 500,
    MAX_LISTINGS = 100
};
enum { WATCH_MS = 30, WATCH_INTERVAL_US = 100, COMPUTING_NS = 500000 };

static long trace(long request, long tid, long address, long data)
{
    return syscall(SYS_ptrace, request, tid, address, data);
}

/** A stop is described in `info`, and can be asked for again. A dead thread is reaped. */
static enum task_state peek_or_reap(const struct hold *hold, int tid, siginfo_t *info)
{
    if (!trace_event_peek(tid, info))
        return TASK_GONE;
    if (!info->si_pid)
        return TASK_STOPPING;
    if (info->si_code == CLD_TRAPPED || info->si_code == CLD_STOPPED)
        return TASK_STOPPED;
    // The thread's real parent learns of its exit only once we, its tracer, have waited for it.
    if (hold->tracer != HOLD_WE_ARE_RUN)
        waitpid(tid, NULL, WNOHANG | __WALL);
    return TASK_GONE;
}

static void poll_task(const struct hold *hold, struct task *task)
{
    siginfo_t info;
    task->state = peek_or_reap(hold, task->tid, &info);
    if (task->state != TASK_STOPPED)
        return;
    bool is_signal = info.si_status < NSIG;
    task->signal = is_signal ? info.si_status : 0;
    task->was_stopped = !is_signal && (info.si_status & 0x7f) != SIGTRAP;
    // A process that was stopped before we came has had its calls disturbed by that.
    if (is_signal || (info.si_status & 0xff) == SIGTRAP)
        task->write_was_cut = !stopped_call_undo_stop(task->tid, is_signal) && !is_signal;
}

static void wait_for_tasks(struct hold *hold, int64_t deadline)
{
    int64_t patience = process_now_ms() + SLEEPER_TIMEOUT_MS;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    vector_each (task, &hold->tasks) {
        while (task->state == TASK_STOPPING) {
            poll_task(hold, task);
            if (task->state != TASK_STOPPING || process_now_ms() >= deadline)
                break;
            // A thread in uninterruptible sleep will stop before it runs any code, so it is as good
            // as stopped.
            if (process_now_ms() >= patience && procfs_state(task->tid) == 'D')
                break;
            sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 10000000});
        }
    }
}

static bool has_exited(int tid)
{
    return strchr("ZX", procfs_state(tid));
}

static long count_sleeps(int tid)
{
    return procfs_status_number(tid, "voluntary_ctxt_switches");
}

static bool would_be_disturbed(const struct task *task)
{
    enum stop_effect effect = system_call_stop_effect(task->tid, &task->call);
    // Starting a call again starts its timeout again, which costs little if it has just begun.
    return effect == STOP_MAY_CUT || (effect == STOP_GIVES_EINTR && !task->has_woken);
}

/** Note the thread's state and processor time, from which watch() measures. */
static void start_watching(struct task *task)
{
    task->is_blocked = system_call_read(task->tid, &task->call);
    task->may_be_in_call = !task->is_blocked || would_be_disturbed(task);
    if (task->may_be_in_call) {
        task->sleeps = count_sleeps(task->tid);
        task->time_used = procfs_time_used(task->tid);
    }
}

/**
 * A thread that is running may be half way through a long write. Wait until it blocks, which shows
 * its call, or until it has used the processor for a while without blocking.
 */
static void watch(struct task *task, int64_t deadline)
{
    while (task->may_be_in_call) {
        long sleeps = count_sleeps(task->tid);
        uint64_t used = procfs_time_used(task->tid);
        if (sleeps != task->sleeps) {
            task->sleeps = sleeps;
            task->time_used = used;
        }
        task->is_blocked = system_call_read(task->tid, &task->call);
        if (task->is_blocked)
            return;
        task->may_be_in_call =
            used && used - task->time_used < COMPUTING_NS && process_now_ms() < deadline;
        if (task->may_be_in_call)
            usleep(WATCH_INTERVAL_US);
    }
    task->is_blocked = system_call_read(task->tid, &task->call);
}

/** Returns 0 or an errno value. */
static int stop_or_leave(struct hold *hold, struct task *task, int64_t deadline)
{
    if (hold->tracer == HOLD_WE_ARE_RUN) {
        poll_task(hold, task);
        if (task->state != TASK_STOPPING)
            return 0;
    }
    if (hold->tracer != HOLD_TRACED_BY_US) {
        watch(task, deadline);
        if (hold->tracer == HOLD_TRACED_BY_RUN || hold->tracer == HOLD_FORBIDDEN ||
            (task->is_blocked && would_be_disturbed(task) &&
             !strchr("Tt", procfs_state(task->tid)))) {
            if (!task->may_be_in_call)
                task->sleeps = count_sleeps(task->tid);
            task->state = has_exited(task->tid) ? TASK_GONE : TASK_LEFT_ALONE;
            return 0;
        }
    }
    task->state = TASK_GONE;
    if (hold->tracer == HOLD_UNTRACED && trace(PTRACE_SEIZE, task->tid, 0, 0) != 0) {
        int code = errno;
        hold->rival = (int)MAX(procfs_status_number(task->tid, "TracerPid"), 0);
        // We may still have it from an earlier hold, in which it did not stop.
        if (hold->rival != getpid())
            return code == ESRCH || has_exited(task->tid) ? 0 : code;
    }
    if (trace(PTRACE_INTERRUPT, task->tid, 0, 0) == 0 &&
        !(hold->tracer != HOLD_UNTRACED && has_exited(task->tid)))
        task->state = TASK_STOPPING;
    return 0;
}

static const struct hold *seizing_hold; // for reap_dead_tasks()

static void reap_dead_tasks(int number)
{
    (void)number;
    int code = errno;
    vector_each (task, &seizing_hold->tasks)
        peek_or_reap(seizing_hold, task->tid, &(siginfo_t){0});
    errno = code;
}

/** Returns 0 or an errno value. */
static int stop_or_leave_all(struct hold *hold, int64_t deadline)
{
    int refusal = 0;
    for (size_t i = 0; i < hold->tasks.count && !refusal; i++)
        if (hold->tasks.items[i].state == TASK_NEW)
            refusal = stop_or_leave(hold, &hold->tasks.items[i], deadline);
    return refusal;
}

/**
 * An exec kills the other threads, and waits for their tracer to reap them with a lock held that
 * PTRACE_SEIZE waits for. Only a signal's handler can run in that wait. Returns 0 or an errno
 * value.
 */
static int seize_while_reaping(struct hold *hold, int64_t deadline)
{
    struct sigaction old_action,
        action = {.sa_handler = reap_dead_tasks, .sa_flags = SA_NOCLDSTOP | SA_RESTART};
    sigset_t child, old_signals;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    seizing_hold = hold;
    sigaction(SIGCHLD, &action, &old_action);
    sigprocmask(SIG_UNBLOCK, &child, &old_signals);
    reap_dead_tasks(SIGCHLD); // those whose signal was taken by an earlier wait
    int refusal = stop_or_leave_all(hold, deadline);
    sigprocmask(SIG_SETMASK, &old_signals, NULL);
    sigaction(SIGCHLD, &old_action, NULL);
    seizing_hold = NULL;
    return refusal;
}

/** Returns 0 or an errno value. */
static int stop_new_tasks(struct hold *hold)
{
    int64_t deadline = process_now_ms() + WATCH_MS;
    // The watching is done first, so that no thread stands still for it.
    vector_each (task, &hold->tasks)
        if (task->state == TASK_NEW && hold->tracer != HOLD_TRACED_BY_US)
            start_watching(task);
    vector_each (task, &hold->tasks)
        if (task->state == TASK_NEW && task->may_be_in_call && !task->is_blocked)
            watch(task, deadline);
    if (hold->tracer == HOLD_UNTRACED)
        return seize_while_reaping(hold, deadline + WATCH_MS);
    return stop_or_leave_all(hold, deadline + WATCH_MS);
}

/** Returns 0 or an errno value. */
static int list_new_tasks(struct hold *hold)
{
    AUTO_PROCFS task = procfs_open("/proc/%d/task", hold->pid);
    if (!task.folder)
        return errno;
    while (hold->tasks.count <= TARGET_MAX_THREADS && procfs_next(&task)) {
        int tid = task.number;
        if (!address_map_get(&hold->seen, tid)) {
            address_map_put(&hold->arena, &hold->seen, tid, hold);
            vector_push(&hold->arena, &hold->tasks)->tid = tid;
        }
    }
    return 0;
}

static int stop_all_tasks(struct hold *hold)
{
    int64_t deadline = process_now_ms() + STOP_TIMEOUT_MS;
    // A thread may start another before it stops, so list them until none is new.
    for (int listing = 0; listing < MAX_LISTINGS; listing++) {
        size_t before = hold->tasks.count;
        int refusal = list_new_tasks(hold);
        // hold_catch_woken() makes listed tasks new again, so the first round is never skipped.
        if (!refusal && (listing == 0 || hold->tasks.count > before))
            refusal = stop_new_tasks(hold);
        wait_for_tasks(hold, deadline);
        if (refusal || hold->tasks.count == before)
            return refusal;
    }
    return 0;
}

struct error *hold_start(struct hold *hold)
{
    // Ctrl-Z must not freeze us with the target held. SIGCHLD is waited for.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTSTP);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &hold->old_signals);
    int code = stop_all_tasks(hold);
    hold->was_refused = code == EPERM;
    return code ? procfs_explain_refusal(hold->pid, code, hold->rival) : NULL;
}

/** For the watcher's child, which Yama does not let see a thread's system call. */
static bool has_run_on(const struct task *task)
{
    if (task->state == TASK_STOPPED)
        return procfs_state(task->tid) != 't';
    return task->state == TASK_LEFT_ALONE &&
           (procfs_state(task->tid) == 'R' || count_sleeps(task->tid) != task->sleeps);
}

bool hold_find_woken(struct hold *hold)
{
    bool has_any = false;
    vector_each (task, &hold->tasks) {
        struct system_call call;
        task->has_woken = hold->tracer == HOLD_WE_ARE_RUN
                              ? has_run_on(task)
                              : task->state == TASK_LEFT_ALONE && task->is_blocked &&
                                    (!system_call_read(task->tid, &call) ||
                                     count_sleeps(task->tid) != task->sleeps);
        has_any |= task->has_woken;
    }
    return has_any;
}

void hold_catch_woken(struct hold *hold)
{
    vector_each (task, &hold->tasks)
        if (task->has_woken)
            task->state = TASK_NEW;
    stop_all_tasks(hold);
}

/**
 * Of threads that fault together, the first to take its signal is the one that the core names. So
 * the others stay until the kernel has begun to kill them.
 */
static void release_first(struct hold *hold)
{
    int other = 0;
    vector_each (task, &hold->tasks) {
        if (task->state == TASK_STOPPED && task->tid != hold->first_released) {
            other = task->tid;
        } else if (task->state == TASK_STOPPED) {
            trace(PTRACE_DETACH, task->tid, 0, task->signal);
            task->state = TASK_GONE;
        }
    }
    unsigned long message;
    for (int64_t deadline = process_now_ms() + DEATH_TIMEOUT_MS;
         trace(PTRACE_GETEVENTMSG, other, 0, (long)&message) == 0 && process_now_ms() < deadline;)
        usleep(WATCH_INTERVAL_US);
}

void hold_release(struct hold *hold)
{
    if (hold->is_released)
        return;
    hold->is_released = true;
    if (hold->tracer == HOLD_WE_ARE_RUN) {
        sigprocmask(SIG_SETMASK, &hold->old_signals, NULL);
        return;
    }
    // A thread that has still not stopped cannot be detached; the kernel does that when we exit.
    wait_for_tasks(hold, 0);
    if (hold->first_released)
        release_first(hold);
    vector_each (task, &hold->tasks)
        if (task->state == TASK_STOPPED)
            trace(PTRACE_DETACH, task->tid, 0, task->signal);
    sigprocmask(SIG_SETMASK, &hold->old_signals, NULL);
}

void hold_deinit(struct hold *hold)
{
    hold_release(hold);
    arena_deinit(&hold->arena);
}

void hold_rest(int64_t milliseconds)
{
    sigset_t child, old_signals;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, &old_signals);
    for (int64_t end = process_now_ms() + milliseconds, left;
         (left = end - process_now_ms()) > 0;) {
        siginfo_t info;
        trace_event_peek(0, &info);
        struct task late = {.tid = info.si_pid};
        if (late.tid)
            poll_task(&(struct hold){0}, &late);
        else
            sigtimedwait(&child, NULL, &(struct timespec){left / 1000, left % 1000 * 1000000});
        if (late.state == TASK_STOPPED)
            trace(PTRACE_DETACH, late.tid, 0, late.signal);
    }
    sigprocmask(SIG_SETMASK, &old_signals, NULL);
}
