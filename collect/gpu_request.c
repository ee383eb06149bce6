#include "collect/gpu_request.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>

#include "collect/gpu_plan.h"
#include "collect/progress.h"
#include "cuda/dump.h"
#include "unwinder/support/process.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

/** A command that the dump is piped to may finish a little after the process has ended. */
enum { DEFAULT_TIMEOUT_S = 120, POLL_MS = 50, AFTER_EXIT_MS = 2000 };

struct request {
    struct subject subject;
    struct gpu_paths paths;
    struct gpu_plan plan;
    struct gpu_files old; // those that were there before we asked
    int reader;           // of the pipe, to take the request back; -1 if it cannot be read
    struct gpu_file dump; // as it was at the last look; its path is NULL until it appears
    bool is_tried;        // it has been found incomplete, and has not changed since
};

int64_t gpu_request_time_limit(const struct options *options)
{
    double seconds = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT_S;
    return MAX((int64_t)(seconds * 1000), 1);
}

/** Write a single byte: with skip_abort, more might be taken for more requests. */
static struct error *ask(struct request *request)
{
    signal(SIGPIPE, SIG_IGN);
    AUTO_FD int pipe = open(request->plan.pipe, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (pipe >= 0 && fstat(pipe, &status) == 0 && S_ISFIFO(status.st_mode)) {
        AUTO_FREE char *own = memory_printf("/proc/self/fd/%d", pipe);
        request->reader = open(own, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (write(pipe, "1", 1) == 1)
            return NULL;
    }
    return error_create("cannot ask process %d for a GPU dump: %s", request->subject.pid,
                        errno == ENXIO ? "nothing reads its pipe" : strerror(errno));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return is_same_file(a, b) && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static const struct gpu_file *find_new(const struct request *request, const struct gpu_files *files)
{
    vector_each (file, &files->list) {
        bool is_old = false;
        vector_each (old, &request->old.list)
            is_old |= is_unchanged(&old->status, &file->status);
        if (!is_old)
            return file;
    }
    return NULL;
}

static bool is_held_open(const struct request *request, struct arena *arena)
{
    struct subject subject = request->subject;
    struct open_files open;
    struct stat status;
    subject.arena = arena;
    subject_open_files(&subject, &open);
    vector_each (file, &open.list)
        if (strcmp(text_basename(file->name), text_basename(request->dump.name)) == 0 &&
            stat(file->link, &status) == 0 && is_same_file(&status, &request->dump.status))
            return true;
    return false;
}

/** Whether the dump is complete. Nothing announces that, so it must be still, closed and whole. */
static bool look(struct request *request, struct arena *scratch)
{
    struct gpu_files files = {0};
    gpu_plan_list_files(&request->plan, &request->paths, scratch, &files);
    const struct gpu_file *file = find_new(request, &files);
    if (file && !is_unchanged(&file->status, &request->dump.status)) {
        const char *path = arena_strdup(request->subject.arena, file->path);
        request->dump = (struct gpu_file){path + (file->name - file->path), path, file->status};
        request->is_tried = false;
        return false;
    }
    if (!file || request->is_tried || is_held_open(request, scratch))
        return false;
    request->is_tried = true;
    return gpu_dump_is_whole(file->path);
}

static void show_progress(const struct request *request, int64_t elapsed)
{
    AUTO_FREE char *line =
        request->dump.path ? memory_printf("GPU dump of %d: %lld MiB written", request->subject.pid,
                                           (long long)request->dump.status.st_size >> 20)
                           : memory_printf("GPU dump of %d: waiting, %lld s", request->subject.pid,
                                           (long long)elapsed / 1000);
    progress_tell_parent(line);
}

static struct error *give_up(const struct request *request, bool has_ended, int64_t limit)
{
    int pid = request->subject.pid;
    const char *name = request->dump.name;
    // Left in the pipe, the request could bring a dump, or the job's end, at any later time.
    if (read(request->reader, &(char){0}, 1) == 1)
        return error_advise(
            error_create("the driver of process %d did not take the request for a GPU dump, which "
                         "has been withdrawn",
                         pid),
            "a longer --timeout, or `pyframes cuda-gdb -p %d`", pid);
    if (has_ended)
        return error_advise(
            error_create("process %d ended %s", pid,
                         name ? "before its GPU dump was complete" : "without writing a GPU dump"),
            "the job's stderr, where the driver says why");
    struct error *error =
        error_create("the GPU dump of process %d %s after %g seconds", pid,
                     name ? "is not complete" : "has not appeared", (double)limit / 1000);
    return error_advise(error, "the driver goes on, so later: `pyframes dump %s`%s",
                        name ? name : request->plan.files.items[0],
                        request->plan.settings.has_global_memory
                            ? "; the flag skip_global_memory makes the next run's dump quick"
                            : "");
}

static struct error *wait_for_dump(struct request *request, int64_t limit)
{
    int64_t start = process_now_ms(), deadline = start + limit;
    bool has_ended = false, is_complete = false;
    while (!is_complete && process_now_ms() < deadline) {
        AUTO_ARENA struct arena scratch = {0};
        poll(NULL, 0, POLL_MS);
        if (!has_ended && (has_ended = strchr("ZX", procfs_state(request->subject.pid))))
            deadline = process_now_ms() + AFTER_EXIT_MS;
        is_complete = look(request, &scratch);
        show_progress(request, process_now_ms() - start);
    }
    progress_tell_parent("");
    return is_complete ? NULL : give_up(request, has_ended, limit);
}

static struct error *obtain(struct request *request, const struct options *options,
                            struct capture *capture)
{
    struct error *error = gpu_plan_make(&request->paths, options->force, &request->plan);
    if (error)
        return error;
    gpu_plan_list_files(&request->plan, &request->paths, request->subject.arena, &request->old);
    if ((error = ask(request)) || (error = wait_for_dump(request, gpu_request_time_limit(options))))
        return error;
    const char *name = request->dump.name, *folder = capture->target->directory;
    bool is_relative = *name != '/' && folder;
    target_warn(capture->target, "the driver has left its GPU dump in %s%s%s%s",
                is_relative ? folder : "", is_relative ? "/" : "", name,
                request->plan.settings.aborts ? ", and ends the process" : "");
    return gpu_dump_read(request->dump.path, capture);
}

struct error *gpu_request_add(const struct options *options, struct capture *capture)
{
    if (!capture->target->is_local_process)
        return error_advise(error_create("--gpu needs a process that is running"),
                            "for a core, name its GPU dump too: `pyframes dump CORE GPU_DUMP`");
    AUTO_ARENA struct arena arena = {0};
    struct request request = {.reader = -1};
    struct error *error = subject_open(&arena, capture->target->pid, &request.subject);
    if (!error) {
        gpu_paths_init(&request.paths, &request.subject);
        error = obtain(&request, options, capture);
        gpu_paths_deinit(&request.paths);
    }
    memory_close_fd(&request.reader);
    target_destroy(request.subject.process);
    return error;
}
