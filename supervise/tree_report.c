#include "supervise/tree_report.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "collect/pool.h"
#include "collect/quiescence.h"
#include "collect/targets.h"
#include "supervise/report_file.h"
#include "supervise/traced.h"
#include "unwinder/support/process.h"
#include "unwinder/target/live/live.h"
#include "unwinder/target/proc/procfs.h"

/** Slurm and Kubernetes follow SIGTERM with SIGKILL after 30 seconds. */
enum { DEFAULT_TIMEOUT_S = 15, WRITING_MS = 5000 };
enum { ANSWER_MS = 2000 };

/** The command first. A process that we no longer trace is still found under its parent. */
static void select_tree(pid_t command, struct selection *ret)
{
    VECTOR(char *) names = {0};
    struct numbers traced = traced_list(&ret->arena);
    *vector_push(&ret->arena, &names) = arena_printf(&ret->arena, "%d", command);
    vector_each (pid, &traced)
        if (*pid != command)
            *vector_push(&ret->arena, &names) = arena_printf(&ret->arena, "%d", *pid);
    error_destroy(selection_make(&(struct selection_options){.children = true}, (int)names.count,
                                 names.items, ret));
    vector_each (target, &ret->targets)
        target->is_found = true;
}

struct holding {
    struct selection *selection;
    bool *answers;
};

static void read_memory_once(size_t index, struct buffer parts[static POOL_PARTS], void *context)
{
    (void)parts;
    const struct holding *holding = context;
    AUTO_BUFFER struct buffer settings = {0};
    procfs_read(holding->selection->targets.items[index].pid, "environ", &settings);
}

static void note_answer(size_t index, const struct pool_result *result, void *context)
{
    const struct holding *holding = context;
    holding->answers[index] = result->end == POOL_DONE;
}

static int64_t answer_limit(size_t index, void *context)
{
    (void)index, (void)context;
    return ANSWER_MS;
}

/**
 * Only the tracer can stop the threads and, under Yama, open their memory. But it must never
 * block, so a process whose memory is locked is left to the reader, which has a time limit.
 */
static size_t hold_all(struct selection *selection, const struct target_paths *paths,
                       bool is_urgent)
{
    size_t count = selection->targets.count, held = 0;
    AUTO_FREE bool *answers = memory_zeroed(count);
    pool_run(&(struct pool){.count = count,
                            .work = read_memory_once,
                            .take = note_answer,
                            .time_limit = answer_limit,
                            .context = &(struct holding){selection, answers}});
    quiescence_note_all(selection, !is_urgent);
    for (size_t i = 0; i < count; i++) {
        struct selected *target = &selection->targets.items[i];
        if (answers[i] && traced_includes(target->pid))
            error_destroy(live_open_watched(target->pid, paths, &target->held));
        held += target->held != NULL;
    }
    return held;
}

static int releases_fd; // in the readers, for tell_release()

static void tell_release(struct target *target)
{
    buffer_write_fd(&(struct buffer){.data = (char *)&target->pid, .size = sizeof(target->pid)},
                    releases_fd);
}

static void write_report(const struct tree_report *report, const struct options *options,
                         struct selection *selection, const char *reason)
{
    prctl(PR_SET_NAME, "pyframes");
    struct target_ops ops;
    vector_each (target, &selection->targets) {
        if (!target->held)
            continue;
        ops = *target->held->ops;
        ops.release = tell_release;
        target->held->ops = &ops;
    }
    struct report_file file;
    report_file_open(&file, options, report->command, reason);
    targets_report(options, selection, file.fd);
    report_file_close(&file);
    _exit(EXIT_SUCCESS);
}

/** Returns whether the process was still held. */
static bool release(const struct tree_report *report, struct selection *selection, int pid)
{
    vector_each (target, &selection->targets) {
        if (target->pid != pid || !target->held)
            continue;
        vector_each (thread, &target->held->threads)
            report->resume(thread->tid, report->context);
        target_destroy(target->held);
        target->held = NULL;
        return true;
    }
    return false;
}

/** Returns 0 once the report is over, or the time is up. */
static int await_release(int fd, int64_t deadline)
{
    int pid = 0;
    int left = (int)MIN(deadline - process_now_ms(), INT32_MAX);
    return left > 0 && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, left) > 0 &&
                   read(fd, &pid, sizeof(pid)) == sizeof(pid)
               ? pid
               : 0;
}

pid_t tree_report_start(const struct tree_report *report, const char *reason, bool may_end)
{
    struct options options = *report->options;
    options.timeout = options.timeout > 0 ? options.timeout : DEFAULT_TIMEOUT_S;
    int64_t deadline = process_now_ms() + (int64_t)(options.timeout * 1000) + WRITING_MS;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    struct selection selection = {0};
    select_tree(report->command, &selection);
    size_t held = hold_all(&selection, &options.paths, may_end);

    int ends[2] = {-1, -1};
    pid_t writer = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (writer == 0) {
        close(ends[0]);
        releases_fd = ends[1];
        write_report(report, &options, &selection, reason);
    }
    if (writer < 0)
        error_report(error_create("%s, but no report can be made: %s", reason, strerror(errno)));
    memory_close_fd(&ends[1]);
    for (int pid; writer > 0 && (held || may_end) && (pid = await_release(ends[0], deadline));)
        held -= release(report, &selection, pid);
    memory_close_fd(&ends[0]);

    vector_each (target, &selection.targets)
        target_destroy(target->held);
    arena_deinit(&selection.arena);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return writer;
}
