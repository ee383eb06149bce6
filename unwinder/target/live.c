#include "unwinder/target/live.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "unwinder/arch/arch.h"
#include "unwinder/support/process.h"
#include "unwinder/target/procfs.h"

enum { STOP_TIMEOUT_MS = 2000, SLEEPER_TIMEOUT_MS = 50, MAX_LISTINGS = 100 };

enum task_state { TASK_SEIZED, TASK_HELD, TASK_FREE, TASK_GONE };

enum tracer {
    TRACER_NONE,
    TRACER_SELF, // its threads are neither seized nor detached
    TRACER_RUN,  // that of `pyframes run`: they cannot be stopped
};

struct task {
    int tid;
    enum task_state state;
    int signal; // one that it was about to take, and must still get
};

struct live {
    int memory;
    VECTOR(struct task) tasks;
    struct address_map seen;
    sigset_t old_signals;
    bool released;
    enum tracer tracer;
};

static long trace(long request, long tid, long address, long data)
{
    return syscall(SYS_ptrace, request, tid, address, data);
}

static void poll_task(struct task *task)
{
    // WNOWAIT leaves a pending signal with the kernel, which delivers it if we are killed.
    siginfo_t info = {0};
    if (waitid(P_PID, task->tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
        task->state = TASK_GONE;
    } else if (info.si_pid && (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)) {
        task->state = TASK_HELD;
        task->signal = info.si_status >> 8 ? 0 : info.si_status;
    } else if (info.si_pid) {
        // Its real parent sees the exit only once the tracer has.
        waitpid(task->tid, NULL, WNOHANG | __WALL);
        task->state = TASK_GONE;
    }
}

static int state_of(int tid)
{
    AUTO_BUFFER struct buffer status = {0};
    return procfs_read(tid, "status", &status) ? *procfs_status_field(&status, "State") : 'X';
}

static void wait_for_tasks(struct live *live, int64_t deadline)
{
    int64_t patience = process_now_ms() + SLEEPER_TIMEOUT_MS;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    vector_each (task, &live->tasks) {
        while (task->state == TASK_SEIZED) {
            poll_task(task);
            if (task->state != TASK_SEIZED || process_now_ms() >= deadline)
                break;
            // One in uninterruptible sleep will stop before it runs any code, so it is as good as
            // held.
            if (process_now_ms() >= patience && state_of(task->tid) == 'D')
                break;
            sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 10000000});
        }
    }
}

static bool has_exited(int tid)
{
    return strchr("ZX", state_of(tid));
}

/** Seize the threads that were not seen before. Returns 0 or an errno value. */
static int seize_new_tasks(struct target *target)
{
    struct live *live = target->state;
    AUTO_FREE char *path = memory_printf("/proc/%d/task", target->pid);
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    int refusal = 0;
    for (struct dirent *entry;
         !refusal && target_count_thread(target, live->tasks.count) && (entry = readdir(folder));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid <= 0 || address_map_get(&live->seen, tid))
            continue;
        address_map_put(&target->arena, &live->seen, tid, live);
        if (live->tracer == TRACER_RUN) {
            if (!has_exited(tid))
                *vector_push(&target->arena, &live->tasks) =
                    (struct task){.tid = tid, .state = TASK_FREE};
            continue;
        }
        if (live->tracer == TRACER_NONE && trace(PTRACE_SEIZE, tid, 0, 0) != 0) {
            int code = errno;
            refusal = code == ESRCH || has_exited(tid) ? 0 : code;
            continue;
        }
        if (trace(PTRACE_INTERRUPT, tid, 0, 0) == 0 &&
            !(live->tracer == TRACER_SELF && has_exited(tid)))
            vector_push(&target->arena, &live->tasks)->tid = tid;
    }
    closedir(folder);
    return refusal;
}

static int hold_tasks(struct target *target)
{
    struct live *live = target->state;
    int64_t deadline = process_now_ms() + STOP_TIMEOUT_MS;
    // A thread may start another before it stops, so list them until none is new.
    for (int listing = 0; listing < MAX_LISTINGS; listing++) {
        size_t before = live->tasks.count;
        int refusal = seize_new_tasks(target);
        wait_for_tasks(live, deadline);
        if (refusal || live->tasks.count == before)
            return refusal;
    }
    return 0;
}

static int inner_tid(int tid)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(tid, "status", &status);
    char *ids = (char *)procfs_status_field(&status, "NSpid");
    while (*ids && *ids != '\n') {
        char *start = ids;
        tid = (int)strtol(start, &ids, 10);
        if (ids == start)
            break;
    }
    return tid;
}

