#include "collect/selection.h"

#include <limits.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "collect/pool.h"
#include "cuda/dump.h"
#include "unwinder/image/environment.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

enum { LIMIT_MS = 5000, SLEEPER_LIMIT_MS = 500 };

static const char *const job_variables[] = {
    "SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PBS_JOBID",      "LSB_JOBID",
    "JOB_ID",       "FLUX_JOB_ID",         "PMIX_NAMESPACE",
};

struct process {
    int pid, parent;
    bool is_taken, is_ours;
    bool has_memory; // the kernel's own threads have none
};

struct processes {
    VECTOR(struct process) list;
    struct address_map by_pid;
};

bool selection_searches(const struct selection_options *options)
{
    return options->job || options->match || options->setting;
}

bool selection_is_pid(const char *name)
{
    return *name && !name[strspn(name, "0123456789")];
}

static void list_processes(struct arena *arena, struct processes *ret)
{
    procfs_each (entry, "/proc") {
        int pid = entry.number;
        AUTO_BUFFER struct buffer status = {0};
        if (!procfs_read(pid, "status", &status))
            continue;
        *vector_push(arena, &ret->list) =
            (struct process){.pid = pid,
                             .parent = (int)strtol(procfs_status_field(&status, "PPid"), NULL, 10),
                             .has_memory = *procfs_status_field(&status, "VmSize"),
                             .is_ours = pid == getpid() ||
                                        text_starts_with(buffer_text(&status), "Name:\tpyframes")};
    }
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

static bool has_setting(const struct strings *settings, const char *wanted)
{
    vector_each (setting, settings)
        if (strcmp(*setting, wanted) == 0)
            return true;
    return !strchr(wanted, '=') && text_setting(settings, wanted);
}

static bool is_in_job(const struct strings *settings, const char *job)
{
    for (size_t i = 0; i < COUNT_OF(job_variables); i++) {
        const char *value = text_setting(settings, job_variables[i]);
        if (value && strcmp(value, job) == 0)
            return true;
    }
    return false;
}

static bool has_wanted_settings(const struct strings *settings,
                                const struct selection_options *options)
{
    return (!options->job || is_in_job(settings, options->job)) &&
           (!options->setting || has_setting(settings, options->setting));
}

struct search {
    const struct selection_options *options;
    regex_t pattern;
    VECTOR(struct process *) candidates;
    struct selection *selection;
};

static bool passes(int pid, const struct search *search)
{
    const struct selection_options *options = search->options;
    AUTO_BUFFER struct buffer command = {0};
    procfs_read(pid, "cmdline", &command);
    // setproctitle pads a title with NULs.
    while (command.size && !command.data[command.size - 1])
        buffer_truncate(&command, command.size - 1);
    for (size_t i = 0; i < command.size; i++)
        command.data[i] = (char)(command.data[i] ? command.data[i] : ' ');
    // A launcher of this very command has the pattern among its arguments.
    if (!command.size || strstr(command.data, "pyframes dump ") ||
        strstr(command.data, "pyframes why ") ||
        (options->match && regexec(&search->pattern, command.data, 0, NULL, 0) != 0))
        return false;
    if (!options->job && !options->setting)
        return true;
    struct target *process;
    environment_read_process(pid, &process);
    bool is_wanted = has_wanted_settings(&process->environment, options) ||
                     has_wanted_settings(&process->first_environment, options);
    target_destroy(process);
    return is_wanted;
}

static void test_candidate(size_t index, struct buffer parts[static POOL_PARTS], void *context)
{
    const struct search *search = context;
    if (passes(search->candidates.items[index]->pid, search))
        buffer_putc(parts, true);
}

/** Reading a process blocks while it has its memory locked, or its files are on a dead mount. */
static int64_t time_limit(size_t index, void *context)
{
    const struct search *search = context;
    return procfs_state(search->candidates.items[index]->pid) == 'D' ? SLEEPER_LIMIT_MS : LIMIT_MS;
}

static void take_verdict(size_t index, const struct pool_result *result, void *context)
{
    struct search *search = context;
    struct process *process = search->candidates.items[index];
    if (result->end != POOL_DONE)
        error_report(error_create(
            "warning: process %d %s, and may be one of those that were asked for", process->pid,
            procfs_state(process->pid) == 'D' ? "is in uninterruptible sleep" : "cannot be read"));
    else if (result->parts[0].size)
        take(search->selection, process);
}

static struct error *search(const struct selection_options *options, struct processes *processes,
                            struct selection *ret)
{
    struct search search = {.options = options, .selection = ret};
    if (regcomp(&search.pattern, options->match ? options->match : "", REG_EXTENDED | REG_NOSUB) !=
        0)
        return error_create("--match %s is not a regular expression", options->match);
    // The shell or the launcher that started this command is not the job.
    struct address_map ancestors = {0};
    for (struct process *at = address_map_get(&processes->by_pid, getpid());
         at && !address_map_get(&ancestors, at->pid);
         at = address_map_get(&processes->by_pid, at->parent))
        address_map_put(&ret->arena, &ancestors, at->pid, at);
    vector_each (process, &processes->list)
        if (process->has_memory && !address_map_get(&ancestors, process->pid))
            *vector_push(&ret->arena, &search.candidates) = process;
    pool_run(
        &(struct pool){search.candidates.count, test_candidate, take_verdict, time_limit, &search});
    regfree(&search.pattern);
    return NULL;
}

/** One GPU dump and one other target are the two halves of a process. */
static void find_gpu_dumps(struct selection *selection)
{
    vector_each (target, &selection->targets)
        if (!target->pid && gpu_dump_is_at(target->name))
            target->gpu_dump = target->name;
    struct selected *pair = selection->targets.items;
    if (selection->targets.count != 2 || pair[0].is_found || pair[0].is_report ||
        pair[1].is_report || !pair[0].gpu_dump == !pair[1].gpu_dump)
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
        bool is_pid = selection_is_pid(names[i]);
        unsigned long pid = is_pid ? strtoul(names[i], NULL, 10) : 0;
        struct process *process = address_map_get(&processes.by_pid, pid);
        if (process && process->is_taken)
            continue;
        if (process)
            process->is_taken = true;
        if (is_pid)
            *vector_push(&ret->arena, &ret->targets) =
                (struct selected){.name = names[i], .pid = pid && pid <= INT_MAX ? (int)pid : -1};
        else
            selection_add_files(ret, names[i]);
    }
    find_gpu_dumps(ret);
    struct error *error = selection_searches(options) ? search(options, &processes, ret) : NULL;
    for (size_t i = 0; options->children && i < ret->targets.count; i++)
        vector_each (process, &processes.list)
            if (process->parent && process->parent == ret->targets.items[i].pid)
                take(ret, process);
    return error;
}
