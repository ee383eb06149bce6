#include "unwinder/target/live/live.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unwinder/support/process.h"
#include "unwinder/target/live/holder.h"
#include "unwinder/target/live/memory_copy.h"
#include "unwinder/target/live/privileges.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/target/proc/sandbox.h"

enum { MAX_READINGS = 3, LEAST_TRIES = 3, MAX_TRIES = 500, RETRY_US = 10000 };
enum { SHORT_HOLD_MS = 20, FEW_PAGES = 2048 };

struct live {
    int memory;
    struct holder holder;
    int readings;
    int64_t copying_ms; // 0 until it is known
    size_t pages;       // that a copy would have served
    enum { COPY_UNTRIED, COPY_WANTED, COPY_READY, COPY_TRIED } copying;
    struct memory_copy copy;
};

/**
 * For a thread whose registers cannot be read. glibc tells the kernel of a list inside the thread's
 * record, just after its id.
 */
static uint64_t find_pthread(struct target *target, const struct target_thread *thread)
{
    enum { ID_BEFORE_LIST = 16 };
    uint64_t list = 0, size, tid;
    syscall(SYS_get_robust_list, thread->tid, &list, &size);
    return list && target_read_integer(target, list - ID_BEFORE_LIST, 4, &tid) &&
                   tid == (uint64_t)thread->inner_tid
               ? list - ID_BEFORE_LIST - target->arch->pthread_tid_offset
               : 0;
}

static const char *why_not_held(const struct hold *hold)
{
    switch (hold->tracer) {
    case HOLD_FORBIDDEN:
        return "is running, and ptrace is forbidden here";
    case HOLD_NO_PROCESS:
        return "is running, and no process could be started to hold it";
    case HOLD_UNTRACED:
        return "cannot be held while " HOLD_FINISHER_NAME " finishes a call for an earlier dump";
    default:
        return sandbox_hides_calls() ? "cannot be held under `pyframes run`, and this kernel does "
                                       "not show its registers"
                                     : "is running, and under `pyframes run` it cannot be held";
    }
}

static void add_unstopped_registers(struct target *target, const struct task *task,
                                    struct target_thread *thread)
{
    const struct hold *hold = &((struct live *)target->state)->holder.hold;
    struct system_call call = task->call;
    bool is_blocked =
        task->state == TASK_LEFT_ALONE ? task->is_blocked : system_call_read(task->tid, &call);
    thread->registers = call.registers;
    thread->system_call = call.number;
    thread->pthread = find_pthread(target, thread);
    thread->is_uninterruptible = procfs_state(task->tid) == 'D';
    if (task->state != TASK_LEFT_ALONE)
        target_warn(
            target, "thread %d did not stop, as happens in uninterruptible sleep: %s", task->tid,
            is_blocked ? "its native stack may end early" : "its native frames are missing");
    else if (!is_blocked)
        target_warn(target,
                    "thread %d %s: its native frames are missing, and its Python frames may be "
                    "changing%s",
                    task->tid, why_not_held(hold),
                    hold->tracer == HOLD_FORBIDDEN ? ". To see them, " SANDBOX_FIX("ptrace") : "");
    else if (thread->is_uninterruptible)
        target_warn(target, "thread %d is in uninterruptible sleep", task->tid);
}

static void add_thread(struct target *target, const struct task *task, bool in_namespace)
{
    struct target_thread *thread = vector_push(&target->arena, &target->threads);
    thread->tid = task->tid;
    thread->inner_tid = in_namespace ? procfs_inner_id(task->tid, "NSpid", task->tid) : task->tid;
    thread->name = procfs_name(&target->arena, task->tid);
    const struct buffer *all = &((struct live *)target->state)->holder.hold.registers;
    struct cursor sets =
        cursor_over(buffer_text(all) + task->registers, task->registers_end - task->registers);
    if (!sets.left)
        add_unstopped_registers(target, task, thread);
    while (sets.left) {
        uint32_t type = cursor_integer(&sets, 4), size = cursor_integer(&sets, 4);
        if (type == NT_PRSTATUS && size != target->arch->kernel_registers_size) {
            target_warn(target, "the process is not a 64-bit one: its frames cannot be read");
            return;
        }
        target_take_registers(target, type, cursor_over(cursor_take(&sets, size), size), thread);
    }
}

