#include "cli/worker/main_module.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/worker/channel.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/target/core.h"
#include "unwinder/target/debugger.h"
#include "unwinder/target/files.h"
#include "unwinder/target/procfs.h"

/** The last answer, which holds for as long as the debugger has the same process or core. */
static struct {
    char *name;
    int pid;
    char *core;
    ino_t core_inode;
} known;

static bool is_traced(int pid)
{
    return procfs_status_number(pid, "TracerPid") == getppid();
}

static bool learn_from(struct target *target, uint64_t address)
{
    struct modules modules = {.target = target};
    struct cpython py = {0};
    if (target_mapping(target, address))
        cpython_find(&modules, &py);
    const char *name = py.state == CPYTHON_RUNNING
                           ? variables_name_of_globals(&py, threads_module_globals(&py, "__main__"))
                           : NULL;
    if (name && !channel_was_abandoned())
        known.name = memory_printf("%s", name);
    modules_deinit(&modules);
    target_destroy(target);
    return known.name;
}

static bool try_process(const char *entry, uint64_t address)
{
    known.pid = (int)strtol(entry, NULL, 10);
    return known.pid > 0 && is_traced(known.pid) &&
           learn_from(
               debugger_open(&(struct debugger_description){.pid = known.pid, .is_local = true},
                             channel_read_page),
               address);
}

static bool try_open_file(const char *entry, uint64_t address)
{
    AUTO_FREE char *link = memory_printf("/proc/%d/fd/%s", getppid(), entry);
    AUTO_FD int fd = files_open_regular(link);
    struct target *target;
    struct stat status;
    if (fd < 0 || !core_is_core(fd) || fstat(fd, &status) != 0)
        return false;
    struct error *error = core_open(link, NULL, &target);
    error_destroy(error);
    if (error || !learn_from(target, address))
        return false;
    known.core = memory_printf("%s", link);
    known.core_inode = status.st_ino;
    return true;
}

static bool try_each(const char *path, bool (*try)(const char *, uint64_t), uint64_t address)
{
    DIR *folder = opendir(path);
    bool found = false;
    for (struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found = try(entry->d_name, address);
    if (folder)
        closedir(folder);
    return found;
}

const char *main_module_name(uint64_t address)
{
    struct stat status;
    if (known.name &&
        (known.core ? stat(known.core, &status) == 0 && status.st_ino == known.core_inode
                    : is_traced(known.pid)))
        return known.name;
    free(known.name);
    free(known.core);
    memset(&known, 0, sizeof(known));
    AUTO_FREE char *open_files = memory_printf("/proc/%d/fd", getppid());
    if (!try_each(open_files, try_open_file, address))
        try_each("/proc", try_process, address);
    return known.name;
}
