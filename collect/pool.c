#include "collect/pool.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/progress.h"
#include "unwinder/support/cursor.h"
#include "unwinder/support/process.h"
#include "unwinder/support/quarantine.h"
#include "unwinder/target/proc/procfs.h"

/** A child that is slow and asleep is likely to be blocked, so another is started beside it. */
enum { MAX_CHILDREN = 256, MAX_BUSY = 16, SLOW_MS = 250, TICK_MS = 50, BLOCK_SIZE = 1 << 16 };

struct task {
    pid_t child;
    int fd;
    int64_t start, limit, checked;
    struct quarantine *quarantine; // may be NULL
    size_t bad_files;              // that the child was started with
    struct buffer received;
    bool is_blocked, has_ended, has_timed_out;
};

static void work_in_child(const struct pool *pool, size_t index, int fd, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    // A child that cannot be killed must not keep the pipes to our reader open.
    AUTO_FD int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nothing, STDOUT_FILENO);
    dup2(nothing, STDERR_FILENO);
    memory_use_huge_pages();
    struct buffer parts[POOL_PARTS] = {0}, sizes = {0};
    pool->work(index, parts, pool->context);
    for (size_t i = 0; i < POOL_PARTS; i++)
        buffer_put_integer(&sizes, parts[i].size, 8);
    bool is_sent = buffer_write_fd(&sizes, fd);
    for (size_t i = 0; i < POOL_PARTS; i++)
        is_sent = is_sent && buffer_write_fd(&parts[i], fd);
    _exit(!is_sent);
}

static bool start_child(const struct pool *pool, size_t index, struct task *task)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;

    pid_t parent = getpid();
    task->bad_files = task->quarantine ? task->quarantine->count : 0;
    task->fd = ends[0];
    task->child = fork();
    if (task->child == 0) {
        quarantine_watch_child(task->quarantine);
        work_in_child(pool, index, ends[1], parent);
    }
    close(ends[1]);
    if (task->child < 0)
        close(ends[0]);
    return task->child > 0;
}

static bool start(const struct pool *pool, size_t index, struct task *task)
{
    *task = (struct task){.start = process_now_ms(),
                          .checked = process_now_ms(),
                          .limit = pool->time_limit(index, pool->context),
                          .quarantine = quarantine_share()};
    bool has_started = start_child(pool, index, task);
    if (!has_started)
        quarantine_unshare(task->quarantine);
    return has_started;
}

/** For a task whose child has ended. If it met a bad file, another does the work without that. */
static void restart_or_finish(const struct pool *pool, size_t index, struct task *task)
{
    if (!task->has_timed_out && task->quarantine && task->quarantine->count > task->bad_files &&
        start_child(pool, index, task))
        task->has_ended = false;
    else
        quarantine_unshare(task->quarantine);
}

static bool unpack(const struct buffer *received, struct buffer parts[static POOL_PARTS])
{
    struct cursor rest = cursor_over(received->data, received->size);
    for (size_t i = 0; i < POOL_PARTS; i++)
        parts[i].size = cursor_integer(&rest, 8);
    for (size_t i = 0; i < POOL_PARTS; i++)
        parts[i].data = (char *)cursor_take(&rest, parts[i].size);
    return !rest.failed;
}

static void receive(struct task *task, bool is_ready)
{
    char block[BLOCK_SIZE];
    ssize_t size = is_ready ? read(task->fd, block, sizeof(block)) : -1;
    if (size > 0)
        buffer_append(&task->received, block, size);
    task->has_timed_out = !is_ready && task->limit && process_now_ms() - task->start > task->limit;
    task->has_ended = size == 0 || task->has_timed_out;
    if (!task->has_ended)
        return;
    close(task->fd);
    if (task->has_timed_out)
        kill(task->child, SIGKILL);
    waitpid(task->child, NULL, task->has_timed_out ? WNOHANG : 0);
}

static void deliver(const struct pool *pool, size_t index, struct task *task)
{
    struct pool_result result = {0};
    if (!unpack(&task->received, result.parts))
        result = (struct pool_result){.end = task->has_timed_out ? POOL_TIMED_OUT : POOL_DIED};
    progress_clear();
    pool->take(index, &result, pool->context);
    buffer_deinit(&task->received);
}

/** For when no process can be made: there is then no time limit. */
static void work_here(const struct pool *pool, size_t index)
{
    struct pool_result result = {0};
    pool->work(index, result.parts, pool->context);
    pool->take(index, &result, pool->context);
    for (size_t i = 0; i < POOL_PARTS; i++)
        buffer_deinit(&result.parts[i]);
}

static bool is_busy(struct task *task)
{
    int64_t now = process_now_ms();
    if (task->limit && now - task->checked >= SLOW_MS) {
        task->checked = now;
        task->is_blocked = procfs_state(task->child) != 'R';
    }
    return !task->is_blocked;
}

/** `width` is how many children may be busy. */
static void run(const struct pool *pool, size_t width)
{
    AUTO_FREE struct task *tasks = memory_zeroed(pool->count * sizeof(*tasks));
    signal(SIGCHLD, SIG_DFL);
    for (size_t started = 0, delivered = 0; delivered < pool->count;) {
        struct pollfd waits[MAX_CHILDREN];
        struct task *running[MAX_CHILDREN];
        size_t count = 0, busy = 0;
        for (size_t i = delivered; i < pool->count && count < MAX_CHILDREN; i++) {
            if (i == started && (busy >= width || !start(pool, i, &tasks[i])))
                break;
            started = MAX(started, i + 1);
            if (tasks[i].has_ended)
                continue;
            busy += is_busy(&tasks[i]);
            running[count] = &tasks[i];
            waits[count++] = (struct pollfd){.fd = tasks[i].fd, .events = POLLIN};
        }
        if (started == delivered) {
            work_here(pool, started++);
            delivered++;
            continue;
        }
        progress_show("read %zu of %zu", started - count, pool->count);
        poll(waits, count, TICK_MS);
        for (size_t i = 0; i < count; i++) {
            receive(running[i], waits[i].revents);
            if (running[i]->has_ended)
                restart_or_finish(pool, running[i] - tasks, running[i]);
        }
        for (; delivered < started && tasks[delivered].has_ended; delivered++)
            deliver(pool, delivered, &tasks[delivered]);
    }
}

void pool_run(const struct pool *pool)
{
    // One more than the processors, as a reader also waits for its target.
    run(pool, MIN(process_count_processors() + 1, MAX_BUSY));
}

void pool_run_at_once(const struct pool *pool)
{
    run(pool, MAX_CHILDREN);
}
