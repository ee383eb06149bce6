#include "unwinder/target/live/hold.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "unwinder/arch/processors.h"
#include "unwinder/support/process.h"
#include "unwinder/target/live/resumed_call.h"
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

void hold_poll(const struct hold *hold, struct task *task)
{
    siginfo_t info;
    task->state = peek_or_reap(hold, task->tid, &info);
    if (task->state != TASK_STOPPED)
        return;
    AUTO_BUFFER struct buffer status = {0};
    task->signal = info.si_status < NSIG ? info.si_status : 0;
    task->was_stopped = !task->signal && (info.si_status & 0x7f) != SIGTRAP;
    // SIGPIPE comes from the call itself, and only a traced thread is woken by an ignored signal.
    bool is_own =
        task->signal && (task->signal == SIGPIPE || !procfs_read(task->tid, "status", &status) ||
                         !procfs_ignores_signal(&status, task->signal));
    // A process that was stopped before we came has had its calls disturbed by that.
    task->may_be_cut = !task->was_stopped && stopped_call_undo_stop(task->tid, is_own) && !is_own;
}

static void wait_for_tasks(struct hold *hold, int64_t deadline)
{
    int64_t patience = process_now_ms() + SLEEPER_TIMEOUT_MS;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    vector_each (task, &hold->tasks) {
        while (task->state == TASK_STOPPING) {
            hold_poll(hold, task);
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
    // Finishing a write keeps a tracer there, which is not for long if the write is moving.
    return effect != STOP_IS_HARMLESS &&
           !(task->has_woken && (effect == STOP_GIVES_EINTR || resumed_call_is_write(&task->call)));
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

/** Returns 0 or an errno value. A thread that has ended, or that is a finisher's, is no failure. */
static int seize(struct hold *hold, struct task *task)
{
    if (task->is_seized ||
        (task->is_seized = !trace(PTRACE_SEIZE, task->tid, 0, PTRACE_O_TRACESYSGOOD)))
        return 0;
    int code = errno;
    hold->rival = (int)MAX(procfs_status_number(task->tid, "TracerPid"), 0);
    return code == ESRCH || has_exited(task->tid) ||
                   procfs_is_named(hold->rival, HOLD_FINISHER_NAME)
               ? 0
               : code;
}

static bool has_other_parent(struct hold *hold)
{
    struct numbers children = {0};
    vector_each (task, &hold->tasks)
        if (task->tid != hold->pid && !children.count)
            procfs_children(&hold->arena, task->tid, &children);
    return children.count;
}

/** Returns 0 or an errno value. */
static int stop_or_leave(struct hold *hold, struct task *task, int64_t deadline)
{
    if (hold->tracer == HOLD_WE_ARE_RUN || task->has_woken) {
        hold_poll(hold, task);
        if (task->state == TASK_STOPPED ||
            (task->state == TASK_GONE && hold->tracer == HOLD_WE_ARE_RUN))
            return 0;
    }
    bool is_left = hold->tracer >= HOLD_TRACED_BY_RUN;
    if (hold->tracer != HOLD_TRACED_BY_US) {
        watch(task, deadline);
        is_left |=
            task->is_blocked && would_be_disturbed(task) && !strchr("Tt", procfs_state(task->tid));
    }
    if (hold->tracer == HOLD_UNTRACED) {
        int refusal =
            is_left && (task->tid != hold->pid || !has_other_parent(hold)) ? 0 : seize(hold, task);
        if (refusal)
            return refusal;
        is_left |= !task->is_seized;
    }
    if (is_left && !task->may_be_in_call)
        task->sleeps = count_sleeps(task->tid);
    if (is_left)
        task->state = has_exited(task->tid) ? TASK_GONE : TASK_LEFT_ALONE;
    else if (trace(PTRACE_INTERRUPT, task->tid, 0, 0) == 0 &&
             (hold->tracer == HOLD_UNTRACED || !has_exited(task->tid)))
        task->state = TASK_STOPPING;
    else
        task->state = TASK_GONE;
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

/**
 * The kernel drops an ignored signal unless the thread that it is meant for is traced: the main
 * thread, or a child's parent. Then it may wake any thread, and only a tracer can undo that. So all
 * the others are seized before the main thread, even those that will be left alone. Returns 0 or an
 * errno value.
 */
static int stop_or_leave_all(struct hold *hold, int64_t deadline)
{
    int refusal = 0;
    vector_each (task, &hold->tasks)
        if (!refusal && hold->tracer == HOLD_UNTRACED && task->state == TASK_NEW &&
            task->tid != hold->pid)
            refusal = seize(hold, task);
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

static void read_registers(struct hold *hold)
{
    const struct arch *arch = processors_host();
    const uint32_t types[] = {NT_PRSTATUS, NT_FPREGSET,
                              arch->thread_pointer_set == NT_PRSTATUS ? 0
                                                                      : arch->thread_pointer_set,
                              arch->signs_returns ? TARGET_SIGNATURE_MASK_SET : 0};
    buffer_truncate(&hold->registers, 0);
    vector_each (task, &hold->tasks) {
        task->registers = hold->registers.size;
        for (size_t i = 0; i < COUNT_OF(types) && task->state == TASK_STOPPED; i++) {
            uint8_t set[ARCH_MAX_RECORD_SIZE];
            struct iovec io = {set, sizeof(set)};
            if (!types[i] || trace(PTRACE_GETREGSET, task->tid, types[i], (long)&io) != 0)
                continue;
            buffer_put_integer(&hold->registers, types[i], 4);
            buffer_put_integer(&hold->registers, io.iov_len, 4);
            buffer_append(&hold->registers, set, io.iov_len);
        }
        task->registers_end = hold->registers.size;
    }
}

void hold_block_signals(struct hold *hold)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTSTP);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &hold->old_signals);
}

void hold_start(struct hold *hold)
{
    hold_block_signals(hold);
    hold->refusal = stop_all_tasks(hold);
    read_registers(hold);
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
    hold_find_woken(hold);
    vector_each (task, &hold->tasks)
        if (task->has_woken)
            task->state = TASK_NEW;
    stop_all_tasks(hold);
    read_registers(hold);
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

static bool has_ignored_signal(int pid)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(pid, "status", &status);
    for (int number = 1; number < NSIG; number++)
        if (procfs_has_signal(&status, "ShdPnd", number) &&
            procfs_ignores_signal(&status, number) && !procfs_has_signal(&status, "SigBlk", number))
            return true;
    return false;
}

/**
 * A thread that such a signal has woken must take it, and so stop, before the others run. If one of
 * those took it first, the woken thread's call would fail unseen.
 */
static void await_ignored_signals(const struct hold *hold)
{
    bool has_taker = false;
    vector_each (task, &hold->tasks)
        has_taker |= task->state == TASK_LEFT_ALONE && task->is_seized;
    for (int64_t deadline = process_now_ms() + WATCH_MS;
         has_taker && has_ignored_signal(hold->pid) && process_now_ms() < deadline;) {
        usleep(WATCH_INTERVAL_US);
        has_taker = false;
        vector_each (task, &hold->tasks)
            has_taker |= task->state == TASK_LEFT_ALONE && procfs_state(task->tid) == 'R';
    }
}

static void release_stopped(struct hold *hold, struct task *task)
{
    if (task->state != TASK_STOPPED || (task->may_be_cut && hold->tracer == HOLD_UNTRACED))
        return;
    trace(PTRACE_DETACH, task->tid, 0, task->signal);
    task->state = TASK_GONE;
}

void hold_release(struct hold *hold)
{
    if (hold->is_released)
        return;
    hold->is_released = true;
    if (hold->tracer < HOLD_WE_ARE_RUN) {
        // A thread that has still not stopped cannot be detached; the kernel does that when we
        // exit.
        wait_for_tasks(hold, 0);
        await_ignored_signals(hold);
        if (hold->first_released)
            release_first(hold);
        vector_each (task, &hold->tasks)
            release_stopped(hold, task);
    }
    sigprocmask(SIG_SETMASK, &hold->old_signals, NULL);
}

void hold_deinit(struct hold *hold)
{
    arena_deinit(&hold->arena);
    buffer_deinit(&hold->registers);
}
