#include "unwinder/rank.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/code.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/native/symbols.h"
#include "unwinder/support/text.h"

enum { MAX_SETTINGS = 10000, MAX_SETTING_SIZE = 64, FUNCTION_WORDS = 16, MAX_CELLS = 8 };

/** The innermost launcher's first: torchrun often runs under srun. */
static const char *const variables[][2] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
    {"PMIX_RANK", "PMIX_SIZE"},
};

bool rank_is_frameworks(const char *source)
{
    return text_matches_any(source, "RANK " RANK_FROM_TORCH);
}

/** -1 unless `text` is a number followed by just `suffix`. */
static long number_in(const char *text, const char *suffix)
{
    char *end;
    long number = text && isdigit((unsigned char)*text) ? strtol(text, &end, 10) : -1;
    return number >= 0 && number < INT_MAX && strcmp(end, suffix) == 0 ? number : -1;
}

/** A worker often sets its own rank, so this is the C library's list and not the kernel's. */
static void read_current_environment(struct modules *modules, struct target *ret)
{
    struct target *target = modules->target;
    struct symbol list;
    struct module *module = modules_file_at(modules, target->entry);
    bool found = module && symbols_find_exported(module, "environ", &list);
    vector_each (mapping, &target->mappings)
        if (!found && mapping->path &&
            text_matches_any(text_basename(mapping->path), "libc.* libc-*") &&
            (module = modules_starting_at(modules, mapping)))
            found = symbols_find_exported(module, "environ", &list);
    uint64_t slot = found ? target_pointer(target, list.address) : 0;
    for (uint64_t i = 0, text;
         slot && i < MAX_SETTINGS && (text = target_pointer(target, slot + 8 * i)); i++) {
        const char *setting = target_string(target, text, MAX_SETTING_SIZE);
        if (setting)
            *vector_push(&target->arena, &ret->environment) = setting;
    }
}

static bool find_in_environment(const struct target *target, struct rank *ret)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        long number = number_in(target_getenv(target, variables[i][0]), "");
        // A batch script has SLURM_PROCID too, though it is no task of any step.
        bool is_batch =
            text_starts_with(variables[i][0], "SLURM") && target_getenv(target, "SLURM_JOB_ID") &&
            target_getenv(target, "ENVIRONMENT") && !target_getenv(target, "SLURM_STEP_ID");
        if (number >= 0 && !is_batch) {
            long size = number_in(target_getenv(target, variables[i][1]), "");
            *ret = (struct rank){variables[i][0], number, MAX(size, 0)};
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

void rank_find(struct modules *modules, struct cpython *py, struct rank *ret)
{
    struct target current = {0};
    *ret = (struct rank){0};
    // A launcher has its tasks' variables, or its batch script's.
    if (modules->target->command.count &&
        text_matches_any(text_basename(modules->target->command.items[0]),
                         "srun mpirun* mpiexec* orted prted prterun hydra*"))
        return;
    if (py)
        read_current_environment(modules, &current);
    if (!find_in_environment(&current, ret))
        find_in_environment(modules->target, ret);
    long number = py && py->state == CPYTHON_RUNNING ? rank_in_torch(py) : -1;
    if (number < 0)
        return;
    bool is_confirmed = ret->source && ret->number == number && rank_is_frameworks(ret->source);
    if (!is_confirmed)
        *ret = (struct rank){.source = RANK_FROM_TORCH, .number = number};
    if (!ret->world_size)
        ret->world_size = world_size_in_torch(py);
}