/**
 * Nobody knows how long a reading will go on. Once it has taken a good part of what a copy would,
 * it is given up, and the next is done on a copy while the process runs.
 */
static void give_up_if_slow(struct target *target)
{
    struct live *live = target->state;
    int64_t held = process_now_ms() - target->copying.since;
    if (++live->pages < FEW_PAGES || held < SHORT_HOLD_MS || live->holder.hold.is_released ||
        target->copying.is_forbidden || !live_can_be_held_again(target))
        return;
    if (!live->copying_ms)
        live->copying_ms = memory_copy_cost_ms(target->pid) + 1;
    if (2 * held < live->copying_ms)
        return;
    live->copying = memory_copy_is_possible(&live->copy, target) ? COPY_WANTED : COPY_TRIED;
    if (live->copying == COPY_WANTED)
        holder_release(&live->holder);
}

static void copy_and_release(struct target *target)
{
    struct live *live = target->state;
    live->copying = COPY_TRIED;
    if (memory_copy_take(&live->copy, target, live->memory) && !hold_find_woken(&live->holder.hold))
        holder_release(&live->holder);
    else
        live->copy.is_taken = false;
}

static bool live_read_page(struct target *target, uint64_t address, uint8_t *page)
{
    const struct live *live = target->state;
    if (target->copying.since && live->copying == COPY_UNTRIED)
        give_up_if_slow(target);
    else if (target->copying.since && live->copying == COPY_READY)
        copy_and_release(target);
    if (live->copying == COPY_WANTED) {
        target->copying.has_failed_reads = true;
        return false;
    }
    return memory_copy_read_page(&live->copy, address, page) ||
           pread(live->memory, page, TARGET_PAGE_SIZE, (off_t)address) == TARGET_PAGE_SIZE;
}

static bool open_memory(struct live *live, int tid)
{
    AUTO_FREE char *path = memory_printf("/proc/%d/mem", tid);
    memory_close_fd(&live->memory);
    live->memory = open(path, O_RDONLY | O_CLOEXEC);
    return live->memory >= 0;
}

static struct error *describe(struct target *target)
{
    struct live *live = target->state;
    // The main thread may have exited, so go through one that is there.
    const struct task *first = live->holder.hold.tasks.items,
                      *end = vector_end(&live->holder.hold.tasks);
    while (first < end && first->state == TASK_GONE)
        first++;
    if (first == end || !open_memory(live, first->tid))
        return procfs_explain_refusal(target->pid, first == end ? ESRCH : errno, 0);
    target->is_stopped |= first->was_stopped;
    bool in_namespace = procfs_inner_id(target->pid, "NSpid", target->pid) != target->pid;
    vector_each (task, &live->holder.hold.tasks)
        if (task->state != TASK_GONE && target_count_thread(target, target->threads.count))
            add_thread(target, task, in_namespace);
    procfs_describe(target, first->tid);
    procfs_read_mappings(target, first->tid);
    return NULL;
}

/**
 * Another dump lets go in a moment, and may have done so already. An exec ends every thread that
 * was listed, but not the process.
 */
static struct error *hold_and_describe(struct target *target, enum hold_tracer tracer)
{
    struct holder *holder = &((struct live *)target->state)->holder;
    for (int tries = 1, unexplained = 0;; tries++) {
        struct error *error = holder_start(holder, target->pid, tracer);
        if (!error && !(error = describe(target)))
            return NULL;
        bool is_other_dump =
            holder->hold.refusal == EPERM && procfs_is_named(holder->hold.rival, "pyframes");
        unexplained = is_other_dump ? 0 : unexplained + 1;
        holder_release(holder);
        if (tracer == HOLD_TRACED_BY_US || tries == MAX_TRIES || unexplained == LEAST_TRIES)
            return error;
        error_destroy(error);
        holder_deinit(holder);
        usleep(RETRY_US + getpid() % 16 * RETRY_US / 16);
    }
}

