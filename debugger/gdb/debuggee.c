#include "debugger/gdb/debuggee.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "debugger/gdb/described_target.h"
#include "debugger/gdb/pages.h"
#include "unwinder/target/core.h"
#include "unwinder/target/files.h"
#include "unwinder/target/proc/procfs.h"

bool debuggee_is_traced(int pid)
{
    return procfs_status_number(pid, "TracerPid") == getppid();
}

bool debuggee_is_under_cuda_gdb(void)
{
    AUTO_ARENA struct arena arena = {0};
    const char *program = procfs_link(&arena, getppid(), "exe");
    return program && strstr(basename(program), "cuda-gdb");
}

bool debuggee_was_launched(int pid)
{
    enum { MAX_GENERATIONS = 8 };
    for (int i = 0; i < MAX_GENERATIONS && pid > 1 && pid != getppid(); i++)
        pid = (int)procfs_status_number(pid, "PPid");
    return pid == getppid();
}

static uint64_t hash_of_maps(int pid)
{
    AUTO_BUFFER struct buffer maps = {0};
    procfs_read(pid, "maps", &maps);
    return address_map_hash(maps.data, maps.size);
}

static void try_process(int pid, struct debuggee *ret)
{
    if (debuggee_is_traced(pid))
        *ret = (struct debuggee){
            .pid = pid,
            .maps_hash = hash_of_maps(pid),
            .target = debugger_open(&(struct debugger_description){.pid = pid, .is_local = true},
                                    pages_read)};
}

static void try_open_file(int number, struct debuggee *ret)
{
    snprintf(ret->core, sizeof(ret->core), "/proc/%d/fd/%d", getppid(), number);
    AUTO_FD int fd = files_open_regular(ret->core);
    struct stat status;
    if (fd >= 0 && core_is_core(fd) && fstat(fd, &status) == 0) {
        ret->core_inode = status.st_ino;
        error_destroy(core_open(ret->core, NULL, &ret->target));
    }
}

static bool try_each(const char *path, void (*try)(int, struct debuggee *), uint64_t address,
                     struct debuggee *ret)
{
    *ret = (struct debuggee){0};
    procfs_each (entry, "%s", path) {
        try(entry.number, ret);
        if (ret->target && target_mapping(ret->target, address))
            return true;
        target_destroy(ret->target);
        *ret = (struct debuggee){0};
    }
    return false;
}

bool debuggee_open(uint64_t address, struct debuggee *ret)
{
    AUTO_FREE char *open_files = memory_printf("/proc/%d/fd", getppid());
    return try_each(open_files, try_open_file, address, ret) ||
           try_each("/proc", try_process, address, ret);
}

bool debuggee_is_current(const struct debuggee *debuggee, bool same_mappings)
{
    struct stat status;
    if (!debuggee->pid)
        return stat(debuggee->core, &status) == 0 && status.st_ino == debuggee->core_inode;
    return debuggee_is_traced(debuggee->pid) &&
           (!same_mappings || hash_of_maps(debuggee->pid) == debuggee->maps_hash);
}
