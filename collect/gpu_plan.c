#include "collect/gpu_plan.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "doctor/gpu_use.h"
#include "unwinder/image/environment.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

// The first of each is in driver 595. The second is in NVIDIA's manuals.
static const char *const default_pipes[] = {"corepipe_%h_%p", "corepipe.cuda.%h.%p"};
static const char *const default_files[] = {"core_%t_%h_%p.nvcudmp", "core.cuda.%h.%p"};

static struct error *refuse(const struct subject *subject, const char *reason)
{
    return error_advise(
        error_create("not asking process %d for a GPU dump: %s", subject->pid, reason),
        "before the next run: %s", DUMP_BEST_SETTINGS);
}

/** A pipe that it holds open or, if its name has the pid, one that it may be about to open. */
static const char *find_pipe(const struct gpu_paths *paths, const char *template)
{
    const struct subject *subject = paths->subject;
    struct open_files open;
    struct stat status;
    subject_open_files(subject, &open);
    vector_each (file, &open.list)
        if (*file->name == '/' && gpu_paths_fits(paths, template, file->name) &&
            stat(file->link, &status) == 0 && S_ISFIFO(status.st_mode))
            return file->link;
    struct gpu_files named = {0};
    if (strstr(template, "%p"))
        gpu_paths_find(paths, subject->arena, template, &named);
    // Of several, the last has the latest time.
    const char *path = NULL;
    vector_each (file, &named.list)
        if (S_ISFIFO(file->status.st_mode) && file->status.st_uid == subject->uid)
            path = file->path;
    return path;
}

static bool holds_pipe(const struct subject *other, const char *name, const struct stat *pipe)
{
    struct open_files open;
    struct stat status;
    subject_open_files(other, &open);
    vector_each (file, &open.list)
        if (strcmp(text_basename(file->name), name) == 0 && stat(file->link, &status) == 0 &&
            status.st_dev == pipe->st_dev && status.st_ino == pipe->st_ino)
            return true;
    return false;
}

/** Another process that has the pipe open, and whose driver might take the request; or 0. */
static int find_sharer(const struct subject *subject, const char *pipe)
{
    char name[PATH_MAX] = {0};
    struct stat status;
    if (stat(pipe, &status) != 0 || readlink(pipe, name, sizeof(name) - 1) <= 0)
        return 0;
    procfs_each (process, "/proc") {
        struct arena arena = {0};
        struct subject other = {.arena = &arena,
                                .folder = arena_printf(&arena, "/proc/%d", process.number)};
        bool is_sharer =
            process.number != subject->pid && holds_pipe(&other, text_basename(name), &status);
        arena_deinit(&arena);
        if (is_sharer)
            return process.number;
    }
    return 0;
}

/** The driver reads its variables once, when CUDA starts, and nothing records when that was. */
static bool aborts_as_started(const struct subject *subject)
{
    static const char *const names[] = {DUMP_FLAGS_VARIABLE,
                                        "CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION"};
    struct strings first = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = environment_at_start(subject->process, names[i]);
        if (value)
            *vector_push(subject->arena, &first) =
                arena_printf(subject->arena, "%s=%s", names[i], value);
    }
    return dump_settings_read(subject->arena, &first).aborts;
}

/** The harm that a request may do; NULL if none is known. */
static const char *find_harm(const struct subject *subject, const struct gpu_plan *plan)
{
    const char *folder;
    if (plan->settings.aborts)
        return "the driver would then end it, as " DUMP_FLAGS_VARIABLE " lacks skip_abort";
    if (aborts_as_started(subject))
        return "it set skip_abort itself, and if CUDA had started by then, the driver would end it";
    if (gpu_use_mps(subject, &folder) != MPS_NONE)
        return arena_printf(subject->arena,
                            "if it is a client of the MPS at %s, every other client would fault",
                            folder);
    const char *template = plan->settings.pipe;
    int sharer = template && !strstr(template, "%p") ? find_sharer(subject, plan->pipe) : 0;
    if (sharer)
        return arena_printf(subject->arena,
                            "process %d has the same pipe, and might take the request, as "
                            "CUDA_COREDUMP_PIPE lacks %%p",
                            sharer);
    // skip_abort spares the process alone. No release of the driver is known to spare its context.
    vector_each (mapping, &subject->process->mappings)
        if (mapping->path && !fnmatch("*/libcuda.so.[0-9][0-9][0-9].*", mapping->path, 0))
            return "its GPU work would fail after the dump, as it does under driver 580; "
                   "`pyframes cuda-gdb -p` shows a kernel and lets it run on";
    return NULL;
}

