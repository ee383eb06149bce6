#include "unwinder/causes/dead_workers.h"

#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

#include "unwinder/arch/calls.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/set.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/target/live/system_call.h"
#include "unwinder/target/proc/cgroup.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/waits/processes/shared_locks.h"

enum { MAX_WORKERS = 4096, MAX_TASKS = 65536, MAX_LIBRARY_FRAMES = 6 };

/** The pid by which we know a multiprocessing.Process; 0 if it is not on this machine. */
static int pid_of(struct cpython *py, uint64_t process)
{
    int64_t pid;
    return py->target->is_local_process &&
                   object_integer(py,
                                  dict_attribute(py, dict_attribute(py, process, "_popen"), "pid"),
                                  &pid) &&
                   pid > 0 && pid <= INT_MAX
               ? procfs_outer_pid(py->target, (int)pid)
               : 0;
}

/** multiprocessing numbers its finalizers, so that tells which of two objects was made first. */
static int64_t age_of(struct cpython *py, uint64_t finalizer)
{
    uint64_t items, count;
    int64_t number = -1;
    if (object_items(py, dict_attribute(py, finalizer, "_key"), &items, &count) && count == 2)
        object_integer(py, target_pointer(py->target, items + 8), &number);
    return number;
}

static uint64_t awaited_pool(struct cpython *py, const struct thread *thread)
{
    for (size_t i = 0; i < thread->python.frames.count && i < MAX_LIBRARY_FRAMES; i++) {
        const struct python_frame *frame = &thread->python.frames.items[i];
        if (frames_is_in(frame, "pool.py", "wait next"))
            return dict_attribute(py, variables_self(py, frame), "_pool");
    }
    return 0;
}

/** One idle worker has the queue's lock, and the rest wait for that. A sem_t counts them. */
static bool all_await_task(struct cpython *py, uint64_t pool, uint64_t workers)
{
    uint64_t lock = dict_attribute(py, dict_attribute(py, pool, "_inqueue"), "_rlock");
    struct lock_fields fields;
    uint32_t value_and_waiters[2];
    return shared_locks_read_fields(py, dict_attribute(py, lock, "_semlock"), &fields) &&
           target_read(py->target, fields.semaphore, value_and_waiters,
                       sizeof(value_and_waiters)) &&
           !value_and_waiters[0] && value_and_waiters[1] == workers - 1;
}

/** A worker that was killed as it waited is still counted as waiting, so the living are asked. */
static bool is_seen_idle(struct target *target, int pid)
{
    struct system_call call;
    const struct call_type *type =
        pid && system_call_read(pid, &call) ? calls_by_number(target->arch, call.number) : NULL;
    return type &&
           (type->kind == CALL_READ ||
            (type->kind == CALL_FUTEX && system_call_argument(&call, 0) % TARGET_PAGE_SIZE == 0));
}

/** A Pool replaces a worker that has died, and does not run its task again. */
static bool has_lost_task(struct capture *capture, uint64_t pool)
{
    struct cpython *py = &capture->python;
    uint64_t workers, count;
    if (!object_is(py, dict_attribute(py, pool, "_maxtasksperchild"), OBJECT_NONE) ||
        !object_items(py, dict_attribute(py, pool, "_pool"), &workers, &count) ||
        count > MAX_WORKERS || !all_await_task(py, pool, count))
        return false;
    // A task or a result may be on its way, or a thread may yet make one.
    vector_each (thread, &capture->threads) {
        bool feeds_pool = false;
        vector_each (frame, &thread->python.frames)
            feeds_pool |= frame > thread->python.frames.items &&
                          frames_is_in(frame, "pool.py", "_handle_tasks");
        if (feeds_pool || (thread->python.frames.count && !thread->stack.is_blocked))
            return false;
    }
    int64_t start = age_of(py, dict_attribute(py, pool, "_terminate"));
    bool has_new = false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t worker = target_pointer(py->target, workers + 8 * i);
        if (py->target->is_local_process && !is_seen_idle(py->target, pid_of(py, worker)))
            return false;
        has_new |= start >= 0 && age_of(py, dict_attribute(py, dict_attribute(py, worker, "_popen"),
                                                           "finalizer")) > start;
    }
    return has_new;
}

/** While a Pool runs, only an exception ends that thread. */
static bool has_lost_collector(struct capture *capture, uint64_t pool)
{
    struct cpython *py = &capture->python;
    int64_t ident;
    if (!object_equals_text(py, dict_attribute(py, pool, "_state"), "RUN") ||
        !object_integer(
            py, dict_attribute(py, dict_attribute(py, pool, "_result_handler"), "_ident"), &ident))
        return false;
    vector_each (state, &capture->states.list)
        if (state->ident == (uint64_t)ident)
            return false;
    return true;
}

