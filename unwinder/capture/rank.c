#include "unwinder/capture/rank.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/code.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/support/text.h"

enum { FUNCTION_WORDS = 16, MAX_CELLS = 8 };

/** The innermost launcher's first: torchrun often runs under srun. */
static const char *const variables[][2] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
    {"PMIX_RANK", "PMIX_SIZE"},
};

/** -1 unless `text` is a number followed by just `suffix`. */
static long number_in(const char *text, const char *suffix)
{
    char *end;
    long number = text && isdigit((unsigned char)*text) ? strtol(text, &end, 10) : -1;
    return number >= 0 && number < INT_MAX && strcmp(end, suffix) == 0 ? number : -1;
}

static bool find_in_environment(const struct strings *settings, struct rank *ret)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        long number = number_in(text_setting(settings, variables[i][0]), "");
        // A batch script has SLURM_PROCID too, though it is no task of any step.
        bool is_batch =
            text_starts_with(variables[i][0], "SLURM") && text_setting(settings, "SLURM_JOB_ID") &&
            text_setting(settings, "ENVIRONMENT") && !text_setting(settings, "SLURM_STEP_ID");
        if (number >= 0 && !is_batch) {
            long size = number_in(text_setting(settings, variables[i][1]), "");
            *ret = (struct rank){
                .source = variables[i][0], .number = number, .world_size = MAX(size, 0)};
            return true;
        }
    }
    return false;
}

/** init_process_group() installs a sys.excepthook whose closure has the prefix "[rankN]". */
static long rank_in_torch(struct cpython *py)
{
    uint64_t hook = dict_lookup(py, threads_module_globals(py, "sys"), "excepthook");
    if (!object_is(py, hook, OBJECT_FUNCTION))
        return -1;
    const struct code *code = code_at(py, cpython_field(py, hook, py->at.function_code));
    for (int word = 0;
         code && strcmp(code->name, "_distributed_excepthook") == 0 && word < FUNCTION_WORDS;
         word++) {
        uint64_t cells = 0, count;
        object_items(py, cpython_field(py, hook, 8 * word), &cells, &count);
        for (uint64_t i = 0; i < count && i < MAX_CELLS; i++) {
            uint64_t cell = target_pointer(py->target, cells + 8 * i);
            const char *text = object_is(py, cell, OBJECT_CELL)
                                   ? object_text(py, cpython_field(py, cell, py->at.cell_value))
                                   : NULL;
            if (text && text_starts_with(text, "[rank"))
                return number_in(text + strlen("[rank"), "]");
        }
    }
    return -1;
}

/** The default group is made first, and has an entry for each rank. */
static long world_size_in_torch(struct cpython *py)
{
    uint64_t groups = dict_lookup(
        py, threads_module_globals(py, "torch.distributed.distributed_c10d"), "_pg_group_ranks");
    uint64_t group, ranks;
    struct dict_walk walk;
    dict_walk_start(py, groups, &walk);
    if (!dict_walk_next(&walk, &group, &ranks))
        return 0;
    dict_walk_start(py, ranks, &walk);
    return walk.damaged || walk.count > INT_MAX ? 0 : (long)walk.count;
}

/** torchrun has no rank, though the shell that started it may have exported one. */
static bool is_launcher_command(const struct strings *command)
{
    const size_t max_words = 4; // the interpreter, an option or two, and the script
    if (command->count && text_matches_any(text_basename(command->items[0]),
                                           "srun mpirun* mpiexec* orted prted prterun hydra*"))
        return true;
    for (size_t i = 0; i < command->count && i < max_words; i++) {
        const char *word = text_basename(command->items[i]);
        if (text_matches_any(word, "torchrun torch.distributed.run torch.distributed.launch"))
            return true;
        if (i && *word != '-')
            break;
    }
    return false;
}

bool rank_stack_is_launchers(const struct python_stack *stack)
{
    static const char *const launchers[][2] = {
        {"/torch/distributed/launcher/api.py", "launch_agent"},
        {"/torch/multiprocessing/spawn.py", "start_processes"},
        {"/deepspeed/launcher/launch.py", "main"},
        {"/deepspeed/launcher/runner.py", "main"},
        {"/accelerate/commands/launch.py", "launch_command"},
    };
    vector_each (frame, &stack->frames) {
        // A forked worker has its launcher's frames further out.
        if (text_ends_with(frame->code->file, "/multiprocessing/process.py"))
            return false;
        for (size_t i = 0; i < COUNT_OF(launchers); i++)
            if (strcmp(frame->code->name, launchers[i][1]) == 0 &&
                text_ends_with(frame->code->file, launchers[i][0]))
                return true;
    }
    return false;
}

void rank_find(const struct target *target, struct cpython *py, bool is_launcher, struct rank *ret)
{
    is_launcher = is_launcher || is_launcher_command(&target->command);
    *ret = (struct rank){.is_launcher = is_launcher};
    // A launcher has its tasks' variables, its shell's or its batch script's.
    if (!is_launcher && !find_in_environment(&target->environment, ret))
        find_in_environment(&target->first_environment, ret);
    long number = py && py->state == CPYTHON_RUNNING ? rank_in_torch(py) : -1;
    if (number < 0)
        return;
    bool is_confirmed = ret->source && ret->number == number && rank_is_frameworks(ret->source);
    if (!is_confirmed)
        *ret = (struct rank){.source = RANK_FROM_TORCH, .number = number};
    if (!ret->world_size)
        ret->world_size = world_size_in_torch(py);
}
