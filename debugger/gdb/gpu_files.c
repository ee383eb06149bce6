#include "debugger/gdb/gpu_files.h"

#include <glob.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "cuda/cubin.h"
#include "cuda/dump.h"
#include "unwinder/target/files.h"
#include "unwinder/target/proc/procfs.h"

#define AUTO_GLOB __attribute__((cleanup(globfree)))

static void remove_gpu_stacks(struct snapshot *snapshot)
{
    size_t count = 0;
    vector_each (entry, &snapshot->stacks) {
        struct stack *stack = *entry;
        if (stack->kind != STACK_GPU)
            snapshot->stacks.items[stack->index = count++] = stack;
    }
    snapshot->stacks.count = count;
}

bool gpu_files_read_dump(struct capture *capture)
{
    // No command of cuda-gdb's names the dump.
    char name[PATH_MAX];
    const char *path = NULL;
    struct stat status = {0};
    procfs_each (fd, "/proc/%d/fd", getppid()) {
        snprintf(name, sizeof(name), "/proc/%d/fd/%d", getppid(), fd.number);
        if ((path = gpu_dump_is_at(name) && stat(name, &status) == 0 ? name : NULL))
            break;
    }
    uint64_t key = path ? address_map_mix(status.st_dev, status.st_ino, status.st_mtime) : 0;
    if (key == capture->gpu_dump_key)
        return path;
    capture->gpu_dump_key = key;
    remove_gpu_stacks(capture->snapshot);
    struct error *error = path ? gpu_dump_read(path, capture) : NULL;
    if (error)
        target_warn(capture->target, "%s", error->message);
    error_destroy(error);
    return path;
}

/** cuda-gdb writes each relocated module to a folder that is named by its pid. */
static void list_modules(glob_t *ret)
{
    const char *folder = getenv("TMPDIR");
    AUTO_BUFFER struct buffer pattern = {0};
    for (const char *at = folder ? folder : "/tmp"; *at; at++)
        buffer_printf(&pattern, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    buffer_printf(&pattern, "/cuda-dbg/%d/session*/elf.*", getppid());
    glob(pattern.data, GLOB_NOSORT, NULL, ret);
}

bool gpu_files_has_modules(void)
{
    AUTO_GLOB glob_t modules = {0};
    list_modules(&modules);
    return modules.gl_pathc;
}

uint64_t gpu_files_describe(struct arena *arena, const struct capture *capture, uint64_t address,
                            struct stack *stack)
{
    AUTO_GLOB glob_t modules = {0};
    list_modules(&modules);
    uint64_t start = 0;
    for (size_t i = 0; i < modules.gl_pathc && !start; i++) {
        AUTO_FD int fd = files_open_regular(modules.gl_pathv[i]);
        struct cubin cubin = {.section = modules.gl_pathv[i], .target = target_create_empty()};
        const struct cubin_function *function =
            fd >= 0 && elf_file_open(fd, 0, MAX(lseek(fd, 0, SEEK_END), 0), &cubin.file)
                ? cubin_function_at(&cubin, address)
                : NULL;
        if (function) {
            cubin_describe(arena, &cubin, function, address, capture->main_module, stack);
            start = function->address;
        }
        target_destroy(cubin.target);
        if (capture->target->progress)
            capture->target->progress();
    }
    if (!start)
        *vector_push(arena, &stack->frames) = (struct frame){.kind = FRAME_CUDA};
    return start;
}