/** Fails for a process that runs, has ended well, or was told to end. */
static bool read_death(struct cpython *py, uint64_t process, struct dead_worker *ret)
{
    uint64_t popen = dict_attribute(py, process, "_popen");
    int64_t code = 0, pid = pid_of(py, process);
    struct procfs_stat stat;
    if (!object_integer(py, dict_attribute(py, popen, "returncode"), &code) && pid &&
        procfs_read_stat((int)pid, &stat) && stat.state == 'Z' && stat.threads == 1)
        code = WIFSIGNALED(stat.status) ? -WTERMSIG(stat.status) : WEXITSTATUS(stat.status);
    if (!pid)
        object_integer(py, dict_attribute(py, popen, "pid"), &pid);
    if (!code || code == -SIGTERM || code < -NSIG || code > UINT8_MAX || pid <= 0)
        return false;
    *ret = (struct dead_worker){.pid = (int)pid,
                                .name = object_text(py, dict_attribute(py, process, "_name")),
                                .signal = code < 0 ? (int)-code : 0,
                                .status = code > 0 ? (int)code : 0};
    return true;
}

static bool find_dead_worker_of(struct cpython *py, uint64_t manager, uint64_t future,
                                struct dead_worker *ret)
{
    struct dict_walk walk;
    uint64_t key, value;
    bool is_pending = false;
    dict_walk_start(py, dict_attribute(py, manager, "pending_work_items"), &walk);
    for (int i = 0; !is_pending && i < MAX_TASKS && dict_walk_next(&walk, &key, &value); i++)
        is_pending = dict_attribute(py, value, "future") == future;
    dict_walk_start(py, dict_attribute(py, manager, "processes"), &walk);
    for (int i = 0; is_pending && i < MAX_WORKERS && dict_walk_next(&walk, &key, &value); i++)
        if (read_death(py, value, ret))
            return true;
    return false;
}

/** An executor's own thread notices a death, unless that has left it with half a result. */
static bool find_dead_in_executor(struct capture *capture, uint64_t future, struct dead_worker *ret)
{
    struct cpython *py = &capture->python;
    vector_each (thread, &capture->threads)
        vector_each (frame, &thread->python.frames)
            if (frames_is_in(frame, "process.py", "run") &&
                find_dead_worker_of(py, variables_self(py, frame), future, ret))
                return true;
    return false;
}

/** multiprocessing keeps each child that has not been joined. */
static bool find_dead_child(struct cpython *py, struct dead_worker *ret)
{
    struct set_walk walk = set_walk_start(
        py, dict_lookup(py, threads_module_globals(py, "multiprocessing.process"), "_children"));
    uint64_t process;
    for (int i = 0; i < MAX_WORKERS && set_walk_next(&walk, &process); i++)
        if (read_death(py, process, ret))
            return true;
    return false;
}

static bool find_awaited_dead(struct capture *capture, const struct thread *thread,
                              struct dead_worker *ret)
{
    struct cpython *py = &capture->python;
    const struct wait_record *wait = &thread->stack.wait;
    if (thread->os.tid != py->target->pid || wait->has_timeout)
        return false;
    if (wait->kind == WAIT_WORKER ||
        (wait->type && text_starts_with(wait->type, "multiprocessing.")))
        return find_dead_child(py, ret);
    const struct python_frame *frames = thread->python.frames.items;
    return wait->kind == WAIT_SIGNAL && thread->python.frames.count > 1 &&
           frames_is_in(frames + 1, "_base.py", "result") &&
           find_dead_in_executor(capture, variables_self(py, frames + 1), ret);
}

void dead_workers_read(struct capture *capture)
{
    struct cpython *py = &capture->python;
    struct dead_worker *dead = &capture->snapshot->dead_worker;
    vector_each (thread, &capture->threads) {
        uint64_t pool = thread->stack.wait.kind == WAIT_SIGNAL ? awaited_pool(py, thread) : 0;
        if (pool && has_lost_collector(capture, pool)) {
            *dead = (struct dead_worker){.waiter = &thread->stack, .is_collector = true};
            return;
        }
        if (pool ? !has_lost_task(capture, pool) : !find_awaited_dead(capture, thread, dead))
            continue;
        dead->waiter = &thread->stack;
        dead->is_certain = py->target->is_local_process;
        if (py->target->is_local_process && (!dead->pid || dead->signal == SIGKILL)) {
            AUTO_FREE char *counter = cgroup_find_kill_counter(py->target->pid);
            dead->memory_kills = cgroup_count_kills(counter);
        }
        return;
    }
}