static void add_unheld_registers(struct target *target, const struct task *task,
                                 struct target_thread *thread)
{
    bool is_blocked = procfs_read_registers(task->tid, &thread->registers);
    const char *consequence =
        is_blocked ? "its native stack may end early" : "its native frames are missing";
    if (task->state != TASK_FREE)
        target_warn(target, "thread %d did not stop, as happens in uninterruptible sleep: %s",
                    task->tid, consequence);
    else if (!is_blocked)
        target_warn(target,
                    "thread %d is running, and under `pyframes run` it cannot be held: %s, and its "
                    "Python frames may be changing",
                    task->tid, consequence);
}

static void add_thread(struct target *target, const struct task *task, bool in_namespace)
{
    struct target_thread *thread = vector_push(&target->arena, &target->threads);
    thread->tid = task->tid;
    thread->inner_tid = in_namespace ? inner_tid(task->tid) : task->tid;
    thread->name = procfs_name(&target->arena, task->tid);
    uint8_t set[ARCH_KERNEL_REGISTERS_SIZE];
    struct iovec io = {set, sizeof(set)};
    if (task->state != TASK_HELD || trace(PTRACE_GETREGSET, task->tid, NT_PRSTATUS, (long)&io) != 0)
        add_unheld_registers(target, task, thread);
    else if (io.iov_len != sizeof(set))
        target_warn(target, "the process is not a 64-bit one: its frames cannot be read");
    else
        arch_unpack_registers(cursor_over(set, sizeof(set)), &thread->registers,
                              &thread->thread_pointer);
}

static bool live_read_page(struct target *target, uint64_t address, uint8_t *page)
{
    const struct live *live = target->state;
    return pread(live->memory, page, TARGET_PAGE_SIZE, (off_t)address) == TARGET_PAGE_SIZE;
}

static void live_release(struct target *target)
{
    struct live *live = target->state;
    if (live->released)
        return;
    live->released = true;
    // One that has still not stopped cannot be detached; the kernel does that when we exit.
    wait_for_tasks(live, 0);
    vector_each (task, &live->tasks)
        if (task->state == TASK_HELD && live->tracer == TRACER_NONE)
            trace(PTRACE_DETACH, task->tid, 0, task->signal);
    sigprocmask(SIG_SETMASK, &live->old_signals, NULL);
}

static void live_close(struct target *target)
{
    struct live *live = target->state;
    memory_close_fd(&live->memory);
    free(live);
}

static int describe(struct target *target)
{
    struct live *live = target->state;
    bool in_namespace = inner_tid(target->pid) != target->pid;
    vector_each (task, &live->tasks)
        if (task->state != TASK_GONE)
            add_thread(target, task, in_namespace);
    if (!target->threads.count)
        return ESRCH;
    // The main thread may have exited, so go through one that is there.
    int tid = target->threads.items[0].tid;
    AUTO_FREE char *path = memory_printf("/proc/%d/mem", tid);
    live->memory = open(path, O_RDONLY | O_CLOEXEC);
    if (live->memory < 0)
        return errno;
    procfs_describe(target, tid);
    return 0;
}

static struct error *open_process(int pid, enum tracer tracer, const struct target_paths *paths,
                                  struct target **ret)
{
    static const struct target_ops ops = {
        .read_page = live_read_page, .release = live_release, .close = live_close};
    struct live *live = memory_zeroed(sizeof(*live));
    live->memory = -1;
    live->tracer = tracer;
    struct target *target = target_create(&ops, live, paths);
    long leader = procfs_status_number(pid, "Tgid");
    target->pid = leader > 0 ? (int)leader : pid;
    target->is_local_process = true;

    // Ctrl-Z must not freeze us with the target held. SIGCHLD is waited for.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTSTP);
    sigaddset(&blocked, SIGCHLD);
    sigprocmask(SIG_BLOCK, &blocked, &live->old_signals);

    int code = hold_tasks(target);
    if (!code)
        code = describe(target);
    if (code) {
        target_destroy(target);
        return procfs_explain_refusal(pid, code);
    }
    *ret = target;
    return NULL;
}

struct error *live_open(int pid, const struct target_paths *paths, struct target **ret)
{
    struct arena arena = {0};
    long tracer = procfs_status_number(pid, "TracerPid");
    const char *name = tracer > 0 ? procfs_name(&arena, (int)tracer) : NULL;
    bool is_under_run = name && strcmp(name, LIVE_TRACER_NAME) == 0;
    arena_deinit(&arena);
    return open_process(pid, is_under_run ? TRACER_RUN : TRACER_NONE, paths, ret);
}

struct error *live_open_traced(int tid, const struct target_paths *paths, struct target **ret)
{
    struct error *error = open_process(tid, TRACER_SELF, paths, ret);
    if (error)
        return error;
    vector_each (thread, &(*ret)->threads) {
        struct target_thread found = *thread, *first = (*ret)->threads.items;
        if (found.tid == tid) {
            memmove(first + 1, first, (thread - first) * sizeof(*first));
            *first = found;
        }
    }
    return NULL;
}