static bool live_stood_still(struct target *target)
{
    struct live *live = target->state;
    bool wants_copy = live->copying == COPY_WANTED;
    if (!wants_copy && (live->copy.is_taken || !hold_find_woken(&live->holder.hold)))
        return true;
    if (wants_copy ||
        (live->holder.hold.tracer != HOLD_WE_ARE_RUN && ++live->readings < MAX_READINGS)) {
        if (wants_copy)
            memory_copy_prepare(&live->copy);
        else
            holder_catch_woken(&live->holder);
        live->copying = live->copy.block ? COPY_READY : live->copying;
        target_forget(target);
        if (wants_copy)
            holder_deinit(&live->holder);
        struct error *error =
            wants_copy ? hold_and_describe(target, HOLD_UNTRACED) : describe(target);
        if (error)
            target_warn(target, "%s",
                        wants_copy ? error->message
                                   : "the process ended, or called exec, while it was read");
        error_destroy(error);
        return false;
    }
    vector_each (task, &live->holder.hold.tasks)
        if (task->has_woken)
            target_warn(target,
                        "thread %d could not be stopped without harm, and ran while it was read: "
                        "its frames may be from different moments",
                        task->tid);
    return true;
}

static void live_release(struct target *target)
{
    struct live *live = target->state;
    holder_release(&live->holder);
}

static void live_close(struct target *target)
{
    struct live *live = target->state;
    holder_deinit(&live->holder);
    memory_copy_deinit(&live->copy);
    memory_close_fd(&live->memory);
    free(live);
}

static struct target *create(int pid, const struct target_paths *paths)
{
    static const struct target_ops ops = {.read_page = live_read_page,
                                          .stood_still = live_stood_still,
                                          .release = live_release,
                                          .close = live_close};
    struct live *live = memory_zeroed(sizeof(*live));
    struct target *target = target_create(&ops, live, paths);
    long leader = procfs_status_number(pid, "Tgid");
    target->pid = leader > 0 ? (int)leader : pid;
    target->is_local_process = true;
    live->memory = -1;
    return target;
}

static struct error *open_process(int pid, enum hold_tracer tracer,
                                  const struct target_paths *paths, struct target **ret)
{
    struct target *target = create(pid, paths);
    struct error *error = hold_and_describe(target, tracer);
    if (error)
        target_destroy(target);
    else
        *ret = target;
    return error;
}

struct error *live_open(int pid, const struct target_paths *paths, struct target **ret)
{
    bool is_under_run = procfs_is_named(procfs_status_number(pid, "TracerPid"), LIVE_TRACER_NAME);
    struct error *error = open_process(pid,
                                       is_under_run                  ? HOLD_TRACED_BY_RUN
                                       : sandbox_forbids(SYS_ptrace) ? HOLD_FORBIDDEN
                                                                     : HOLD_UNTRACED,
                                       paths, ret);
    if (!privileges_drop_when_holding() || error)
        return error;
    // Without them, the process cannot be described a second time.
    ((struct live *)(*ret)->state)->readings = MAX_READINGS;
    if (procfs_status_number(pid, "Uid") != getuid())
        target_warn(*ret,
                    "the process is another user's, and files are opened with your own rights: "
                    "its pipes and sockets, and libraries that you cannot read, need sudo");
    return NULL;
}

struct error *live_open_watched(int pid, const struct target_paths *paths, struct target **ret)
{
    return open_process(pid, HOLD_WE_ARE_RUN, paths, ret);
}

struct target *live_open_running(int pid)
{
    struct target *target = create(pid, NULL);
    struct live *live = target->state;
    live->holder.hold.is_released = true;
    open_memory(live, pid);
    procfs_describe(target, pid);
    procfs_read_mappings(target, pid);
    privileges_drop_when_holding();
    return target;
}

struct error *live_open_traced(int tid, const struct target_paths *paths, struct target **ret)
{
    struct error *error = open_process(tid, HOLD_TRACED_BY_US, paths, ret);
    if (error)
        return error;
    struct live *live = (*ret)->state;
    live->holder.hold.first_released = tid;
    vector_each (thread, &(*ret)->threads) {
        struct target_thread found = *thread, *first = (*ret)->threads.items;
        if (found.tid == tid) {
            memmove(first + 1, first, (thread - first) * sizeof(*first));
            *first = found;
        }
    }
    return NULL;
}

bool live_can_be_held_again(const struct target *target)
{
    const struct live *live = target->state;
    return target->ops->close == live_close && live->holder.hold.tracer == HOLD_UNTRACED &&
           live->readings < MAX_READINGS && !target->is_stopped;
}
