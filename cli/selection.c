#include "cli/selection.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <regex.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cuda/dump.h"
#include "unwinder/support/process.h"
#include "unwinder/support/text.h"
#include "unwinder/target/procfs.h"

static const char *const job_variables[] = {
    "SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PBS_JOBID",      "LSB_JOBID",
    "JOB_ID",       "FLUX_JOB_ID",         "PMIX_NAMESPACE",
};

struct process {
    int pid, parent;
    bool is_taken, is_ours;
};

struct processes {
    VECTOR(struct process) list;
    struct address_map by_pid;
};

bool selection_searches(const struct selection_options *options)
{
    return options->job || options->match || options->setting;
}

static void list_processes(struct arena *arena, struct processes *ret)
{
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        AUTO_BUFFER struct buffer status = {0};
        if (pid <= 0 || !procfs_read(pid, "status", &status))
            continue;
        *vector_push(arena, &ret->list) =
            (struct process){.pid = pid,
                             .parent = (int)strtol(procfs_status_field(&status, "PPid"), NULL, 10),
                             .is_ours = pid == getpid() ||
                                        text_starts_with(buffer_text(&status), "Name:\tpyframes")};
    }
    if (folder)
        closedir(folder);
    vector_each (process, &ret->list)
        address_map_put(arena, &ret->by_pid, process->pid, process);
}

static void take(struct selection *selection, struct process *process)
{
    if (!process->is_taken && !process->is_ours)
        *vector_push(&selection->arena, &selection->targets) =
            (struct selected){.name = arena_printf(&selection->arena, "%d", process->pid),
                              .pid = process->pid,
                              .is_found = true};
    process->is_taken = true;
}

static bool has_setting(const struct target *process, const char *wanted)
{
    vector_each (setting, &process->environment)
        if (strcmp(*setting, wanted) == 0)
            return true;
    return !strchr(wanted, '=') && target_getenv(process, wanted);
}

static bool is_in_job(const struct target *process, const char *job)
{
    for (size_t i = 0; i < COUNT_OF(job_variables); i++) {
        const char *value = target_getenv(process, job_variables[i]);
        if (value && strcmp(value, job) == 0)
            return true;
    }
    return false;
}

static bool passes(int pid, const struct selection_options *options, const regex_t *pattern)
{
    AUTO_BUFFER struct buffer command = {0};
    procfs_read(pid, "cmdline", &command);
    for (size_t i = 0; i + 1 < command.size; i++)
        command.data[i] = (char)(command.data[i] ? command.data[i] : ' ');
    // A launcher of this very command has the pattern among its arguments.
    if (!command.size || strstr(command.data, "pyframes dump ") ||
        strstr(command.data, "pyframes why ") ||
        (options->match && regexec(pattern, command.data, 0, NULL, 0) != 0))
        return false;
    struct target process = {0};
    procfs_read_environment(&process, pid);
    bool is_wanted = (!options->job || is_in_job(&process, options->job)) &&
                     (!options->setting || has_setting(&process, options->setting));
    arena_deinit(&process.arena);
    return is_wanted;
}

/** Reading a process's arguments blocks while that process has its memory locked, as on a dead
 * mount. */
static bool passes_in_time(int pid, const struct selection_options *options, const regex_t *pattern)
{
    const int patience_ms = 500;
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(pid, "status", &status);
    int ends[2];
    if (*procfs_status_field(&status, "State") != 'D' || pipe2(ends, O_CLOEXEC) != 0)
        return passes(pid, options, pattern);
    pid_t child = fork();
    if (child == 0) {
        process_keep_only(ends[1]);
        _exit(write(ends[1], &(bool){passes(pid, options, pattern)}, 1) != 1);
    }
    close(ends[1]);
    bool is_wanted = false;
    if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, patience_ms) <= 0 ||
        read(ends[0], &is_wanted, 1) != 1)
        error_report(error_create("warning: process %d is in uninterruptible sleep, and may be one "
                                  "of those that were asked for",
                                  pid));
    close(ends[0]);
    if (child > 0)
        kill(child, SIGKILL);
    return is_wanted;
}

static struct error *search(const struct selection_options *options, struct processes *processes,
                            struct selection *ret)
{
    regex_t pattern;
    if (regcomp(&pattern, options->match ? options->match : "", REG_EXTENDED | REG_NOSUB) != 0)
        return error_create("--match %s is not a regular expression", options->match);
    // The shell or the launcher that started this command is not the job.
    struct address_map ancestors = {0};
    for (struct process *at = address_map_get(&processes->by_pid, getpid());
         at && !address_map_get(&ancestors, at->pid);
         at = address_map_get(&processes->by_pid, at->parent))
        address_map_put(&ret->arena, &ancestors, at->pid, at);
    vector_each (process, &processes->list)
        if (!address_map_get(&ancestors, process->pid) &&
            passes_in_time(process->pid, options, &pattern))
            take(ret, process);
    regfree(&pattern);
    return NULL;
}

/** One GPU dump and one other target are the two halves of a process. */
static void find_gpu_dumps(struct selection *selection)
{
    vector_each (target, &selection->targets)
        if (!target->pid && gpu_dump_is_at(target->name))
            target->gpu_dump = target->name;
    struct selected *pair = selection->targets.items;
    if (selection->targets.count != 2 || !pair[0].gpu_dump == !pair[1].gpu_dump)
        return;
    const char *gpu_dump = pair[!pair[0].gpu_dump].gpu_dump;
    pair[0] = pair[pair[0].gpu_dump != NULL];
    pair[0].gpu_dump = gpu_dump;
    selection->targets.count = 1;
}

struct error *selection_make(const struct selection_options *options, int count, char **names,
                             struct selection *ret)
{
    struct processes processes = {0};
    if (options->children || selection_searches(options))
        list_processes(&ret->arena, &processes);
    for (int i = 0; i < count; i++) {
        bool is_pid = *names[i] && !names[i][strspn(names[i], "0123456789")];
        unsigned long pid = is_pid ? strtoul(names[i], NULL, 10) : 0;
        struct process *process = address_map_get(&processes.by_pid, pid);
        if (process && process->is_taken)
            continue;
        if (process)
            process->is_taken = true;
        *vector_push(&ret->arena, &ret->targets) =
            (struct selected){.name = names[i],
                              .pid = !is_pid                 ? 0
                                     : pid && pid <= INT_MAX ? (int)pid
                                                             : -1};
    }
    find_gpu_dumps(ret);
    struct error *error = selection_searches(options) ? search(options, &processes, ret) : NULL;
    for (size_t i = 0; options->children && i < ret->targets.count; i++)
        vector_each (process, &processes.list)
            if (process->parent && process->parent == ret->targets.items[i].pid)
                take(ret, process);
    return error;
}