static bool may_create(const struct subject *subject, const char *template)
{
    const char *folder =
        arena_printf(subject->arena, "%.*s.", (int)(text_basename(template) - template), template);
    struct stat status;
    return strchr(folder, '%') || (stat(subject_path(subject, folder), &status) == 0 &&
                                   subject_may(subject, &status, W_OK | X_OK));
}

/** Fill in the plan's `files`. Returns why the dump could not be read, or NULL. */
static const char *plan_files(const struct gpu_paths *paths, struct gpu_plan *plan)
{
    const struct subject *subject = paths->subject;
    struct arena *arena = subject->arena;
    const char *program = plan->settings.program,
               *file = program ? gpu_paths_output_of(arena, program) : plan->settings.file;
    if (plan->settings.only_logs)
        return "with the flag log_only, none is written";
    if (program && !file)
        return "it would be piped to a command, and where that puts it is not known";
    for (size_t i = 0; i < (file ? 1 : COUNT_OF(default_files)); i++)
        *vector_push(arena, &plan->files) = file ? file : default_files[i];
    if (!may_create(subject, plan->files.items[0]))
        return arena_printf(arena, "the folder for %s is missing, or it may not write there",
                            plan->files.items[0]);
    struct gpu_files present = {0};
    gpu_plan_list_files(plan, paths, arena, &present);
    vector_each (other, &present.list)
        if (!S_ISREG(other->status.st_mode))
            return arena_printf(arena, "it would go to %s, which is no plain file", other->name);
    return NULL;
}

void gpu_plan_list_files(const struct gpu_plan *plan, const struct gpu_paths *paths,
                         struct arena *arena, struct gpu_files *ret)
{
    vector_each (template, &plan->files)
        gpu_paths_find(paths, arena, *template, ret);
}

struct error *gpu_plan_make(const struct gpu_paths *paths, bool is_forced, struct gpu_plan *ret)
{
    const struct subject *subject = paths->subject;
    *ret = (struct gpu_plan){
        .settings = dump_settings_read(subject->arena, &subject->process->environment)};
    // A program may have turned requests on by a call, so the pipe counts and not the variable.
    for (size_t i = 0; i < COUNT_OF(default_pipes) && !ret->pipe; i++)
        ret->pipe = find_pipe(paths, ret->settings.pipe ? ret->settings.pipe : default_pipes[i]);
    if (!ret->pipe && !ret->settings.on_request)
        return refuse(subject, "it was not started with CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1");
    if (!ret->pipe)
        return error_advise(
            error_create("process %d has no pipe for GPU dumps", subject->pid),
            "the process that uses the GPU, which may be a child: the driver makes the pipe when "
            "CUDA starts, and not under a debugger or a profiler, nor on WSL. Driver 580 removes "
            "it after one dump");
    if (strchr("Tt", procfs_state(subject->pid)))
        return error_advise(
            error_create("process %d is stopped, so its driver cannot write a GPU dump",
                         subject->pid),
            "let it run on; in cuda-gdb, `generate-core-file` writes one");
    const char *reason = plan_files(paths, ret);
    if (reason)
        return refuse(subject, reason);
    reason = is_forced ? NULL : find_harm(subject, ret);
    return reason ? refuse(subject,
                           arena_printf(subject->arena, "%s; --force asks all the same", reason))
                  : NULL;
}
